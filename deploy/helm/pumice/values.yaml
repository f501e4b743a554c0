image:
  # No image is published. Build deploy/Dockerfile, push it, and name it here.
  repository: pumice
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# One leads. The others keep warm caches, and take over.
replicas: 2

scheduler:
  # Pods with one of these as their schedulerName are Pumice's.
  names: [volcano]
  # Take the configuration from a ConfigMap in the release's namespace, such as volcano-scheduler-configmap,
  existingConfigMap: ""
  key: volcano-scheduler.conf
  # or use a ready one, such as gpu-cluster,
  preset: ""
  # or else this one, in Volcano's format.
  conf: |
    actions: enqueue, allocate, backfill
    tiers:
      - plugins:
          - name: priority
          - {name: gang, enablePreemptable: false}
          - name: conformance
      - plugins:
          - name: overcommit
          - {name: drf, enablePreemptable: false}
          - name: predicates
          - name: proportion
          - name: nodeorder
          - name: binpack

descheduler:
  # Koordinator's DeschedulerConfiguration, as text. Empty means no rounds, and the default limits of migration.
  conf: ""

leaderElection:
  # Where the Leases are. Keep it the same as Volcano's, so that only one of the two can lead. It must exist.
  namespace: volcano-system

# More flags for `pumice run`.
extraArgs: []
extraEnv: []

crds:
  # Run `pumice install` as a Job before each install and upgrade, for the CRDs and admission policies.
  # Helm never owns or deletes them.
  install: true

rbac:
  # With false Pumice has no permission on Secrets, and Jobs that use the plugins ssh or mpi cannot start.
  secrets: true

metrics:
  serviceMonitor:
    # It needs the Prometheus Operator's CRDs.
    enabled: false
    interval: 30s
    labels: {}

# There is no CPU limit: throttling would delay binds and the renewal of the Leases.
resources:
  requests:
    cpu: 500m
    memory: 512Mi
  limits:
    memory: 4Gi

# Set runAsUser and runAsGroup to null where the cluster assigns them, as OpenShift does.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

priorityClassName: system-cluster-critical
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
