{{- if and .Values.embeddings.allowedHosts .Values.embeddings.readKeys }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- include "toolcrib.grant" (dict "root" $ "role" "provider-keys" "namespace" . "resourceNames" $.Values.embeddings.secretNames) }}
{{- end }}
{{- end }}
