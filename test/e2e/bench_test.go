//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/remotecommand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers"
)

// burstGap keeps one edit from being taken for part of the last one's burst.
const burstGap = 3 * time.Second

// apiClient spares a measurement the time that kubectl takes to start.
func (ns namespace) apiClient() client.Client {
	ns.Helper()
	log.SetLogger(logr.Discard())
	scheme, err := controllers.NewScheme()
	ns.must("", err)
	api, err := client.New(config.GetConfigOrDie(), client.Options{Scheme: scheme})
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

// report gives the median and the 99th percentile, and returns the median.
func report(b *testing.B, name string, times []time.Duration) time.Duration {
	slices.Sort(times)
	median := times[len(times)/2]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median.Seconds()*1000, name+"-median-ms")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, name+"-p99-ms")
	return median
}

// reportPromised also fails a benchmark whose median breaks what the docs promise.
func reportPromised(b *testing.B, name string, times []time.Duration, promised time.Duration) {
	if report(b, name, times) >= promised {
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
	reportPromised(b, "edit", times, time.Second)
}

func BenchmarkDeletedToolIsRefused(b *testing.B) {
	ns := newNamespace(b)
	agent := ns.startAgents(shellToolset(""), "agent")[0]
	api, doomed := ns.apiClient(), &v1alpha1.Tool{}
	doomed.Name = "doomed"
	token := ns.token("coding", "agent")
	agent.prepareDirectCalls()

	var times []time.Duration
	for b.Loop() {
		ns.apply(resource("Tool", doomed.Name, `description: Succeed., readOnly: true, run: {runner: coding, command: ["true"]}`))
		ns.promptly("the grant", func() error { return equal(agent.runnerStatus(token, doomed.Name), "200") })
		time.Sleep(burstGap)
		times = append(times, agent.timeUntil(agent.directCall(token, doomed.Name)+" | grep -qx 404", func() error {
			return api.Delete(b.Context(), doomed)
		}))
	}
	reportPromised(b, "refusal", times, 2*time.Second)
}

// BenchmarkPlainMount is what BenchmarkEditReachesPod compares with. Each round takes over a minute.
func BenchmarkPlainMount(b *testing.B) {
	ns := newNamespace(b)
	ns.kubectl("create", "configmap", "plain", "--from-literal=text=")
	ns.apply(podManifest("plain", "", podSpec("sleep 3600", "volumeMounts: [{name: plain, mountPath: /plain}]")+
		", volumes: [{name: plain, configMap: {name: plain}}]"))
	ns.awaitReady("pod/plain")

	var times []time.Duration
	for b.Loop() {
		text := fmt.Sprintf("edit-%d", len(times))
		times = append(times, ns.pod("plain").timeUntil("grep -q "+text+" /plain/text", func() error {
			_, err := ns.try("patch", "configmap/plain", "-p", `{"data": {"text": "`+text+`"}}`)
			return err
		}))
	}
	report(b, "edit", times)
}

// timeStart times a pod from its creation until it is ready.
func (ns namespace) timeStart(manifest string) time.Duration {
	ns.Helper()
	var p corev1.Pod
	ns.must("", yaml.Unmarshal([]byte(manifest), &p))
	api := ns.apiClient()
	began := time.Now()
	ns.must("", api.Create(ns.Context(), &p))
	ns.must("", wait.PollUntilContextTimeout(ns.Context(), 25*time.Millisecond, patience, false, func(ctx context.Context) (bool, error) {
		err := api.Get(ctx, client.ObjectKeyFromObject(&p), &p)
		return len(p.Status.ContainerStatuses) > 0 && p.Status.ContainerStatuses[0].Ready, err
	}))
	return time.Since(began)
}

// timeCalls times that many calls in each session, with the sessions all at once.
func (p pod) timeCalls(tool string, calls int, sessions ...string) []time.Duration {
	p.ns.Helper()
	return decode[[]time.Duration](p.ns, p.sh(fmt.Sprintf(`/tmp/stopwatch -tool %s -calls %d "$@"`, tool, calls), sessions...))
}

// BenchmarkPodStart compares pods with and without the label.
func BenchmarkPodStart(b *testing.B) {
	ns := newNamespace(b)
	ns.applyCatalogue()
	ns.startAgents(shellToolset(""), "first")

	var plain, agents []time.Duration
	for b.Loop() {
		plain = append(plain, ns.timeStart(idlePod(fmt.Sprint("plain-", len(plain)), "")))
		agents = append(agents, ns.timeStart(idlePod(fmt.Sprint("agent-", len(agents)), optIn)))
	}
	report(b, "plain", plain)
	report(b, "agent", agents)
}

// BenchmarkCallAgainstExec runs /bin/true in the runner's pod: by a call from an agent pod, and by pods/exec.
func BenchmarkCallAgainstExec(b *testing.B) {
	ns := newNamespace(b)
	agent := ns.startAgents(append([]string{
		resource("Tool", "succeed", "description: Succeed., run: {runner: coding, command: [/bin/true]}"),
	}, shellToolset("")...), "agent")[0]
	agent.install("stopwatch")
	agent.timeCalls("succeed", 1, "chat")

	restConfig := config.GetConfigOrDie()
	url := corev1client.NewForConfigOrDie(restConfig).RESTClient().Post().
		Namespace(ns.name).Resource("pods").Name(agent.in("chat").runner().name).SubResource("exec").
		Param("container", "runner").Param("command", "/bin/true").Param("stdout", "true").URL()
	var calls, execs []time.Duration
	for b.Loop() {
		calls = append(calls, agent.timeCalls("succeed", 400, "chat")...)
		for range 10 {
			start := time.Now()
			executor, err := remotecommand.NewSPDYExecutor(restConfig, http.MethodPost, url)
			ns.must("", err)
			ns.must("", executor.StreamWithContext(b.Context(), remotecommand.StreamOptions{Stdout: io.Discard}))
			execs = append(execs, time.Since(start))
		}
	}
	b.ReportMetric(float64(report(b, "exec", execs))/float64(report(b, "call", calls)), "times-faster")
}
