apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "toolcrib.fullname" . }}-approver
  labels:
    {{- include "toolcrib.labels" . | nindent 4 }}
    {{- /* A namespace's admin can bind only a role that it holds. edit and view get none of this. */}}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    {{- end }}
rules:
- apiGroups: [toolcrib.dev]
  resources: [toolapprovals]
  verbs: [get, list, watch, update, patch]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "toolcrib.fullname" . }}-approvals
  labels:
    {{- include "toolcrib.labels" . | nindent 4 }}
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
  name: {{ include "toolcrib.fullname" . }}-approvals
  labels:
    {{- include "toolcrib.labels" . | nindent 4 }}
spec:
  policyName: {{ include "toolcrib.fullname" . }}-approvals
  validationActions: [Deny]
