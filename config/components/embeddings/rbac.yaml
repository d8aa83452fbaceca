# Generated from charts/toolcrib/templates/rbac-provider-keys.yaml by make generate. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: toolcrib
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/version: 0.2.0
  name: toolcrib-provider-keys
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: toolcrib
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/version: 0.2.0
  name: toolcrib-provider-keys
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: toolcrib-provider-keys
subjects:
- kind: ServiceAccount
  name: toolcrib
  namespace: "toolcrib-system"
