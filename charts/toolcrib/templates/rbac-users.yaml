apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "toolcrib.fullname" . }}-view
  labels:
    {{- include "toolcrib.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
- apiGroups: [toolcrib.dev]
  resources: [tools, tooltierpolicies, toolrunners, toolrunners/scale, toolsessions]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "toolcrib.fullname" . }}-edit
  labels:
    {{- include "toolcrib.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    {{- end }}
rules:
- apiGroups: [toolcrib.dev]
  resources: [tools, tooltierpolicies, toolrunners]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: [toolcrib.dev]
  resources: [toolrunners/scale]
  verbs: [get, update, patch]
- apiGroups: [toolcrib.dev]
  resources: [toolsessions]
  verbs: [get, list, watch, delete, deletecollection]
