# GitHub's hosted MCP server. Only this runner holds the token: no agent pod can read it.
#
#   kubectl create secret generic github --from-literal=token="$GITHUB_TOKEN"
#   kubectl apply -f examples/github
#
# The operator makes a Tool of each of the server's. When the server changes one, `toolcrib review github` shows how.
apiVersion: toolcrib.dev/v1alpha1
kind: ToolRunner
metadata:
  name: github
spec:
  mcpServer:
    url: https://api.githubcopilot.com/mcp/
    headers:
      - name: Authorization
        value: "Bearer "
        secretKeyRef: {name: github, key: token}
  import:
    labels: {toolset: github}
