# Written by `make manifests`, from the chart.
# First run `pumice install`, for the CRDs and admission policies. See docs/deploy.md.
---
# Source: pumice/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pumice
  namespace: volcano-system
  labels:
    app.kubernetes.io/name: pumice
    app.kubernetes.io/instance: pumice
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: pumice
      app.kubernetes.io/instance: pumice
---
# Source: pumice/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pumice
  namespace: volcano-system
  labels:
    app.kubernetes.io/name: pumice
    app.kubernetes.io/instance: pumice
    app.kubernetes.io/version: "0.1.0"
---
# Source: pumice/templates/configmaps.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: pumice-scheduler
  namespace: volcano-system
  labels:
    app.kubernetes.io/name: pumice
    app.kubernetes.io/instance: pumice
    app.kubernetes.io/version: "0.1.0"
data:
  volcano-scheduler.conf: |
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
---
# Source: pumice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pumice
  labels:
    app.kubernetes.io/name: pumice
    app.kubernetes.io/instance: pumice
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: ["configmaps"]
    verbs: ["get","create","patch","delete"]
  - apiGroups: [""]
    resources: ["events"]
    verbs: ["create","patch"]
  - apiGroups: [""]
    resources: ["namespaces","resourcequotas"]
    verbs: ["list","watch"]
  - apiGroups: [""]
    resources: ["nodes"]
    verbs: ["get","list","watch","patch"]
  - apiGroups: [""]
    resources: ["persistentvolumeclaims"]
    verbs: ["get","list","watch","create","patch"]
  - apiGroups: [""]
    resources: ["persistentvolumes"]
    verbs: ["list","watch","patch"]
  - apiGroups: [""]
    resources: ["pods"]
    verbs: ["get","list","watch","create","patch","delete"]
  - apiGroups: [""]
    resources: ["pods/binding","pods/eviction"]
    verbs: ["create"]
  - apiGroups: [""]
    resources: ["pods/status"]
    verbs: ["patch"]
  - apiGroups: [""]
    resources: ["services"]
    verbs: ["get","create","delete"]
  - apiGroups: ["apps"]
    resources: ["daemonsets","replicasets","statefulsets"]
    verbs: ["get","list","watch"]
  - apiGroups: ["batch"]
    resources: ["jobs"]
    verbs: ["get","list","watch"]
  - apiGroups: ["batch.volcano.sh"]
    resources: ["cronjobs"]
    verbs: ["get","list","watch","patch"]
  - apiGroups: ["batch.volcano.sh"]
    resources: ["cronjobs/finalizers","jobs/finalizers"]
    verbs: ["update"]
  - apiGroups: ["batch.volcano.sh"]
    resources: ["cronjobs/status","jobs/status"]
    verbs: ["patch"]
  - apiGroups: ["batch.volcano.sh"]
    resources: ["jobs"]
    verbs: ["get","list","watch","create","patch","delete"]
  - apiGroups: ["bus.volcano.sh"]
    resources: ["commands"]
    verbs: ["list","watch","patch","delete"]
  - apiGroups: ["custom.metrics.k8s.io"]
    resources: ["nodes/node_cpu_usage_avg","nodes/node_memory_usage_avg"]
    verbs: ["get"]
  - apiGroups: ["flow.volcano.sh"]
    resources: ["jobflows","jobtemplates"]
    verbs: ["list","watch","patch"]
  - apiGroups: ["flow.volcano.sh"]
    resources: ["jobflows/finalizers"]
    verbs: ["update"]
  - apiGroups: ["flow.volcano.sh"]
    resources: ["jobflows/status","jobtemplates/status"]
    verbs: ["patch"]
  - apiGroups: ["metrics.k8s.io"]
    resources: ["nodes","pods"]
    verbs: ["list"]
  - apiGroups: ["networking.k8s.io"]
    resources: ["networkpolicies"]
    verbs: ["get","create","delete"]
  - apiGroups: ["nodeinfo.volcano.sh"]
    resources: ["numatopologies"]
    verbs: ["list","watch"]
  - apiGroups: ["policy"]
    resources: ["poddisruptionbudgets"]
    verbs: ["list","watch"]
  - apiGroups: ["resource.k8s.io"]
    resources: ["deviceclasses","resourceslices"]
    verbs: ["list","watch"]
  - apiGroups: ["resource.k8s.io"]
    resources: ["resourceclaims"]
    verbs: ["list","watch","patch"]
  - apiGroups: ["resource.k8s.io"]
    resources: ["resourceclaims/binding","resourceclaims/status"]
    verbs: ["patch"]
  - apiGroups: ["scheduling.k8s.io"]
    resources: ["priorityclasses"]
    verbs: ["list","watch"]
  - apiGroups: ["scheduling.koordinator.sh"]
    resources: ["podmigrationjobs","reservations"]
    verbs: ["get","list","watch","create","patch","delete"]
  - apiGroups: ["scheduling.koordinator.sh"]
    resources: ["podmigrationjobs/finalizers"]
    verbs: ["update"]
  - apiGroups: ["scheduling.koordinator.sh"]
    resources: ["podmigrationjobs/status","reservations/status"]
    verbs: ["patch"]
  - apiGroups: ["scheduling.sigs.k8s.io"]
    resources: ["podgroups"]
    verbs: ["list","watch"]
  - apiGroups: ["scheduling.volcano.sh"]
    resources: ["podgroups"]
    verbs: ["get","list","watch","create","patch","delete"]
  - apiGroups: ["scheduling.volcano.sh"]
    resources: ["queues"]
    verbs: ["get","list","watch","create","patch"]
  - apiGroups: ["scheduling.volcano.sh"]
    resources: ["queues/status"]
    verbs: ["patch"]
  - apiGroups: ["scheduling.x-k8s.io"]
    resources: ["podgroups"]
    verbs: ["list","watch"]
  - apiGroups: ["slo.koordinator.sh"]
    resources: ["nodemetrics"]
    verbs: ["list","watch"]
  - apiGroups: ["storage.k8s.io"]
    resources: ["csidrivers","csinodes","csistoragecapacities","storageclasses"]
    verbs: ["list","watch"]
  - apiGroups: ["topology.volcano.sh"]
    resources: ["hypernodes"]
    verbs: ["get","list","watch","create","patch","delete"]
  - apiGroups: ["topology.volcano.sh"]
    resources: ["hypernodes/status"]
    verbs: ["patch"]
  - apiGroups: [""]
    resources: ["secrets"]
    verbs: ["get","create","delete"]
