# A two-pod evaluation every five minutes, which never overlaps itself.
#
#   kubectl apply -f examples/cronjob.yaml
#   kubectl get vcjob --watch
#   kubectl describe cronvj evaluation
apiVersion: batch.volcano.sh/v1alpha1
kind: CronJob
metadata:
  name: evaluation
spec:
  schedule: "*/5 * * * *"
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 2
  jobTemplate:
    spec:
      tasks:
        - name: worker
          replicas: 2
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
                    limits: {nvidia.com/gpu: 1}
