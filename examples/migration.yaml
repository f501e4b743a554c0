# A gang that may be moved, and a paused request to move it. Once the Job runs, let the request go:
#
#   kubectl apply -f examples/migration.yaml
#   kubectl patch pmj move-tuning --type merge -p '{"spec": {"paused": false}}'
#   kubectl get pmj,reservations,pods -o wide
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: tuning
  annotations:
    pumice.dev/migrate: gang  # all its pods move together, and it spends no retry
spec:
  policies:
    - {event: PodEvicted, action: RestartJob}
  tasks:
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.37
              command: [sleep, infinity]
              resources:
                limits: {nvidia.com/gpu: 8}
---
apiVersion: scheduling.koordinator.sh/v1alpha1
kind: PodMigrationJob
metadata:
  name: move-tuning
spec:
  paused: true
  ttl: 30m  # from its creation; with no room by then it fails, and no pod is touched
  podRef: {namespace: default, name: tuning-worker-0}
