//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
)

// nodeImage has busybox's programs, Git, Node.js and npm's mcp-server-memory on its PATH.
var nodeImage = os.Getenv("NODE_IMAGE")

const lossNotice = "files from earlier calls are gone"

// backEnd is an agent that is a Deployment, with conversations whose calls go to any replica.
type backEnd struct {
	ns       namespace
	replicas []pod
}

func (b *backEnd) awaitReplicas() {
	b.ns.Helper()
	b.ns.kubectl("rollout", "status", "deployment/chat", "--timeout="+patience.String())
	b.replicas = b.ns.pods("app=chat")
}

func secretOf(conversation int) string { return fmt.Sprintf("secret-%02d", conversation) }

func (b *backEnd) conversation(n, turn int) pod {
	return b.replicas[(n+turn)%len(b.replicas)].in(fmt.Sprint("chat-", n))
}

// each runs a step in the conversations from first up to end, all at once.
func (b *backEnd) each(what string, first, end int, step func(n int) error) {
	b.ns.Helper()
	var steps sync.WaitGroup
	for n := first; n < end; n++ {
		steps.Go(func() { b.ns.check(fmt.Sprintf("%s, in conversation %d", what, n), step(n)) })
	}
	steps.Wait()
}

// leaveSecret puts the conversation's secret wherever another might find it.
func (b *backEnd) leaveSecret(n int) error {
	return errors.Join(
		b.conversation(n, 0).succeeds("shell", shellArguments(fmt.Sprintf(`echo %s | tee note /tmp/note /dev/shm/note "$HOME/note"`, secretOf(n))), ""),
		b.conversation(n, 1).succeeds("create_entities", fmt.Sprintf(`{"entities": [{"name": %q, "entityType": "note", "observations": []}]}`, secretOf(n)), ""))
}

// findSecrets must find the conversation's own in each place, and nothing else, not even a notice.
func (b *backEnd) findSecrets(n int) error {
	const look = `httpd -f -p 8000 & sleep 1; wget -qO- http://127.0.0.1:8000/note; cat note /tmp/note /dev/shm/note "$HOME/note"; kill $!; wait 2>/dev/null`
	files, err := b.conversation(n, 1).tryCall("shell", shellArguments(look))
	if err != nil {
		return err
	}
	graph, err := b.conversation(n, 0).tryCall("read_graph", "{}")
	return errors.Join(err, equal(files.Text, strings.Repeat(secretOf(n)+"\n", 5)), graph.is(call.OK, secretOf(n)),
		equal(strings.Count(graph.Text, "secret-"), strings.Count(graph.Text, secretOf(n))))
}

