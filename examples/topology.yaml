# Two racks of two nodes, and a Job whose workers must share a rack.
#
#   pumice up --scheduler-conf examples/topology.conf
#   kubectl apply -f examples/topology.yaml
#   kubectl get hypernodes,pods -o wide
#
# With three workers it waits, and `kubectl describe vcjob one-rack` says what the largest rack lacks.
apiVersion: topology.volcano.sh/v1alpha1
kind: HyperNode
metadata:
  name: rack-even
spec:
  tier: 1
  tierName: rack
  members:
    - {type: Node, selector: {regexMatch: {pattern: "-[02]$"}}}
---
apiVersion: topology.volcano.sh/v1alpha1
kind: HyperNode
metadata:
  name: rack-odd
spec:
  tier: 1
  tierName: rack
  members:
    - {type: Node, selector: {regexMatch: {pattern: "-[13]$"}}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: one-rack
spec:
  networkTopology:
    mode: hard  # soft would only prefer one rack
    highestTierName: rack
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
                limits: {nvidia.com/gpu: 8}
