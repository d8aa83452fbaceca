//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// burstGap keeps one edit from being taken for part of the last one's burst.
const burstGap = 3 * time.Second

// apiClient spares a measurement the time that kubectl takes to start.
func (ns namespace) apiClient() client.Client {
	ns.Helper()
	scheme := runtime.NewScheme()
	ns.must("", v1alpha1.AddToScheme(scheme))
	restConfig, err := config.GetConfig()
	ns.must("", err)
	api, err := client.New(restConfig, client.Options{Scheme: scheme})
	ns.must("", err)
	return client.NewNamespacedClient(api, ns.name)
}

// timeUntil times change, from its start until a condition that the pod checks every 10 ms holds.
func (p pod) timeUntil(condition string, change func() error) time.Duration {
	p.ns.Helper()
	script := fmt.Sprintf("echo watching; for _ in $(seq 12000); do if %s; then echo seen; exit; fi; usleep 10000; done", condition)
	watcher := exec.CommandContext(p.ns.Context(), "kubectl", "-n", p.ns.name, "exec", p.name, "--", "sh", "-c", script)
	out, err := watcher.StdoutPipe()
	p.ns.must("", err)
	p.ns.must("", watcher.Start())
	defer func() { _ = watcher.Wait() }()
	lines := bufio.NewScanner(out)
	lines.Scan()
	start := time.Now()
	p.ns.must("", change())
	if !lines.Scan() {
		p.ns.Fatalf("never saw: %s", condition)
	}
	return time.Since(start)
}

// reportMedian also fails a benchmark whose median breaks what the docs promise.
func reportMedian(b *testing.B, times []time.Duration, promised time.Duration) {
	slices.Sort(times)
	median := times[len(times)/2]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median.Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1000, "max-ms")
	if median >= promised {
		b.Errorf("the median of %v is not under %v", times, promised)
	}
}

func BenchmarkEditReachesPod(b *testing.B) {
	ns := newNamespace(b)
	tools := ns.applyCatalogue() + 1
	agent := ns.startAgents(shellToolset(""), "agent")[0]
	ns.awaitTools(tools)
	api, shell := ns.apiClient(), &v1alpha1.Tool{}
	shell.Name = "shell"

	var times []time.Duration
	for b.Loop() {
		time.Sleep(burstGap)
		text := fmt.Sprintf("Edit %d.", len(times))
		times = append(times, agent.timeUntil(fmt.Sprintf("grep -qF '%s' /var/run/toolcrib/tools.json", text), func() error {
			return api.Patch(b.Context(), shell, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"description": %q}}`, text)))
		}))
	}
	reportMedian(b, times, time.Second)
}

func BenchmarkDeletedToolIsRefused(b *testing.B) {
	ns := newNamespace(b)
	agent := ns.startAgents(shellToolset(""), "agent")[0]
	api, doomed := ns.apiClient(), &v1alpha1.Tool{}
	doomed.Name = "doomed"
	token := ns.token("default", "coding", "agent")

	var times []time.Duration
	for b.Loop() {
		ns.apply(resource("Tool", doomed.Name, `description: Succeed., readOnly: true, run: {runner: coding, command: ["true"]}`))
		ns.promptly("the grant", func() error { return equal(agent.runnerStatus(token, doomed.Name), "200") })
		time.Sleep(burstGap)
		times = append(times, agent.timeUntil(ns.runnerRequest(token, doomed.Name)+" | grep -qx 404", func() error {
			return api.Delete(b.Context(), doomed)
		}))
	}
	reportMedian(b, times, 2*time.Second)
}
