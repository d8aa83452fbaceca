{{- $fullname := include "toolcrib.fullname" . }}
{{- $labels := merge (include "toolcrib.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.monitors }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $fullname }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels:
      {{- include "toolcrib.selectorLabels" . | nindent 6 }}
  endpoints:
  - {port: metrics, interval: {{ .Values.monitoring.interval }}}
{{- range $program, $owner := dict "gateway" "policy" "runner" "runner" }}
{{- if get $.Values.metrics (printf "%sPort" $program) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $fullname }}-{{ $program }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  namespaceSelector: {{ with $.Values.watchNamespaces }}{matchNames: {{ toJson . }}}{{ else }}{any: true}{{ end }}
  selector:
    matchExpressions:
    - {key: toolcrib.dev/{{ $owner }}, operator: Exists}
  podMetricsEndpoints:
  - port: toolcrib-prom
    interval: {{ $.Values.monitoring.interval }}
    relabelings:
    - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_toolcrib_dev_{{ $owner }}], targetLabel: {{ $owner }}}
{{- end }}
{{- end }}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $fullname }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "FULLNAME" $fullname | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $fullname }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict) $labels (dict "grafana_dashboard" "1") | toJson }}
data:
  toolcrib.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
