{{/* The name of the operator's Deployment, Service, Lease and webhook configuration. */}}
{{- define "toolcrib.fullname" -}}
{{- ternary .Release.Name (printf "%s-toolcrib" .Release.Name) (contains "toolcrib" .Release.Name) | replace "." "-" -}}
{{- end }}

{{- define "toolcrib.selectorLabels" -}}
app.kubernetes.io/name: toolcrib
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "toolcrib.labels" -}}
{{ include "toolcrib.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of an object in the release's namespace that has the full name. */}}
{{- define "toolcrib.metadata" -}}
metadata:
  name: {{ include "toolcrib.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "toolcrib.labels" . | nindent 4 }}
{{- end }}

{{- define "toolcrib.image" -}}
{{- with .Values.image -}}
{{- /* A values file makes a float of a tag such as 20300101, which would print as 2.0300101e+07. */ -}}
{{- $tag := ternary (int64 .tag) .tag (kindIs "float64" .tag) | toString | default $.Chart.AppVersion -}}
{{- if .digest }}{{ .repository }}@{{ .digest }}{{ else }}{{ .repository }}:{{ $tag }}{{ end -}}
{{- end -}}
{{- end }}

{{- define "toolcrib.embeddings.name" -}}
{{ include "toolcrib.fullname" . | trunc 52 | trimSuffix "-" }}-embeddings
{{- end }}

{{/* The name under which the tools' vectors are kept, so that another model has them embedded again. */}}
{{- define "toolcrib.embeddings.model" -}}
{{- with .Values.embeddings.server.model }}{{ if not .volume }}{{ .repository }}/{{ end }}{{ .file }}{{ end -}}
{{- end }}

{{/*
A role and its binding to the operator. The rules are those of .role in
files/role.yaml, which controller-gen writes from the code's markers. With a
.namespace it is a Role, and .resourceNames narrows every rule.
*/}}
{{- define "toolcrib.grant" -}}
{{- $fullname := include "toolcrib.fullname" .root -}}
{{- $name := printf "%s-%s" $fullname .role -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $rules := list -}}
{{- range .root.Files.Get "files/role.yaml" | replace "FULLNAME" $fullname | splitList "---\n" -}}
  {{- $generated := fromYaml . -}}
  {{- if eq (dig "metadata" "name" "" $generated) $.role }}{{ $rules = $generated.rules }}{{ end -}}
{{- end -}}
{{- if .resourceNames }}{{ range $rules }}{{ $_ := set . "resourceNames" $.resourceNames }}{{ end }}{{ end -}}
{{- $metadata := dict "name" $name "labels" (include "toolcrib.labels" .root | fromYaml) -}}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
{{ toYaml $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
- kind: ServiceAccount
  name: {{ $fullname }}
  namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
