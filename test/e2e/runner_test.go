//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
)

func TestRunnerNeedsNoShellInItsImage(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	agent := ns.startAgents([]string{
		resource("ToolRunner", "coding", fmt.Sprintf("image: %q", image)),
		resource("Tool", "version", "description: Print the version., run: {runner: coding, command: [toolcrib, version]}"),
		resource("ToolTierPolicy", "coding", "selector: {}"),
	}, "agent")[0]
	ns.check("a program of the image", agent.call("version", "{}").is(call.OK, "toolcrib "))
}

func TestRunnerPodIsLockedDown(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	agent := ns.startAgents(shellToolset("env: [{name: DECLARED, value: passed}], limits: {memory: 64Mi, processes: 40}"), "agent")[0]

	ns.check("the user, in an image made for root", agent.shell("id -u").is(call.OK, "65532"))
	ns.check("its name", agent.shell("whoami && id -gn").is(call.OK, ""))
	ns.check("HOME", agent.shell(`touch "$HOME/file"`).is(call.OK, ""))
	ns.check("a service-account token", agent.shell("ls /var/run/secrets/kubernetes.io").is(call.Failed, ""))
	environment := agent.shell("env")
	ns.check("a declared variable", environment.is(call.OK, "DECLARED=passed"))
	if strings.Contains(environment.Text, "KUBERNETES_") {
		t.Errorf("a command sees undeclared variables:\n%s", environment.Text)
	}
	ns.check("link-local addresses in the NetworkPolicy", equal(true, strings.Contains(
		ns.field("networkpolicy/"+v1alpha1.RunnerWorkloadName("coding"), ".spec.egress[*].to[*].ipBlock.except"), "169.254.0.0/16")))

	ns.check("too much memory", agent.shell(`held=$(yes | head -c 15000000); a=$held$held$held$held$held$held; sleep 30`).is(call.MemoryLimit, ""))
	ns.check("too many processes", agent.shell("for i in $(seq 100); do sleep 30 & done; wait").is(call.ProcessLimit, ""))
	ns.check("escapes", agent.shell("setsid sleep 601 & nohup sleep 602 & (sleep 603 &); echo left").is(call.OK, "left"))
	agent.shell("sleep 604 & kill -KILL $PPID")
	runner := agent.runner()
	if processes := runner.sh("ps -o stat,args"); strings.Contains(processes, "sleep") || strings.Contains(processes, "\nZ") {
		t.Errorf("processes were left behind:\n%s", processes)
	}
	ns.check("the runner's restarts", equal(ns.field("pod/"+runner.name, ".status.containerStatuses[0].restartCount"), "0"))
}

func TestStoppingRunnerFinishesItsCalls(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	agent := ns.startAgents(shellToolset(""), "agent")[0]
	runner := ns.spares()[0]

	finished := make(chan error, 1)
	go func() { finished <- agent.succeeds("shell", shellArguments("sleep 15; echo finished"), "finished") }()
	ns.eventually("the command to start", func() error {
		_, err := runner.try(`ps -o args | grep -q '^sleep 15'`)
		return err
	})
	ns.kubectl("delete", "pod/"+runner.name, "--wait=false")
	ns.check("the call in flight", <-finished)

	next := agent.shell("hostname")
	ns.check("the next call", next.is(call.OK, agent.runner().name))
	ns.check("the notice to the model", next.is(call.OK, "its pod was deleted"))
}

func TestSharedRunnerScalesAndRestarts(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	agent := ns.startAgents(shellToolset("workspace: {scope: Shared}"), "agent")[0]
	deployment := "deployment/" + v1alpha1.RunnerWorkloadName("coding")
	home := strings.TrimSpace(agent.shell("hostname").Text)

	ns.kubectl("scale", "toolrunner/coding", "--replicas=3")
	ns.eventually("three replicas", func() error { return equal(ns.field("toolrunner/coding", ".status.readyReplicas"), "3") })
	for range 8 {
		ns.check("the replica that the caller sticks to", agent.shell("hostname").is(call.OK, home))
	}

	ns.kubectl("scale", "toolrunner/coding", "--replicas=1")
	ns.eventually("one replica", func() error { return equal(len(ns.spares()), 1) })
	before := ns.spares()[0].name
	ns.kubectl("rollout", "restart", deployment)
	ns.kubectl("rollout", "status", deployment, "--timeout="+patience.String())
	after := ns.spares()[0].name
	if after == before {
		t.Fatal("the restart was undone")
	}
	ns.eventually("calls to reach the new pod", func() error { return agent.succeeds("shell", shellArguments("hostname"), after) })
}
