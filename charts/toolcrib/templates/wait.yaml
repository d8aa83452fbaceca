{{- /* The operator's pods are ready a moment before the API server can reach them, so Helm's own wait is not enough. */}}
{{- if and .Values.webhook.wait (gt (int .Values.replicas) 0) }}
{{- /* The job has its own name label, or the operator's Service would select its pod. */}}
{{- $labels := merge (dict "app.kubernetes.io/name" "toolcrib-wait") (include "toolcrib.labels" . | fromYaml) | toJson }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "toolcrib.fullname" . | trunc 58 | trimAll "-" }}-wait
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ $labels }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{ $labels }}
      # A mesh's sidecar would keep the job from ending.
      annotations: {sidecar.istio.io/inject: "false", linkerd.io/inject: disabled}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ include "toolcrib.fullname" . }}
      enableServiceLinks: false
      {{- range $field, $value := dict "imagePullSecrets" .Values.imagePullSecrets "securityContext" .Values.podSecurityContext "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations }}
      {{- with $value }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
      - name: wait
        image: {{ include "toolcrib.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [/usr/local/bin/toolcrib-operator, wait, {{ first .Values.watchNamespaces | default .Release.Namespace | quote }}]
        resources:
          {{- toYaml .Values.resources | nindent 10 }}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
{{- end }}
