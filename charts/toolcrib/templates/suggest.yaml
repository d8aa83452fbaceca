{{- range .Values.suggest.policies }}
{{- $fullname := include "toolcrib.fullname" $ }}
{{- /* A CronJob's name has at most 52 characters. */}}
{{- $hash := printf "%s/%s/%s/%s" $.Release.Namespace $fullname .namespace .name | sha256sum | trunc 8 }}
{{- $name := printf "%s-%s" (printf "%s-suggest-%s" $fullname .name | trunc 43 | trimAll "-") $hash }}
{{- /* The jobs have their own name label, or the operator's Service and disruption budget would select their pods. */}}
{{- $labels := merge (dict "app.kubernetes.io/name" "toolcrib-suggest") (include "toolcrib.labels" $ | fromYaml) | toJson }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ $labels }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .namespace | quote }}
  labels: {{ $labels }}
rules:
- apiGroups: [toolcrib.dev]
  resources: [tools, tooltierpolicies]
  verbs: [list]
- apiGroups: [toolcrib.dev]
  resources: [tooltierpolicies]
  resourceNames: [{{ .name | quote }}]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .namespace | quote }}
  labels: {{ $labels }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
- kind: ServiceAccount
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ $labels }}
spec:
  schedule: {{ $.Values.suggest.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    metadata:
      labels: {{ $labels }}
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 1800
      template:
        metadata:
          labels: {{ $labels }}
        spec:
          restartPolicy: Never
          serviceAccountName: {{ $name }}
          enableServiceLinks: false
          {{- range $field, $value := dict "imagePullSecrets" $.Values.imagePullSecrets "securityContext" $.Values.podSecurityContext "nodeSelector" $.Values.nodeSelector "tolerations" $.Values.tolerations }}
          {{- with $value }}
          {{ $field }}:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- end }}
          containers:
          - name: suggest
            image: {{ include "toolcrib.image" $ | quote }}
            imagePullPolicy: {{ $.Values.image.pullPolicy }}
            command: [/usr/local/bin/toolcrib]
            args:
            - suggest
            - --namespace={{ .namespace }}
            - --policy={{ .name }}
            - --pods
            - --days={{ int $.Values.suggest.days }}
            - --min-sessions={{ int $.Values.suggest.minSessions }}
            - --apply
            env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            resources:
              {{- toYaml $.Values.suggest.resources | nindent 14 }}
            terminationMessagePolicy: FallbackToLogsOnError
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL]}
{{- end }}
