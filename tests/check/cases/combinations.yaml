actions: enqueue, allocate
tiers: [{plugins: [{name: gang}, {name: predicates}, {name: capacity}]}]
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: parent}
spec: {capability: {cpu: 1}}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: small}
spec:
  parent: parent  # error: "capacity" with enableHierarchy
  capability: {nvidia.com/gpu: 8}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: whole}
spec:
  queue: small  # error: it needs 16 nvidia.com/gpu, and Queue "small" has a capability of 8
  networkTopology: {mode: hard}  # error: "network-topology-aware"
  tasks:
    - replicas: 2
      template: {spec: {containers: [{name: a, resources: {limits: {nvidia.com/gpu: 8}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: elastic}
spec:
  queue: small  # warning: may never start
  minAvailable: 2
  networkTopology: {mode: soft}
  policies: [{event: PodFailed, action: RestartJob}]
  tasks:
    - {replicas: 2, template: {spec: {containers: [{name: a, resources: {limits: {nvidia.com/gpu: 8}}}]}}}
    - {replicas: 2, template: {spec: {containers: [{name: a}]}}}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: a
  annotations: {sla-waiting-time: 1h}  # warning: the plugin "sla"
spec: {queue: small, minResources: {cpu: 2}}
