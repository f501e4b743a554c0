# Keep a whole node's GPUs for one Job, which then starts there.
# A pod that the owners do not match never gets that room.
#
#   kubectl apply -f examples/reservation.yaml
#   pumice reservation list
apiVersion: scheduling.koordinator.sh/v1alpha1
kind: Reservation
metadata:
  name: evaluation
  annotations:
    scheduling.volcano.sh/queue-name: default  # pays for the room while it is idle
spec:
  ttl: 2h
  allocateOnce: false  # its owners share it, and give their part back as they end
  owners:
    - labelSelector:
        matchLabels: {volcano.sh/job-name: evaluation}
  template:
    spec:
      schedulerName: volcano
      containers:
        - name: room
          resources:
            limits: {nvidia.com/gpu: 8}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: evaluation
spec:
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata:
          annotations:
            # Wait for the Reservation. Without this, an owner only prefers it.
            scheduling.koordinator.sh/reservation-affinity: '{"name": "evaluation"}'
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.37
              command: [sleep, infinity]
              resources:
                limits: {nvidia.com/gpu: 4}
