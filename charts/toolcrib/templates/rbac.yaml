apiVersion: v1
kind: ServiceAccount
{{ include "toolcrib.metadata" . }}
{{- include "toolcrib.grant" (dict "root" . "role" "home" "namespace" .Release.Namespace) }}
{{- include "toolcrib.grant" (dict "root" . "role" "cluster") }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- include "toolcrib.grant" (dict "root" $ "role" "operator" "namespace" .) }}
{{- end }}
