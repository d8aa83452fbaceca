apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "toolcrib.fullname" . }}
  labels:
    {{- include "toolcrib.labels" . | nindent 4 }}
webhooks:
- name: pods.toolcrib.dev
  # The operator fills in caBundle. With none stated here, applying this again leaves it alone.
  clientConfig:
    service:
      name: {{ include "toolcrib.fullname" . }}
      namespace: {{ .Release.Namespace | quote }}
      path: /inject
  objectSelector:
    matchExpressions:
    - {key: toolcrib.dev/policy, operator: Exists}
    - {key: toolcrib.dev/shared-gateway, operator: DoesNotExist}
  {{- with .Values.watchNamespaces }}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
  {{- end }}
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
  timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
