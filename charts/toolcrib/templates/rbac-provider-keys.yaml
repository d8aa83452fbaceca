{{- $names := .Values.approvals.secretNames }}
{{- $embeds := and .Values.embeddings.allowedHosts .Values.embeddings.readKeys }}
{{- if $embeds }}
{{- /* With no names, embeddings may use a Secret of any name. */}}
{{- $names = empty .Values.embeddings.secretNames | ternary list (concat $names .Values.embeddings.secretNames) }}
{{- end }}
{{- if or $embeds $names }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- include "toolcrib.grant" (dict "root" $ "role" "provider-keys" "namespace" . "resourceNames" $names) }}
{{- end }}
{{- end }}
