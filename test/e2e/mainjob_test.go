//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tiktoken-go/tokenizer"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// applyCatalogue adds GitHub's tools if DATA has them, or else the example's, and returns how many.
func (ns namespace) applyCatalogue() int {
	ns.Helper()
	if data := os.Getenv("DATA"); data != "" {
		ns.apply(ns.must(run("", "bin/toolcrib", "import", filepath.Join(data, "github-mcp", "tools.json"))))
		ns.check("GitHub's tools", equal(ns.countTools(), 117))
	} else {
		ns.kubectl("apply", "-f", "examples/coding/tools.yaml")
	}
	return ns.countTools()
}

func (ns namespace) countTools() int {
	ns.Helper()
	return len(strings.Fields(ns.kubectl("get", "tools", "-o", "name")))
}

func (ns namespace) awaitTools(count int) {
	ns.Helper()
	ns.eventually("the policy to grant every tool", func() error {
		return equal(ns.field("ttp/coding", ".status.tools"), strconv.Itoa(count))
	})
}

func TestMainJob(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	tools := ns.applyCatalogue() + 1
	ns.apply(shellToolset("limits: {timeout: 5s}")...)
	ns.awaitTools(tools)
	ns.apply(
		idlePod("small", optIn+`, annotations: {toolcrib.dev/model: "qwen3.5:2b"}`),
		idlePod("large", optIn+`, annotations: {toolcrib.dev/context-window: "200000"}`))
	ns.awaitReady("pod/small", "pod/large", "toolrunner/coding", "ttp/coding")
	small, large, runner := ns.pod("small"), ns.pod("large"), ns.spares()[0]

	edge := small.checkView("edge", 2048)
	if !slices.ContainsFunc(edge.Tools, func(tool snapshot.AdvertisedTool) bool { return tool.Name == "shell" }) {
		t.Errorf("the edge view lacks the Critical shell tool: %+v", edge.Tools)
	}
	ns.check("tools in the large view, and read_result", equal(len(large.checkView("large", 50_000).Tools), tools+1))

	ns.check("where a command runs", small.shell("hostname").is(call.OK, runner.name))
	ns.check("where another agent's runs", equal(large.shell("hostname").is(call.OK, runner.name) != nil, true))
	if leaked := small.sh("ls /var/run/toolcrib-gateway 2>/dev/null; true"); leaked != "" {
		t.Errorf("the agent's container can see the gateway's files: %s", leaked)
	}

	ns.check("a hanging command", small.shell("echo partial; sleep 600 & wait").is(call.Timeout, "partial"))
	if processes := runner.sh("ps -o stat,args"); strings.Contains(processes, "sleep 600") || strings.Contains(processes, "\nZ") {
		t.Errorf("the command left a process behind:\n%s", processes)
	}

	before := runner.peakMemoryKiB()
	for range 5 {
		ns.check("a flood", small.shell("yes").is(call.OutputLimit, "y\ny\n"))
	}
	if grown := runner.peakMemoryKiB() - before; grown > 10<<10 {
		t.Errorf("80 MiB of output raised the runner's peak memory by %d KiB", grown)
	}

	ns.kubectl("patch", "tool/shell", "--type=merge", "-p", `{"spec": {"description": "An edited description."}}`)
	for _, agent := range []pod{small, large} {
		ns.promptly("the edit to reach "+agent.name, func() error {
			_, err := agent.try(`grep -q "An edited description." /var/run/toolcrib/tools.json`)
			return err
		})
		ns.check("the revision after one edit", equal(agent.manifest().Revision, edge.Revision+1))
	}
}

// checkView holds a pod's files against its tier, its budget and a count of the test's own.
func (p pod) checkView(tier string, budget int) snapshot.Manifest {
	p.ns.Helper()
	manifest := p.manifest()
	p.ns.check(p.name+"'s tier", equal(manifest.Tier, tier))
	p.ns.check(p.name+"'s budget", equal(manifest.Budget, budget))
	text := p.sh(`cat "$TOOLCRIB_SNAPSHOT/tools.json"`)
	p.ns.check(p.name+"'s tools.json", equal(len(decode[[]json.RawMessage](p.ns, text)), len(manifest.Tools)))

	codec, err := tokenizer.Get(tokenizer.O200kBase)
	p.ns.must("", err)
	counted, err := codec.Count(text)
	p.ns.must("", err)
	if counted > manifest.Tokens || manifest.Tokens > budget {
		p.ns.Errorf("%s: want the file's %d tokens <= the manifest's %d <= the budget of %d", p.name, counted, manifest.Tokens, budget)
	}
	p.ns.Logf("%s: %d tools in %d of %d tokens, %d hidden", p.name, len(manifest.Tools), manifest.Tokens, budget, manifest.Hidden)
	return manifest
}

