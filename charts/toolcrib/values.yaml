# One image holds the operator, the gateway and the runner.
image:
  repository: toolcrib
  # Defaults to the chart's appVersion.
  tag: ""
  # Such as sha256:0123...; it takes precedence over the tag.
  digest: ""
  pullPolicy: IfNotPresent

# Such as [{name: registry}]. Agent and runner pods name these Secrets too, so
# each namespace that has such pods needs its own copy.
imagePullSecrets: []

# The namespaces to serve, which must exist. With any, the operator gets a Role
# in each instead of a ClusterRole. Empty means all.
watchNamespaces: []

crds:
  install: true
  # Deleting a CRD deletes every resource of its kind, so uninstalling keeps them.
  keep: true

rbac:
  # Adds Toolcrib's resources to the built-in view, edit and admin roles.
  aggregate: true

embeddings:
  # Runs llama.cpp's server, for each policy whose discovery.embeddings has no url.
  server:
    enabled: false
    image: ghcr.io/ggml-org/llama.cpp:server-b9282
    model:
      # A GGUF file of a model that takes 512 tokens, and its repository on Hugging Face.
      file: all-MiniLM-L6-v2-ggml-model-f16.gguf
      repository: second-state/All-MiniLM-L6-v2-Embedding-GGUF
      # A volume that holds the file, such as {persistentVolumeClaim: {claimName: models}}.
      # With one, nothing is downloaded.
      volume: {}
    replicas: 1
    threads: 1
    resources:
      requests: {cpu: 100m, memory: 192Mi}
      limits: {memory: 1Gi}
    # The server's variables, such as HF_ENDPOINT or HF_TOKEN, as in a container's spec.
    env: []
  # The other hosts that the operator may send tool descriptions to, such as
  # [api.openai.com, "tei.ml.svc:8080"].
  allowedHosts: []
  # With allowed hosts, lets the operator get Secrets, for the services' keys.
  readKeys: true
  # Limits that to Secrets of these names.
  secretNames: []

approvals:
  # The hosts of the webhooks that the operator may tell of approvals, such as
  # [hooks.slack.com]. Empty turns notifications off.
  notifyHosts: []
  # The names of the Secrets that hold such webhooks' URLs, which the operator may then get.
  secretNames: []

users:
  # The hosts of the OpenID Connect providers whose keys the operator may fetch, such as
  # [login.example.com]. A policy's `users` needs its issuer's, and that of its keys.
  allowedHosts: []

replicas: 2
# With more than one replica, a node drain evicts one at a time.
podDisruptionBudget: true
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
podLabels: {}
podAnnotations: {}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
priorityClassName: ""
# The operator's own variables, such as HTTPS_PROXY, as in a container's spec.
env: []
# debug, info, warn or error.
logLevel: info

webhook:
  # A private GKE cluster's control plane can reach pods only on 443 and 10250.
  # On EKS Fargate the kubelet has 10250, so choose another.
  port: 10250
  # Runs a Job after an install or upgrade, which ends once labelled pods can be made.
  wait: true
  timeoutSeconds: 10

metrics:
  port: 8080
  # The ports on which new gateways and runners serve /metrics. 0 is off.
  gatewayPort: 0
  runnerPort: 0

tracing:
  # OpenTelemetry's variables for new gateways and runners, such as
  # {OTEL_EXPORTER_OTLP_ENDPOINT: "http://collector.observability:4318"}.
  # Whoever can read those pods can read the values.
  env: {}

monitoring:
  # A ServiceMonitor for the operator, and PodMonitors for the ports that are
  # on above. This and the alerts need the Prometheus Operator's CRDs.
  monitors: false
  alerts: false
  # A ConfigMap with the label that Grafana's sidecar looks for.
  dashboard: false
  interval: 30s
  # Labels for all of the monitoring objects, such as {release: prometheus}.
  labels: {}

suggest:
  # The policies whose tiers a CronJob keeps up to date from their pods' call
  # logs, such as [{namespace: agents, name: coding}]. Each job may read the
  # logs of every pod in its policy's namespace, which must exist.
  policies: []
  schedule: "17 3 * * *"
  # How many days of calls count, and the sessions that a tier needs to change.
  days: 7
  minSessions: 10
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
