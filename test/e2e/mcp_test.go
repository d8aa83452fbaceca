//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// startMCPServer serves a read-only and a writing tool over HTTP, to whoever has the token, and returns its URL.
func (ns namespace) startMCPServer(token string) string {
	ns.Helper()
	ns.kubectl("create", "configmap", "upstream", "--from-literal=tools.yaml="+
		resource("Tool", "list", "readOnly: true, run: {runner: local, builtin: List}")+"\n---\n"+
		resource("Tool", "write", "run: {runner: local, builtin: Write}"))
	ns.apply(podManifest("upstream", "", fmt.Sprintf(`securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
  volumes: [{name: tools, configMap: {name: upstream}}, {name: tmp, emptyDir: {}}],
  containers: [{name: server, image: %q, env: [{name: TOOLCRIB_TOKEN, value: %s}],
    command: [toolcrib, serve, -f, /tools/tools.yaml, --workspace, /tools, --listen, ":7420", --context-window, "200000"],
    volumeMounts: [{name: tools, mountPath: /tools}, {name: tmp, mountPath: /tmp}],
    readinessProbe: {tcpSocket: {port: 7420}, periodSeconds: 1},
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]`, image, token)))
	ns.awaitReady("pod/upstream")
	return "http://" + ns.field("pod/upstream", ".status.podIP") + ":7420/mcp"
}

// The guide connects to GitHub's server. One in the cluster takes its place here.
func TestTheMCPServerGuide(t *testing.T) {
	if serversImage == "" {
		t.Skip("set SERVERS_IMAGE")
	}
	t.Parallel()
	ns := newPlainNamespace(t)
	page := ns.open("docs/guides/mcp-server.md", "node:22", serversImage, `npx, -y, "@modelcontextprotocol/server-filesystem"`, "mcp-server-filesystem",
		"https://api.githubcopilot.com/mcp/", ns.startMCPServer("the-rotated-token"), "$GITHUB_TOKEN", "the-revoked-token")
	page.through("examples/github/runner.yaml")
	ns.whyNotReady("toolrunner/github", "401")

	ns.kubectl("patch", "secret/github", "-p", `{"stringData": {"token": "the-rotated-token"}}`)
	ns.pod(ns.kubectl("get", "pods", "-l", "toolcrib.dev/runner=github", "-o", "jsonpath={.items[0].metadata.name}")).refreshMounts()
	page.through("toolcrib explain")
	ns.apply(podManifest("support", "labels: {toolcrib.dev/policy: support}", "serviceAccountName: support-agent, "+podSpec("sleep 3600", "")))
	ns.awaitReady("pod/support", "tool/github.write")
	agent := ns.pod("support")
	ns.eventually("the rotated token to be sent", func() error { return agent.succeeds("list", "{}", "tools.yaml") })

	if _, err := agent.tryCall("write", "{}"); err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("calling the writing tool gave %v, want 404", err)
	}
	page.finish()
}
