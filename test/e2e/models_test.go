//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/gateway"
)

func TestARouterAndAWorkerShareAPod(t *testing.T) {
	t.Parallel()
	const worker = "anthropic/claude-sonnet-4-5"
	ns := newNamespace(t)
	clock := func(description string) string {
		return resource("Tool", "clock", "description: "+description+", run: {runner: coding, command: [date]}")
	}
	ns.apply(append(shellToolset("")[:2], clock("Print the time."), resource("ToolTierPolicy", "coding", `selector: {},
		models: [{name: "qwen3.5:2b", contextWindow: 8192}],
		tiers: [{name: small, minContextWindow: 0, full: [shell], others: Listed}, {name: large, minContextWindow: 128000, others: Full}]`))...)
	ns.apply(idlePod("agent", optIn+`, annotations: {toolcrib.dev/model: "qwen3.5:2b", toolcrib.dev/other-models: `+worker+`}`))
	ns.awaitReady("pod/agent")
	ns.awaitTools(2)
	agent := ns.pod("agent")
	ns.eventually("the runner", func() error { return agent.succeeds("clock", "{}", "") })

	for _, c := range []struct {
		model, file, format string
		large               bool
	}{
		{"qwen3.5:2b", "tools.json", `"parameters"`, false},
		{worker, "models/" + worker + "/tools.json", `"input_schema"`, true},
	} {
		query, mounted := "?model="+c.model, agent.sh("cat /var/run/toolcrib/"+c.file)
		post := func(route, body string) string {
			return agent.sh(`wget -qO- --post-data "$2" "$TOOLCRIB_URL$1"`, route+query, body)
		}
		ns.check(c.model+"'s format", contains(mounted, c.format, "clock"))
		ns.check(c.model+"'s file defines clock", equal(strings.Contains(mounted, "Print the time."), c.large))
		ns.check(c.model+"'s tools over HTTP", equal(agent.sh(`wget -qO- --header "$1" $TOOLCRIB_URL/v1/tools`, gateway.ModelHeader+": "+c.model), mounted))
		listed := post("/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`)
		ns.check(c.model+"'s MCP list defines clock", equal(strings.Contains(listed, "Print the time."), c.large))

		long := `{"name": "shell", "arguments": {"command": "seq 3000"}}`
		overMCP := post("/mcp", fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": %s}`, long))
		for _, result := range []string{post(gateway.CallPath, long), overMCP} {
			ns.check(c.model+"'s result", contains(result, `\n3000`))
			ns.check(c.model+"'s result is whole", equal(strings.Contains(result, `\n1500\n`), c.large))
		}
	}

	ns.apply(clock("Print the date."))
	ns.promptly("an edit to reach the worker", func() error {
		return contains(agent.sh(`wget -qO- "$TOOLCRIB_URL/v1/tools?model=$1"`, worker), "Print the date.")
	})
	explained := ns.must(run("", "bin/toolcrib", "explain", "-n", ns.name, "--pod", "agent", "--model", worker))
	ns.check("explain", contains(explained, "format anthropic"))
	called := ns.must(run("", "bin/toolcrib", "call", "shell", shellArguments("seq 3000"), "-n", ns.name, "--pod", "agent", "--model", worker))
	ns.check("call", contains(called, "\n1500\n"))
}
