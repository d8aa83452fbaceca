# Generated from charts/toolcrib/templates/webhook.yaml by make generate. DO NOT EDIT.
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: toolcrib
  labels:
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/instance: "toolcrib"
    app.kubernetes.io/version: "0.2.0"
webhooks:
- name: pods.toolcrib.dev
  # The operator fills in caBundle. With none stated here, applying this again leaves it alone.
  clientConfig:
    service:
      name: toolcrib
      namespace: "toolcrib-system"
      path: /inject
  objectSelector:
    matchExpressions:
    - {key: toolcrib.dev/policy, operator: Exists}
    - {key: toolcrib.dev/shared-gateway, operator: DoesNotExist}
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods]
    operations: [CREATE]
    scope: Namespaced
  failurePolicy: Fail
  # Containers that later webhooks add get the snapshot too.
  reinvocationPolicy: IfNeeded
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 10
