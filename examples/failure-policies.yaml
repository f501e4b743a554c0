# A training job that mends itself at the smallest scope that works. Try it on `pumice up`:
#   kubectl annotate --overwrite pod resilient-worker-1 pumice.dev/run-for=0s pumice.dev/exit-code=1
#   pumice job view resilient
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: resilient
spec:
  maxRetry: 5
  policies:
    - exitCode: 78              # the program says that its configuration is wrong, so no retry would help
      action: TerminateJob
    - event: PodFailed          # any other failure: replace that pod alone
      action: RestartPod
    - event: PodPending         # stuck on an image or a volume
      action: RestartPod
      timeout: 15m
    - event: PodEvicted         # a replacement that is not running in ten minutes: start over
      action: RestartJob
      timeout: 10m
  tasks:
    - name: worker
      replicas: 4
      template:
        metadata:
          annotations:
            pumice.dev/run-for: 10m
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "600"]
              resources:
                limits: {nvidia.com/gpu: 2}
