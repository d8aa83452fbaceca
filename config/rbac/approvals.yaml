# Generated from charts/toolcrib/templates/approvals.yaml by make generate. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: toolcrib-approver
  labels:
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/instance: "toolcrib"
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [toolcrib.dev]
  resources: [toolapprovals]
  verbs: [get, list, watch, update, patch]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: toolcrib-approvals
  labels:
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/instance: "toolcrib"
    app.kubernetes.io/version: "0.2.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [toolcrib.dev]
      apiVersions: ["*"]
      resources: [toolapprovals]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: decides
    expression: has(object.spec.decision) && (oldObject == null || !has(oldObject.spec.decision))
  validations:
  - expression: oldObject != null
    message: an approval cannot be created with a decision
    reason: Forbidden
  - expression: object.spec.decision.by == request.userInfo.username
    messageExpression: "'decision.by must be your own name, ' + request.userInfo.username"
    reason: Forbidden
  - expression: request.userInfo.username != 'system:serviceaccount:' + request.namespace + ':' + object.spec.call.serviceAccountName
    message: an agent cannot decide its own call
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: toolcrib-approvals
  labels:
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/instance: "toolcrib"
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: toolcrib-approvals
  validationActions: [Deny]