---
# Source: pumice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pumice
  labels:
    app.kubernetes.io/name: pumice
    app.kubernetes.io/instance: pumice
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: pumice
subjects:
  - kind: ServiceAccount
    name: pumice
    namespace: volcano-system
---
# Source: pumice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pumice
  namespace: volcano-system
  labels:
    app.kubernetes.io/name: pumice
    app.kubernetes.io/instance: pumice
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: ["coordination.k8s.io"]
    resources: ["leases"]
    verbs: ["create"]
  - apiGroups: ["coordination.k8s.io"]
    resources: ["leases"]
    resourceNames: ["vc-controller-manager"]
    verbs: ["get","watch","patch"]
  - apiGroups: ["coordination.k8s.io"]
    resources: ["leases"]
    resourceNames: ["volcano"]
    verbs: ["get","watch","patch"]
---
# Source: pumice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pumice
  namespace: volcano-system
  labels:
    app.kubernetes.io/name: pumice
    app.kubernetes.io/instance: pumice
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pumice
subjects:
  - kind: ServiceAccount
    name: pumice
    namespace: volcano-system
---
# Source: pumice/templates/metrics.yaml
apiVersion: v1
kind: Service
metadata:
  name: pumice
  namespace: volcano-system
  labels:
    app.kubernetes.io/name: pumice
    app.kubernetes.io/instance: pumice
    app.kubernetes.io/version: "0.1.0"
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "8080"
spec:
  # Each replica has figures of its own, so there is no one address to ask.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: pumice
    app.kubernetes.io/instance: pumice
  ports:
    - {name: metrics, port: 8080, targetPort: http}
---
# Source: pumice/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pumice
  namespace: volcano-system
  labels:
    app.kubernetes.io/name: pumice
    app.kubernetes.io/instance: pumice
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: pumice
      app.kubernetes.io/instance: pumice
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pumice
        app.kubernetes.io/instance: pumice
        app.kubernetes.io/version: "0.1.0"
    spec:
      serviceAccountName: pumice
      # Pumice cannot place the pods that it runs in.
      schedulerName: default-scheduler
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: "system-cluster-critical"
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: pumice
              app.kubernetes.io/instance: pumice
      containers:
        - name: pumice
          image: "pumice:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [pumice]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args:
            - run
            - --listen-address=:8080
            - "--scheduler-conf=/etc/pumice/scheduler/volcano-scheduler.conf"
            - "--scheduler-name=volcano"
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 4Gi
            requests:
              cpu: 500m
              memory: 512Mi
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: scheduler, mountPath: /etc/pumice/scheduler, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
        - name: scheduler
          configMap:
            name: "pumice-scheduler"
