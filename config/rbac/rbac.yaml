# Generated from charts/toolcrib/templates/rbac.yaml by make generate. DO NOT EDIT.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: toolcrib
  namespace: "toolcrib-system"
  labels:
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/instance: "toolcrib"
    app.kubernetes.io/version: "0.2.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: toolcrib
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/version: 0.2.0
  name: toolcrib-cluster
rules:
- nonResourceURLs:
  - /.well-known/openid-configuration
  - /openid/v1/jwks
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - toolcrib
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - get
  - list
  - patch
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: toolcrib
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/version: 0.2.0
  name: toolcrib-operator
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - ""
  resources:
  - limitranges
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - delete
  - get
  - patch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  - services
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - toolcrib.dev
  resources:
  - toolapprovals
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - toolcrib.dev
  resources:
  - toolapprovals/status
  - toolrunners/status
  - tools/status
  - tooltierpolicies/status
  verbs:
  - update
- apiGroups:
  - toolcrib.dev
  resources:
  - toolrunners
  - tooltierpolicies
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - toolcrib.dev
  resources:
  - tools
  - toolsessions
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: toolcrib
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/version: 0.2.0
  name: toolcrib-cluster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: toolcrib-cluster
subjects:
- kind: ServiceAccount
  name: toolcrib
  namespace: "toolcrib-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: toolcrib
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/version: 0.2.0
  name: toolcrib-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: toolcrib-operator
subjects:
- kind: ServiceAccount
  name: toolcrib
  namespace: "toolcrib-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: toolcrib
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/version: 0.2.0
  name: toolcrib-home
  namespace: toolcrib-system
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resourceNames:
  - toolcrib-sessions
  resources:
  - secrets
  verbs:
  - create
  - get
  - patch
- apiGroups:
  - ""
  resourceNames:
  - toolcrib-webhook
  resources:
  - secrets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - toolcrib
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: toolcrib
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/version: 0.2.0
  name: toolcrib-home
  namespace: toolcrib-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: toolcrib-home
subjects:
- kind: ServiceAccount
  name: toolcrib
  namespace: "toolcrib-system"
