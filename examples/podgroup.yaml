# A gang without a Job, as training operators make them: a PodGroup, and pods that name it.
# Neither pod is bound until both exist and both fit.
#
#   kubectl apply -f examples/podgroup.yaml
#   kubectl get podgroups,pods
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: pair
spec:
  minMember: 2
---
apiVersion: v1
kind: Pod
metadata:
  name: actor
  annotations:
    scheduling.k8s.io/group-name: pair
    pumice.dev/run-for: 30s
spec:
  schedulerName: volcano
  restartPolicy: Never
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, "30"]
      resources:
        limits: {nvidia.com/gpu: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: learner
  annotations:
    scheduling.k8s.io/group-name: pair
    pumice.dev/run-for: 30s
spec:
  schedulerName: volcano
  restartPolicy: Never
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, "30"]
      resources:
        limits: {nvidia.com/gpu: 2}
