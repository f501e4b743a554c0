# Two teams each ask for all 32 GPUs of `pumice up`, and share them three to one.
#
#   kubectl apply -f examples/two-queues.yaml
#   kubectl get queues -o 'custom-columns=NAME:.metadata.name,GPUS:.status.allocated.nvidia\.com/gpu' --watch
#
# Weights decide who gets GPUs that are free. The Job that arrives first may hold more than its share
# until its first pods end.
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: research
spec:
  weight: 3
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: product
spec:
  weight: 1
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: research-sweep
spec:
  queue: research
  minAvailable: 1  # the trials are independent, so each starts when there is room
  tasks:
    - name: trial
      replicas: 24
      template:
        metadata:
          annotations:
            pumice.dev/run-for: 20s
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.37
              command: [sleep, "20"]
              resources:
                limits: {nvidia.com/gpu: 4}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: product-sweep
spec:
  queue: product
  minAvailable: 1  # the trials are independent, so each starts when there is room
  tasks:
    - name: trial
      replicas: 24
      template:
        metadata:
          annotations:
            pumice.dev/run-for: 20s
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.37
              command: [sleep, "20"]
              resources:
                limits: {nvidia.com/gpu: 4}
