apiVersion: scheduling.volcano.sh/v1beta1
kind: Podgroup  # error: did you mean "PodGroup"?
---
apiVersion: scheduling.volcano.sh/v1alpha1  # error: did you mean "scheduling.volcano.sh/v1beta1"?
kind: Queue
---
apiVersion: apps/v1
kind: Deploymnet  # error: did you mean "Deployment"?
---
apiversion: v1  # error: did you mean "apiVersion"?
kind: Pod
metadata: {name: a}
---
apiVersion: example.com/v1alpha1
kind: PodGroup
---
apiVersion: v1
kind: PodTemplate
---
apiVersion: v1
kind: ConfigMap
data: {rules.yaml: "actions: [page, mail]"}
---
apiVersion: v1
kind: Pod
metadata:
  name: a
  annotations:
    scheduling.k8s.io/group-name: a  # warning: no schedulerName
spec:
  containers: [{name: a, resources: {limits: {cpu: 1}}}]
---
apiVersion: scheduling.koordinator.sh/v1alpha1
kind: Reservation
metadata: {name: a}
spec:  # error: preAllocation needs allocatePolicy
  preAllocation: true
  owners: [{labelSelector: {}}]
  template: {spec: {containers: [{name: a}]}}
---
apiVersion: scheduling.koordinator.sh/v1alpha1
kind: Reservation
metadata: {name: a}  # warning: is also at
spec:  # error: spec.owners is required
  template:
    spec:
      contaners: [{name: a}]  # error: did you mean "containers"?
---
apiVersion: topology.volcano.sh/v1alpha1
kind: HyperNode
metadata: {name: rack}
spec:
  tier: 1
  members:  # error: forms a cycle
    - {type: HyperNode, selector: {exactMatch: {name: rack}}}
