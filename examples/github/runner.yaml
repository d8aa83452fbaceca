# GitHub's hosted MCP server. Only this runner holds the token: no agent pod can read it.
#
#   kubectl create secret generic github --from-literal=token="$GITHUB_TOKEN"
#   toolcrib import --runner github --label toolset=github \
#     --header "Authorization: Bearer $GITHUB_TOKEN" https://api.githubcopilot.com/mcp/ >examples/github/tools.yaml
#   kubectl apply -f examples/github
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
