//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
)

// The Makefile has put the last release's source there, and has loaded its image.
var releasedDir, releasedImage = os.Getenv("RELEASED_DIR"), os.Getenv("RELEASED_IMAGE")

// stored is everything of the namespace's that an upgrade must leave as it is.
func (ns namespace) stored() string {
	ns.Helper()
	revisions := ns.kubectl("get", "configmaps", "-l", "toolcrib.dev/history", "-o", "jsonpath={range .items[*]}{.metadata.name} {.metadata.uid} {.data} {.binaryData}{end}")
	if revisions == "" {
		ns.Fatal("found no revisions")
	}
	return revisions + ns.kubectl("get", "tools,tooltierpolicies,toolrunners", "-o",
		"jsonpath={range .items[*]}{.metadata.uid} {.spec} {.status.revision} {.status.digest}{end}")
}

// followReadme runs the released README's commands for a cluster, after those that install.
func (ns namespace) followReadme() {
	ns.Helper()
	readme, err := os.ReadFile(filepath.Join(releasedDir, "README.md"))
	ns.must("", err)
	commands := regexp.MustCompile("(?s)\nkubectl apply -f examples/coding.*?\n```").FindString(string(readme))
	script := `cd "$1"; namespace=$2; kubectl() { command kubectl -n "$namespace" "$@"; }` + strings.TrimSuffix(commands, "```")
	ns.check("the README's commands", contains(ns.must(run("", "bash", "-ec", script, "bash", releasedDir, ns.name)), `"text":"Hello, world!\n"`))
}

// It replaces the whole installation, so it does not run in parallel.
func TestUpgradeFromTheLastRelease(t *testing.T) {
	example, claimed := newNamespace(t), newNamespace(t)
	example.must("", removeToolcrib())
	example.must(run("", "helm", "install", "toolcrib", filepath.Join(releasedDir, "charts/toolcrib"), "--namespace", operatorNamespace,
		"--create-namespace", "--set", imageValues(releasedImage), "--wait"))
	example.eventually("that release's webhook", func() error {
		_, err := run(idlePod("probe", optIn), "kubectl", "create", "-n", example.name, "--dry-run=server", "-f", "-")
		if err == nil {
			return os.ErrNotExist
		}
		return contains(err.Error(), "has no ToolTierPolicy")
	})
	example.followReadme()
	agent := example.pod("agent")
	pinned := example.field("ttp/coding", ".status.revision")
	agent.editReaches("A second revision.")
	agent.editReaches("A third revision.")
	example.must(run("", filepath.Join(releasedDir, "bin/toolcrib"), "-n", example.name, "rollback", pinned))
	example.eventually("the pin", func() error { return equal(example.field("ttp/coding", ".status.revision"), pinned) })

	claimed.provideClaim("shared", "own")
	writer := claimed.startAgents(append(shellToolset("workspace: {claimName: shared}"),
		resource("ToolRunner", "own", `image: "busybox:stable", workspace: {claimName: own, scope: Pod}`),
		resource("Tool", "own", "run: {runner: own, builtin: Shell}")), "agent")[0]
	claimed.eventually("a file on each claim", func() error {
		claimed.check("writing", writer.shell("echo shared >note").is(call.OK, ""))
		return writer.succeeds("own", shellArguments("echo private >note"), "")
	})
	ownNote := "/workspace/pods/" + claimed.field("pod/agent", ".metadata.uid") + "/work/note"
	before := example.stored() + claimed.stored()
	pods := example.podIdentities() + claimed.podIdentities()

	page := example.open("docs/guides/upgrade.md", "image.repository=toolcrib,image.tag=next", strconv.Quote(chartValues(image)))
	page.through("helm upgrade")
	example.must("", checkWebhookAnswers())
	const restartNeeded = `.status.conditions[?(@.type=="RestartNeeded")].message`
	for _, ns := range []namespace{example, claimed} {
		ns.eventually("the status to name the pods", func() error {
			return contains(ns.field("toolrunner/coding", restartNeeded), "rollout restart", ns.spares()[0].name, "pods agent")
		})
	}
	example.check("what was stored is unchanged", equal(example.stored()+claimed.stored() == before, true))
	example.check("the pods", equal(example.podIdentities()+claimed.podIdentities(), pods))
	example.check("an old gateway's call to an old runner", agent.shell("sh greet.sh again").is(call.OK, "Hello, again!"))
	claimed.check("its own directory", writer.call("own", shellArguments("cat note")).is(call.OK, "private"))
	claimed.apply(resource("Tool", "added", "description: Greet., run: {runner: coding, command: [echo, hello]}"), idlePod("newer", optIn))
	claimed.promptly("a new tool to work in the old pods", func() error { return writer.succeeds("added", "{}", "hello") })
	claimed.awaitReady("pod/newer")
	claimed.check("a new gateway's call to an old runner", claimed.pod("newer").refusal(`"mayHaveRun":false`, "restart its Deployment"))
	claimed.kubectl("patch", "ttp/coding", "--type=merge", "-p", `{"spec": {"rules": [{"name": "any", "action": "Allow"}]}}`)
	claimed.promptly("an old runner to refuse a policy that has rules", func() error { return writer.refusal("grants no tool") })

	claimed.kubectl("rollout", "restart", "deployment", "-l", "toolcrib.dev/owner")
	page.through("kubectl rollout restart")
	for _, ns := range []namespace{example, claimed} {
		ns.eventually("the runners to be new", func() error {
			left := ns.kubectl("get", "toolrunners", "-o", "jsonpath={.items[*]"+restartNeeded+"}")
			return equal(strings.Contains(left, "rollout restart"), false)
		})
		ns.eventually("an old gateway to be told the step", func() error { return ns.pod("agent").refusal("restart the agent's pod") })
	}
	claimed.kubectl("delete", "pod/agent")
	page.finish()
	example.followReadme()
	example.check("the pin", equal(example.field("ttp/coding", ".status.revision"), pinned))
	example.check("the history", contains(example.must(run("", "bin/toolcrib", "-n", example.name, "diff", pinned, example.field("ttp/coding", ".status.latestRevision"))), "A third revision."))
	claimed.check("the shared claim's file", claimed.pod("newer").shell("cat note").is(call.OK, "shared"))
	claimed.eventually("the other claim's file", func() error {
		note, _ := claimed.pods("toolcrib.dev/runner=own")[0].try(`cat "$1"`, ownNote)
		return equal(note, "private")
	})
	example.eventually("the status to be clear", func() error { return equal(example.field("toolrunner/coding", restartNeeded), "") })
}
