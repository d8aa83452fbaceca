//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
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
    command: [toolcrib, serve, -f, /tools/tools.yaml, --workspace, /tools, --listen, ":7420"],
    volumeMounts: [{name: tools, mountPath: /tools}, {name: tmp, mountPath: /tmp}],
    readinessProbe: {tcpSocket: {port: 7420}, periodSeconds: 1},
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]`, image, token)))
	ns.awaitReady("pod/upstream")
	return "http://" + ns.field("pod/upstream", ".status.podIP") + ":7420/mcp"
}

// The example is for GitHub's server. One in the cluster takes its place here.
func TestMCPServerExampleIsReadOnlyAndFollowsItsSecret(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	url := ns.startMCPServer("the-rotated-token")
	runner, err := os.ReadFile("examples/github/runner.yaml")
	ns.must("", err)
	ns.kubectl("create", "secret", "generic", "github", "--from-literal=token=the-revoked-token")
	ns.apply(strings.ReplaceAll(string(runner), "https://api.githubcopilot.com/mcp/", url),
		ns.must(run(`[{"name": "list", "description": "List files.", "annotations": {"readOnlyHint": true}}, {"name": "write", "description": "Write a file."}]`,
			"bin/toolcrib", "import", "--runner", "github", "--label", "toolset=github", "-")))
	ns.kubectl("apply", "-f", "examples/github/policy.yaml")
	ns.apply(podManifest("agent", "labels: {toolcrib.dev/policy: support}", "serviceAccountName: support-agent, "+podSpec("sleep 3600", "")))
	ns.awaitReady("pod/agent", "toolrunner/github")
	agent := ns.pod("agent")

	ns.check("a call with the revoked token", agent.call("list", "{}").is(call.Failed, "401"))
	ns.kubectl("patch", "secret/github", "-p", `{"stringData": {"token": "the-rotated-token"}}`)
	ns.pod(ns.kubectl("get", "pods", "-l", "toolcrib.dev/runner=github", "-o", "jsonpath={.items[0].metadata.name}")).refreshMounts()
	ns.eventually("the rotated token to be sent", func() error { return agent.call("list", "{}").is(call.OK, "tools.yaml") })

	if _, err := agent.tryCall("write", "{}"); err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("calling the writing tool gave %v, want 404", err)
	}
}
