# A Deployment as a gang: a model in two shards, neither of which is of use alone.
# Pumice makes one PodGroup for each of its ReplicaSets.
#
#   kubectl apply -f examples/deployment.yaml
#   kubectl get podgroups,pods
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serving
  annotations:
    scheduling.volcano.sh/group-min-member: "2"  # here, not on the pods
spec:
  replicas: 2
  strategy:
    type: Recreate  # a rolling update would add one pod and wait for it, while that pod waits for its gang
  selector:
    matchLabels: {app: serving}
  template:
    metadata:
      labels: {app: serving}
      annotations:
        scheduling.volcano.sh/queue-name: default  # on the pods
    spec:
      schedulerName: volcano
      containers:
        - name: shard
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            limits: {nvidia.com/gpu: 4}
