# Generated from charts/toolcrib/templates/rbac-users.yaml by make generate. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: toolcrib-view
  labels:
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/instance: "toolcrib"
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [toolcrib.dev]
  resources: [tools, tooltierpolicies, toolrunners, toolrunners/scale, toolsessions]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: toolcrib-edit
  labels:
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/instance: "toolcrib"
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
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