// It restarts the operator, so it does not run in parallel.
func TestTwentyConversationsAreKeptApartAndKeepTheirFiles(t *testing.T) {
	if nodeImage == "" {
		t.Skip("set NODE_IMAGE")
	}
	const conversations, hogs = 20, 3
	ns := newNamespace(t)
	ns.apply(resource("ToolRunner", "coding", fmt.Sprintf(`image: %q, replicas: 2, workspace: {sizeLimit: 32Mi},
  resources: {requests: {cpu: 10m}, limits: {memory: 256Mi}},
  mcpServer: {command: [mcp-server-memory]}, env: [{name: MEMORY_FILE_PATH, value: /tmp/memory.jsonl}]`, nodeImage)),
		resource("Tool", "shell", "run: {runner: coding, builtin: Shell}"), resource("ToolTierPolicy", "coding", "selector: {}"),
		ns.must(run(`[{"name": "read_graph", "description": "Recall."}, {"name": "create_entities", "description": "Remember.",
			"inputSchema": {"type": "object", "properties": {"entities": {"type": "array"}}}}]`, "bin/toolcrib", "import", "--runner", "coding", "-")))
	ns.awaitTools(3)
	ns.apply(workload("apps/v1", "Deployment", "chat", "replicas: 2, selector: {matchLabels: {app: chat}}",
		"labels: {toolcrib.dev/policy: coding, app: chat}", podSpec("sleep 3600", "")))
	agent := &backEnd{ns: ns}
	agent.awaitReplicas()

	agent.each("writing", 0, conversations, agent.leaveSecret)
	agent.each("reading", 0, conversations, agent.findSecrets)
	ns.check("the sessions' pods", equal(len(ns.pods(v1alpha1.SessionLabel)), conversations))

	page := fmt.Sprintf(`{"id": %q, "offset": 54321}`, agent.conversation(hogs, 0).shell("seq 100000").Result)
	ns.check("a kept result, from the other replica", agent.conversation(hogs, 1).succeeds("read_result", page, "54321\n54322\n"))
	ns.check("another conversation's result", agent.conversation(0, 0).call("read_result", page).is(call.InvalidArguments, "no result with that id"))

	diskHog := agent.conversation(0, 0)
	ns.check("filling a disk", diskHog.shell("head -c 100000000 /dev/zero >large").is(call.OK, ""))
	ns.check("filling memory", equal(agent.conversation(1, 0).shell("tail /dev/zero").IsError, true))
	agent.conversation(2, 0).shell(`chmod -R 000 . /tmp /dev/shm "$HOME"`)

	ns.kubectl("rollout", "restart", "deployment/chat")
	ns.kubectl("patch", "toolrunner/coding", "--type=merge", "-p", `{"spec": {"image": "busybox:stable", "limits": {"timeout": "77s"}}}`)
	operator := namespace{t, operatorNamespace}
	operator.kubectl("rollout", "restart", "deployments")
	operator.kubectl("rollout", "status", "deployments", "--timeout="+patience.String())
	agent.awaitReplicas()
	diskHog = agent.conversation(0, 0)
	ns.eventually("the pod with the full disk to be stopped", func() error { return equal(diskHog.toolSession().Status.Phase, v1alpha1.SessionEnded) })
	agent.each("reading after the hogs and the restarts", hogs, conversations, agent.findSecrets)
	ns.check("the notice of the full disk", diskHog.shell("true").is(call.OK, "exceeds the limit"))
	ns.check("the files of the one that filled its memory", agent.conversation(1, 1).shell("cat note").is(call.OK, secretOf(1)))

	ns.kubectl("delete", "pod/"+agent.conversation(hogs, 0).runner().name)
	told := 0
	for turn := range 4 {
		told += strings.Count(agent.conversation(hogs, turn).shell("true").Text, lossNotice)
	}
	ns.check("notices of a deleted pod", equal(told, 1))

	ns.kubectl("delete", "toolrunner/coding")
	ns.eventually("the runner's sessions and pods to go", func() error {
		return equal(ns.kubectl("get", "toolsessions,pods", "-l", v1alpha1.RunnerLabel, "-o", "name"), "")
	})
}

func TestASessionThatCannotHaveAPodIsToldWhy(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	agent := ns.startAgents(shellToolset("workspace: {maxSessions: 1}"), "agent")[0]
	first := agent.in("first")
	ns.check("the first session", first.shell("touch note").is(call.OK, ""))
	ns.check("one too many", agent.in("second").shell("true").is(call.Busy, "maxSessions"))
	ns.check("a bad name", agent.in("..%2Fetc").refusal(" 400 ", "cannot name a session"))

	ns.check("ending the first", contains(first.request("DELETE", "/v1/session", ""), " 204 "))
	ns.check("the ended session's name, used again", first.shell("ls note").is(call.Failed, lossNotice))

	ns.kubectl("patch", "toolrunner/coding", "--type=merge", "-p", `{"spec": {"replicas": 0, "workspace": {"maxSessions": 9}, "resources": {"requests": {"cpu": "900"}}}}`)
	ns.eventually("the spares to go", func() error { return equal(len(ns.spares()), 0) })
	ns.check("a full node", agent.in("large").refusal(`"code":"unavailable"`, "Insufficient cpu"))

	ns.kubectl("create", "quota", "few", "--hard=pods=1")
	ns.kubectl("wait", "quota/few", "--for=jsonpath={.status.hard.pods}=1")
	ns.check("a quota", agent.in("over").refusal(`"code":"unavailable"`, "exceeded quota: few"))
}
