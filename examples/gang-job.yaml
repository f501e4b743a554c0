# A launcher and three 8-GPU workers that start together or not at all.
#
#   kubectl apply -f examples/gang-job.yaml
#   kubectl get vcjob --watch
#
# Under `pumice up --nodes 2` it waits, and `kubectl describe vcjob pretraining` says why.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: pretraining
spec:
  minAvailable: 4  # the size of the gang; without it, every pod
  tasks:
    - name: launcher
      replicas: 1
      template:
        metadata:
          annotations:
            pumice.dev/run-for: 30s  # read only by the simulated nodes of `pumice up`
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.37
              command: [sleep, "30"]
              resources:
                requests: {cpu: 1}
    - name: worker
      replicas: 3
      template:
        metadata:
          annotations:
            pumice.dev/run-for: 30s
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.37
              command: [sleep, "30"]
              resources:
                limits: {nvidia.com/gpu: 8}
