apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: nlp
  annotations:
    volcano.sh/nodegroup-resource-limits: '{"a100": {"cpu": "lots"}}' # error: 'lots' is not a quantity
spec:
  affinity:
    nodeGroupAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [a100]
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: tuning
  annotations:
    volcano.sh/task-topology-affinity: ps worker # error: not a task name
    volcano.sh/task-topology-antiaffinity: ps # warning: did you mean "volcano.sh/task-topology-anti-affinity"
spec: {minMember: 1}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: train
  annotations:
    volcano.sh/task-topology-affinity: worker
    volcano.sh/task-topology-task-order: wroker # error: did you mean "worker"
spec:
  tasks:
    - name: worker
      replicas: 2
      template:
        spec:
          containers: [{name: main, image: trainer}]
