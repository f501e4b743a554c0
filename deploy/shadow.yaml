# Written by `make manifests`, from src/pumice/api/permissions.py.
# See docs/shadow.md.
apiVersion: v1
kind: ServiceAccount
metadata: {name: pumice-shadow, namespace: volcano-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pumice-shadow}
rules:
- apiGroups: ['']
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, resourcequotas]
  verbs: [list, watch]
- apiGroups: [batch.volcano.sh]
  resources: [jobs]
  verbs: [list, watch]
- apiGroups: [nodeinfo.volcano.sh]
  resources: [numatopologies]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceclaims, resourceslices]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
- apiGroups: [scheduling.koordinator.sh]
  resources: [podmigrationjobs, reservations]
  verbs: [list, watch]
- apiGroups: [scheduling.volcano.sh]
  resources: [podgroups, queues]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses]
  verbs: [list, watch]
- apiGroups: [topology.volcano.sh]
  resources: [hypernodes]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: pumice-shadow}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pumice-shadow}
subjects:
- {kind: ServiceAccount, name: pumice-shadow, namespace: volcano-system}
