apiVersion: toolcrib.dev/v1alpha1
kind: ToolRunner
metadata: {name: kubectl, namespace: sre}
spec:
  image: registry.k8s.io/kubectl:v1.34.1
  serviceAccountName: scaler
  workspace: {scope: Shared}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: scale
  namespace: sre
  labels: {toolset: sre}
spec:
  description: Set the number of replicas of a Deployment.
  inputSchema:
    type: object
    required: [deployment, replicas]
    properties:
      namespace: {type: string, pattern: "^[a-z0-9][a-z0-9-]*$", default: staging}
      deployment: {type: string, pattern: "^[a-z0-9][a-z0-9.-]*$"}
      replicas: {type: integer, minimum: 0, maximum: 100}
  run:
    runner: kubectl
    command: [kubectl, scale, "deployment/$(args.deployment)", "--namespace=$(args.namespace)", "--replicas=$(args.replicas)"]
