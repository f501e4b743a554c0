{{- $notes := deepCopy .Values.podAnnotations }}
{{- /* The descheduler's file is read once, so a change must replace the pods. The scheduler's is reloaded. */}}
{{- with .Values.descheduler.conf }}
{{- $_ := set $notes "pumice.dev/descheduler-conf-sha256" (sha256sum .) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "pumice.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "pumice.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "pumice.labels" . | nindent 8 }}
      {{- with $notes }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      {{- include "pumice.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "pumice.selector" . | nindent 14 }}
      containers:
        - name: pumice
          {{- include "pumice.container" . | nindent 10 }}
          args:
            - run
            - --listen-address=:8080
            - {{ printf "--scheduler-conf=%s" (.Values.scheduler.preset | default (printf "/etc/pumice/scheduler/%s" .Values.scheduler.key)) | quote }}
            {{- range .Values.scheduler.names }}
            - {{ printf "--scheduler-name=%s" . | quote }}
            {{- end }}
            {{- if .Values.descheduler.conf }}
            - --descheduler-conf=/etc/pumice/descheduler/descheduler.conf
            {{- end }}
            {{- if ne .Values.leaderElection.namespace "volcano-system" }}
            - --leader-elect-resource-namespace={{ .Values.leaderElection.namespace }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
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
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if not .Values.scheduler.preset }}
            - {name: scheduler, mountPath: /etc/pumice/scheduler, readOnly: true}
            {{- end }}
            {{- if .Values.descheduler.conf }}
            - {name: descheduler, mountPath: /etc/pumice/descheduler, readOnly: true}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
        {{- if not .Values.scheduler.preset }}
        - name: scheduler
          configMap:
            name: {{ .Values.scheduler.existingConfigMap | default (printf "%s-scheduler" .Release.Name) | quote }}
        {{- end }}
        {{- if .Values.descheduler.conf }}
        - name: descheduler
          configMap:
            name: {{ .Release.Name }}-descheduler
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "pumice.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "pumice.selector" . | nindent 6 }}