func (p pod) peakMemoryKiB() int {
	p.ns.Helper()
	return decode[int](p.ns, p.sh(`awk '/^VmHWM/ { print $2 }' /proc/1/status`))
}

// tryExampleTools calls each tool of examples/coding, once the guide has applied those and added one of its own.
func (ns namespace) tryExampleTools() {
	ns.eventually("the example agent's call", func() error {
		if logs, err := ns.try("logs", "agent"); !strings.Contains(logs, "Hello, agent!") {
			return fmt.Errorf("its log has %q (%w)", logs, err)
		}
		return nil
	})

	steps := []struct{ tool, arguments, prints string }{
		{"test", `{}`, "PASS"},
		{"make_directory", `{"path": "-odd/deep"}`, ""},
		{"write", `{"path": "notes.txt", "content": "one\ntwo\nthree\n"}`, "notes.txt"},
		{"copy", `{"from": "notes.txt", "to": "old.txt"}`, ""},
		{"read", `{"path": "notes.txt"}`, "three"},
		{"edit", `{"path": "notes.txt", "old": "two", "new": "2"}`, "notes.txt"},
		{"diff", `{"from": "old.txt", "to": "notes.txt"}`, "-two\n+2"},
		{"apply_patch", `{"patch": "--- a/notes.txt\n+++ b/notes.txt\n@@ -1,3 +1,3 @@\n one\n 2\n-three\n+3\n"}`, ""},
		{"tail", `{"path": "notes.txt", "lines": 2}`, "2\n3"},
		{"grep", `{"pattern": "t(wo|en)", "context": 1}`, "old.txt:2:two"},
		{"search", `{"pattern": "Hello"}`, "greet.sh"},
		{"move", `{"from": "old.txt", "to": "-odd/deep/old.txt"}`, ""},
		{"find_files", `{"name": "old.*"}`, "./-odd/deep/old.txt"},
		{"count_lines", `{"paths": ["notes.txt", "greet.sh"]}`, "total"},
		{"hexdump", `{"path": "notes.txt", "bytes": 3}`, "6f"},
		{"disk_usage", `{}`, "./-odd"},
		{"archive", `{"archive": "notes.tar.gz", "paths": ["notes.txt"]}`, ""},
		{"remove", `{"paths": ["notes.txt", "-odd"]}`, ""},
		{"extract", `{"archive": "notes.tar.gz"}`, "notes.txt"},
		{"ls", `{"path": "."}`, "notes.txt"},
		{"shell", `{"command": "test ! -e ./-odd && cat notes.txt"}`, "one\n2\n3"},
		{"start", `{"command": "tty", "tty": true}`, "/dev/pts/"},
		{"job", `{}`, "There are no jobs."},
	}
	ns.check("tools tried", equal(len(steps)+1, ns.countTools()))
	agent := ns.pod("agent")
	for _, step := range steps {
		ns.check(step.tool, agent.call(step.tool, step.arguments).is(call.OK, step.prints))
	}

	// The pod's 8K view hides most of them, and its two gateway tools reach the rest.
	ns.check("discovery", agent.call("discover_tools", `{"query": "unpack a tarball"}`).is(call.OK, "extract"))
	ns.check("a discovered tool", agent.call("call_tool", `{"name": "test", "arguments": {}}`).is(call.OK, "PASS"))

	large := decode[snapshot.Manifest](ns, ns.field("configmap/"+ns.field("ttp/coding", `.status.views[?(@.tier=="large")].configMap`), `.data.manifest\.json`))
	full := slices.DeleteFunc(large.Tools, func(tool snapshot.AdvertisedTool) bool {
		return tool.Level != catalog.Full || catalog.IsGatewayTool(tool.Name)
	})
	ns.check("tools at Full in the large tier", equal(len(full), 10))
}
