apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: train
  namespace: team
  annotations:
    gang.scheduling.koordinator.sh/groups: '["other/ps"]'  # error: different namespaces
    gang.scheduling.koordinator.sh/match-policy: only-waiting  # warning: members that run count
    gang.scheduling.koordinator.sh/waiting-time: 10m
spec:
  minMembers: 3  # error: did you mean "minMember"
  minResources: {cpu: 4}
  scheduleTimeoutSeconds: 10
status: {phase: Pending}
---
apiVersion: v1
kind: Pod
metadata:
  name: old
  labels:
    pod-group.scheduling.sigs.k8s.io/name: old
    pod-group.scheduling.sigs.k8s.io/min-available: two  # error: a whole number
    scheduling.x-k8s.io/podgroup: train  # warning: did you mean "scheduling.x-k8s.io/pod-group"
spec:
  schedulerName: volcano
  containers: [{name: main, image: trainer}]
