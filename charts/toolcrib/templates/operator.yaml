apiVersion: apps/v1
kind: Deployment
{{ include "toolcrib.metadata" . }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # Labelled pods cannot be made while no replica is ready.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "toolcrib.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "toolcrib.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* The image is an annotation because kustomize's images field can rewrite one, and cannot rewrite an argument. */}}
        {{- merge (dict "toolcrib.dev/image" (include "toolcrib.image" .)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "toolcrib.fullname" . }}
      enableServiceLinks: false
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- range $field, $value := dict "imagePullSecrets" .Values.imagePullSecrets "securityContext" .Values.podSecurityContext "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations "affinity" .Values.affinity }}
      {{- with $value }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "toolcrib.selectorLabels" . | nindent 12 }}
      containers:
      - name: operator
        image: {{ include "toolcrib.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [/usr/local/bin/toolcrib-operator]
        args:
        - --name={{ include "toolcrib.fullname" . }}
        - --namespace=$(POD_NAMESPACE)
        - --leader-elect
        - --image=$(TOOLCRIB_IMAGE)
        - --image-pull-policy={{ .Values.image.pullPolicy }}
        - --webhook-listen=:{{ .Values.webhook.port }}
        - --metrics-listen=:{{ .Values.metrics.port }}
        - --health-listen=:8081
        - --log-level={{ .Values.logLevel }}
        {{- range .Values.imagePullSecrets }}
        - --image-pull-secrets={{ .name }}
        {{- end }}
        {{- range .Values.watchNamespaces }}
        - --watch-namespaces={{ . }}
        {{- end }}
        {{- if .Values.embeddings.server.enabled }}
        - --embeddings-url=http://{{ include "toolcrib.embeddings.name" . }}.{{ .Release.Namespace }}.svc:8080/v1/embeddings
        - --embeddings-model={{ include "toolcrib.embeddings.model" . }}
        {{- end }}
        {{- range .Values.embeddings.allowedHosts }}
        - {{ printf "--embedding-hosts=%s" . | quote }}
        {{- end }}
        {{- range .Values.approvals.notifyHosts }}
        - {{ printf "--notify-hosts=%s" . | quote }}
        {{- end }}
        {{- range .Values.users.allowedHosts }}
        - {{ printf "--issuer-hosts=%s" . | quote }}
        {{- end }}
        {{- with .Values.metrics.gatewayPort }}
        - --gateway-metrics-port={{ . }}
        {{- end }}
        {{- with .Values.metrics.runnerPort }}
        - --runner-metrics-port={{ . }}
        {{- end }}
        {{- range $name, $value := .Values.tracing.env }}
        {{- /* $$ stops Kubernetes from expanding $(POD_NAME) in this pod. toJson prints a large number without an exponent. */}}
        - {{ ternary $value (toJson $value) (kindIs "string" $value) | printf "--pod-env=%s=%s" $name | replace "$" "$$" | quote }}
        {{- end }}
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        - name: TOOLCRIB_IMAGE
          valueFrom:
            fieldRef: {fieldPath: "metadata.annotations['toolcrib.dev/image']"}
        {{- $given := list }}
        {{- range .Values.env }}{{ $given = append $given .name }}{{ end }}
        {{- if not (has "GOGC" $given) }}
        # The heap is nearly all long-lived, so collecting early costs little and keeps the pod small.
        - {name: GOGC, value: "40"}
        {{- end }}
        {{- if not (has "GOMEMLIMIT" $given) }}
        - name: GOMEMLIMIT
          valueFrom:
            resourceFieldRef: {resource: limits.memory, divisor: "1"}
        {{- end }}
        {{- with .Values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: webhook, containerPort: {{ .Values.webhook.port }}}
        - {name: metrics, containerPort: {{ .Values.metrics.port }}}
        - {name: sessions, containerPort: 8444}
        - {name: health, containerPort: 8081}
        startupProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 1
          failureThreshold: 120
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 20
          timeoutSeconds: 5
        lifecycle:
          # API servers go on calling the webhook until they see the endpoint go.
          preStop:
            sleep: {seconds: 3}
        resources:
          {{- toYaml .Values.resources | nindent 10 }}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
{{ include "toolcrib.metadata" . }}
spec:
  selector:
    {{- include "toolcrib.selectorLabels" . | nindent 4 }}
  ports:
  - {name: webhook, port: 443, targetPort: webhook, protocol: TCP}
  - {name: tls-sessions, port: 8444, targetPort: sessions, protocol: TCP}
  - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics, protocol: TCP}
{{- if and .Values.podDisruptionBudget (gt (int .Values.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "toolcrib.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "toolcrib.selectorLabels" . | nindent 6 }}
{{- end }}
