//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// rival is a program that opens as many sandboxes of another system at once as its argument says, runs /bin/true
// in each, and prints their times in nanoseconds as a JSON array. It returns once it has two ready spares again.
var rival = os.Getenv("RIVAL")

// startTimed returns an agent with the stopwatch, and the tool succeed on a runner with that spec.
func (ns namespace) startTimed(runnerSpec string, more ...string) pod {
	ns.Helper()
	toolset := append(shellToolset(runnerSpec), resource("Tool", "succeed", "description: Succeed., run: {runner: coding, command: [/bin/true]}"))
	agent := ns.startAgents(append(toolset, more...), "agent")[0]
	agent.install("stopwatch")
	return agent
}

// settle ends every session, and waits until the node has only that many spares of the runner, all ready.
func (ns namespace) settle(spares int) {
	ns.Helper()
	ns.kubectl("delete", "toolsessions", "--all")
	ns.kubectl("wait", "--for=delete", "--timeout="+patience.String(), "pods", "-l", v1alpha1.SessionLabel)
	ns.eventually("the spares", func() error { return equal(len(ns.spares()), spares) })
	ns.awaitReady("pods", "--all")
	time.Sleep(time.Second)
}

// BenchmarkNewSessions gives the time until the last of the sessions has had its first result, with two spares.
func BenchmarkNewSessions(b *testing.B) {
	for _, count := range []int{1, 30} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			ns := newNamespace(b)
			agent := ns.startTimed("replicas: 2, resources: {requests: {cpu: 1m}}")
			agent.timeCalls("succeed", 1, "warm-up")
			var ours, theirs []time.Duration
			for b.Loop() {
				names := make([]string, count)
				for i := range names {
					names[i] = fmt.Sprintf("new-%d-%d", len(ours), i)
				}
				ns.settle(2)
				ours = append(ours, slices.Max(agent.timeCalls("succeed", 1, names...)))
				if rival != "" {
					ns.settle(2)
					theirs = append(theirs, slices.Max(decode[[]time.Duration](ns, ns.must(run("", rival, strconv.Itoa(count))))))
				}
			}
			report(b, "toolcrib", ours)
			if rival != "" {
				report(b, "rival", theirs)
			}
		})
	}
}

// BenchmarkLaterCalls compares a pod that a session has to itself with one that sessions share.
func BenchmarkLaterCalls(b *testing.B) {
	ns := newNamespace(b)
	agent := ns.startTimed("", resource("ToolRunner", "shared", `image: "busybox:stable", workspace: {scope: Shared}`),
		resource("Tool", "shared", "description: Succeed., run: {runner: shared, command: [/bin/true]}"))
	var own, shared []time.Duration
	for b.Loop() {
		own = append(own, agent.timeCalls("succeed", 400, "chat")...)
		shared = append(shared, agent.timeCalls("shared", 400, "chat")...)
	}
	report(b, "own", own)
	report(b, "shared", shared)
}

// BenchmarkColdSession compares a plain pod's start with the first call of a session that has no spare, and of one that is resumed.
func BenchmarkColdSession(b *testing.B) {
	ns := newNamespace(b)
	ns.provideVolumes(1)
	agent := ns.startTimed("replicas: 0",
		resource("ToolRunner", "stored", fmt.Sprintf(`image: "busybox:stable", replicas: 0, workspace: {storage: {size: 1Gi, storageClassName: %s}}`, ns.name)),
		resource("Tool", "stored", "description: Succeed., run: {runner: stored, command: [/bin/true]}"))
	agent.timeCalls("stored", 1, "kept")
	var plain, cold, resumed []time.Duration
	for b.Loop() {
		ns.kubectl("delete", "pods", "-l", v1alpha1.SessionLabel)
		plain = append(plain, ns.timeStart(idlePod(fmt.Sprint("plain-", len(plain)), "")))
		cold = append(cold, agent.timeCalls("succeed", 1, fmt.Sprint("cold-", len(cold)))...)
		resumed = append(resumed, agent.timeCalls("stored", 1, "kept")...)
	}
	report(b, "plain", plain)
	report(b, "cold", cold)
	report(b, "resumed", resumed)
}

// BenchmarkCopy moves 1 GiB into a session's workspace and out again, with toolcrib cp and with kubectl cp.
func BenchmarkCopy(b *testing.B) {
	ns := newNamespace(b)
	agent := ns.startAgents(append(shellToolset(""),
		resource("Tool", "read", "run: {runner: coding, builtin: Read}"), resource("Tool", "write", "run: {runner: coding, builtin: Write}")), "agent")[0]
	ns.awaitTools(3)
	agent.shell("true")
	local, inPod := filepath.Join(b.TempDir(), "large"), agent.runner().name+":/workspace/work/large"
	ns.must(run("", "truncate", "--size=1G", local))
	times := map[string][]time.Duration{}
	for b.Loop() {
		for _, c := range [][4]string{
			{"toolcrib-up", "bin/toolcrib", local, ":large"}, {"kubectl-up", "kubectl", local, inPod},
			{"toolcrib-down", "bin/toolcrib", ":large", local}, {"kubectl-down", "kubectl", inPod, local},
		} {
			start := time.Now()
			ns.must(run("", c[1], "cp", "-n", ns.name, c[2], c[3]))
			times[c[0]] = append(times[c[0]], time.Since(start))
		}
	}
	for name, all := range times {
		report(b, name, all)
	}
}
