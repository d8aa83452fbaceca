# The agent's namespace, and what its one tool may do in the cluster. Only the runner has these rights.
apiVersion: v1
kind: Namespace
metadata:
  name: sre
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: scaler, namespace: sre}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sre-scaler
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments/scale], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sre-scaler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sre-scaler}
subjects:
  - {kind: ServiceAccount, name: scaler, namespace: sre}
---
# Who may approve its calls. Name your own group.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: approvers, namespace: sre}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: toolcrib-approver}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: on-call}
