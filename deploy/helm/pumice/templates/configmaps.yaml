{{- if and .Values.scheduler.existingConfigMap .Values.scheduler.preset }}
{{- fail "Set only one of scheduler.existingConfigMap and scheduler.preset." }}
{{- end }}
{{- if not (or .Values.scheduler.existingConfigMap .Values.scheduler.preset) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-scheduler
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "pumice.labels" . | nindent 4 }}
data:
  {{- dict .Values.scheduler.key .Values.scheduler.conf | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.descheduler.conf }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-descheduler
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "pumice.labels" . | nindent 4 }}
data:
  {{- dict "descheduler.conf" .Values.descheduler.conf | toYaml | nindent 2 }}
{{- end }}
