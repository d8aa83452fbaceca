{{- if .Values.embeddings.server.enabled }}
{{- $server := .Values.embeddings.server }}
{{- $name := include "toolcrib.embeddings.name" . }}
{{- /* The server has its own name label, or the operator's Service and disruption budget would select its pods. */}}
{{- $selector := dict "app.kubernetes.io/name" "toolcrib-embeddings" "app.kubernetes.io/instance" .Release.Name }}
{{- $labels := merge (deepCopy $selector) (include "toolcrib.labels" . | fromYaml) }}
{{- /* The Service selects by model too. Otherwise, during an upgrade, the old model's vectors could be kept under the new one's name. */}}
{{- $model := dict "toolcrib.dev/embeddings-model" (include "toolcrib.embeddings.model" . | sha256sum | trunc 16) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  replicas: {{ $server.replicas }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge (dict) $model $labels | toJson }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- $security := deepCopy .Values.podSecurityContext }}
      {{- /* The image runs as root. OpenShift assigns a user itself, and refuses any other. */}}
      {{- if not (or (hasKey $security "runAsUser") (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
      {{- $security = merge $security (dict "runAsUser" 65532 "runAsGroup" 65532) }}
      {{- end }}
      {{- range $field, $value := dict "imagePullSecrets" .Values.imagePullSecrets "securityContext" $security "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations }}
      {{- with $value }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
      - name: server
        image: {{ $server.image | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        {{- if $server.model.volume }}
        - --model
        - /models/{{ $server.model.file }}
        {{- else }}
        - --hf-repo
        - {{ required "set embeddings.server.model.repository or .volume" $server.model.repository | quote }}
        - --hf-file
        - {{ $server.model.file | quote }}
        {{- end }}
        {{- /* Each of four slots takes a text of 512 tokens, and a text must fit one batch. Left alone, the server would start a thread for each of the node's cores, and keep up to 8 GiB of prompts. */}}
        {{- range splitList " " (printf "--embeddings --host 0.0.0.0 --port 8080 --parallel 4 --ctx-size 2048 --batch-size 512 --ubatch-size 512 --threads %d --cache-ram 0 --no-webui --no-slots" (int $server.threads)) }}
        - {{ quote . }}
        {{- end }}
        env:
        - {name: LLAMA_CACHE, value: /models}
        {{- with $server.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: http, containerPort: 8080}
        startupProbe:
          httpGet: {path: /health, port: http}
          periodSeconds: 2
          failureThreshold: 300
        readinessProbe:
          httpGet: {path: /health, port: http}
          timeoutSeconds: 5
        livenessProbe:
          tcpSocket: {port: http}
          periodSeconds: 20
          timeoutSeconds: 5
        resources:
          {{- toYaml $server.resources | nindent 10 }}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: models, mountPath: /models, readOnly: {{ not (empty $server.model.volume) }}}
      volumes:
      - {{ merge (dict "name" "models") ($server.model.volume | default (dict "emptyDir" (dict))) | toJson }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  selector: {{ merge (dict) $model $selector | toJson }}
  ports:
  - {name: http, port: 8080, targetPort: http, protocol: TCP}
{{- end }}
