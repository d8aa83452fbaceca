package policy_test

import (
	"bufio"
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/internal/importer"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// The benchmarks here run the operator's own program: see `make bench-scale`.

// scale is a fixture whose operator is a process, seen through its metrics.
type scale struct {
	*fixture
	b       *testing.B
	metrics string
	real    []v1alpha1.Tool
	edits   int
}

func newScale(b *testing.B) *scale {
	if os.Getenv("OPERATOR") == "" || os.Getenv("DATA") == "" {
		b.Skip("needs OPERATOR and DATA: run `make bench-scale DATA=DIR`")
	}
	s := &scale{fixture: prepare(b, "edited"), b: b}
	data, err := os.ReadFile(filepath.Join(os.Getenv("DATA"), "mcp-large", "tools.json"))
	s.Must(err)
	definitions, err := importer.Read(data)
	s.Must(err)
	s.real = importer.Convert(definitions, importer.Options{Runner: "box", Labels: selected}).Tools
	s.Edit(s.runner, func() { s.runner.Spec.MCPServer = &v1alpha1.MCPServer{Command: []string{"server"}} })
	s.Edit(s.policy, func() {
		s.policy.Spec.Models = []v1alpha1.Model{{Name: "qwen3.5:2b", ContextWindow: 8192}, {Name: "claude-haiku-4-5"}}
	})
	return s
}

// run starts the operator on some namespaces.
func (s *scale) run(namespaces ...string) {
	s.metrics = fmt.Sprint("127.0.0.1:", s.FreePort())
	operator := exec.Command(os.Getenv("OPERATOR"), "--image", "toolcrib", "--webhook-listen", "", "--log-level", "error",
		"--metrics-listen", s.metrics, "--watch-namespaces", strings.Join(namespaces, ","))
	operator.Env, operator.Stderr = []string{"KUBECONFIG=" + s.kubeconfig(s.OperatorConfig()), "GOGC=40"}, os.Stderr // As in the chart.
	s.Must(operator.Start())
	s.b.Cleanup(func() {
		_ = operator.Process.Signal(syscall.SIGTERM)
		_ = operator.Wait()
	})
	s.waitRevision(1)
}

// metric sums the series whose lines hold every one of texts.
func (s *scale) metric(name string, texts ...string) (sum float64) {
	reply, err := http.Get("http://" + s.metrics + "/metrics")
	s.Must(err)
	defer reply.Body.Close()
	for lines := bufio.NewScanner(reply.Body); lines.Scan(); {
		line := lines.Text()
		if strings.HasPrefix(line, name) && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }) {
			value, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
			s.Must(err)
			sum += value
		}
	}
	return sum
}

func (s *scale) writes() float64 {
	return s.metric("rest_client_requests_total") - s.metric("rest_client_requests_total", `method="GET"`)
}

func (s *scale) memory() float64 { return s.metric("process_resident_memory_bytes") / (1 << 20) }

// settle waits until the operator has had no work for longer than a burst's quiet period.
func (s *scale) settle() {
	// The runner controller is left out: it checks each runner twice a minute, so with fifty it is never idle.
	work := func(name string) (sum float64) {
		for _, controller := range []string{"policy", "grants", "tool", "touch-agent"} {
			sum += s.metric(name, fmt.Sprintf("controller=%q", controller))
		}
		return sum
	}
	for before := -1.0; ; time.Sleep(4 * time.Second) {
		done := work("controller_runtime_reconcile_total")
		if done == before && work("controller_runtime_active_workers") == 0 {
			return
		}
		before = done
	}
}

func (s *scale) createAll(count int, object func(i int) client.Object) {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range count {
		group.Go(func() error {
			o := object(i)
			if o.GetNamespace() == "" {
				o.SetNamespace(s.Namespace)
			}
			return s.Client.Create(s.b.Context(), o)
		})
	}
	s.Must(group.Wait())
}

// apply gives tools to the kubectl that comes with the API server.
func (s *scale) apply(tools []v1alpha1.Tool) {
	documents, err := importer.Encode(tools)
	s.Must(err)
	kubectl := exec.Command(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"), "apply", "-f", "-",
		"--kubeconfig", s.kubeconfig(s.Config), "--cache-dir", s.b.TempDir())
	kubectl.Stdin, kubectl.Stderr = bytes.NewReader(documents), os.Stderr
	s.Must(kubectl.Run())
}

// realTool repeats the real ones under other names once they run out.
func (s *scale) realTool(i int) client.Object {
	tool := s.real[i%len(s.real)].DeepCopy()
	if i >= len(s.real) {
		tool.Name, tool.Spec.Name = fmt.Sprint("copy-", i), ""
	}
	return tool
}

// timeUntil returns the seconds from the start of action until a ConfigMap changes.
func (s *scale) timeUntil(name string, action func()) float64 {
	changes, err := s.Client.Watch(s.b.Context(), &corev1.ConfigMapList{}, client.InNamespace(s.Namespace),
		client.MatchingFields{"metadata.name": name}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	s.Must(err)
	defer changes.Stop()
	await := func(kind watch.EventType) {
		if change := <-changes.ResultChan(); change.Type != kind {
			s.b.Fatalf("watching %s: %+v", name, change)
		}
	}
	await(watch.Added)
	start := time.Now()
	action()
	await(watch.Modified)
	return time.Since(start).Seconds()
}

// edit returns the seconds until the last of the policy's views has the edit.
func (s *scale) edit() float64 {
	s.Must(s.Get(s.policy))
	s.edits++
	views := s.policy.Status.Views
	return s.timeUntil(views[len(views)-1].ConfigMap, func() { s.describe("edited", fmt.Sprint("Edit ", s.edits)) })
}

// measureEdits reports the median time of five edits, and the writes of each.
func (s *scale) measureEdits(prefix string) {
	s.settle()
	before, busy := s.writes(), s.metric("process_cpu_seconds_total")
	var seconds []float64
	for range 5 {
		seconds = append(seconds, s.edit())
		time.Sleep(time.Second)
	}
	s.settle()
	slices.Sort(seconds)
	s.report(seconds[2], prefix+"s/edit")
	s.report((s.metric("process_cpu_seconds_total")-busy)/5, prefix+"cpu-s/edit")
	s.report((s.writes()-before)/5, prefix+"writes/edit")
	s.report(s.memory(), prefix+"MiB")
}

// report logs a figure too, as a run is long.
func (s *scale) report(value float64, unit string) {
	s.b.ReportMetric(value, unit)
	s.b.ReportMetric(0, "ns/op")
	fmt.Fprintf(os.Stderr, "%s: %.3g %s\n", s.b.Name(), value, unit)
}

func BenchmarkScaleTools(b *testing.B) {
	s := newScale(b)
	s.run(s.Namespace)
	s.measureEdits("1-tool-")

	before := s.history().Latest().Number
	s.apply(s.real[:1000])
	s.settle()
	s.report(float64(s.history().Latest().Number-before), "revisions/1000-tools")

	created := 1000
	for _, count := range []int{len(s.real), 10_000} {
		s.createAll(count-created, func(i int) client.Object { return s.realTool(created + i) })
		created = count
		s.measureEdits(fmt.Sprint(count, "-tools-"))
		s.WaitReady(s.policy, metav1.ConditionTrue)
		s.Must(want("the number of tools", int(s.policy.Status.Tools), count+1))
	}
	s.report(s.timeUntil(v1alpha1.SlotConfigMapName("box", snapshot.GrantsSlot), func() { s.delete(s.tool("edited")) }), "s/revocation")
}

func BenchmarkScalePolicies(b *testing.B) {
	s := newScale(b)
	namespaces := []string{s.Namespace}
	for range 49 {
		namespace := testenv.New(b).Namespace
		runner := s.runner.DeepCopy()
		runner.ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: runner.Name}
		s.Must(s.Client.Create(b.Context(), runner))
		namespaces = append(namespaces, namespace)
	}
	// Each policy has 25 tools of its own.
	s.createAll(200*25, func(i int) client.Object {
		tool := s.realTool(i)
		tool.SetNamespace(namespaces[i/100])
		if team := i / 25 % 4; team > 0 {
			tool.GetLabels()["team"] = fmt.Sprint("team-", team)
		}
		return tool
	})
	s.createAll(199, func(i int) client.Object {
		team := (i + 1) % 4
		policy := &v1alpha1.ToolTierPolicy{Spec: *s.policy.Spec.DeepCopy()}
		policy.Namespace, policy.Name = namespaces[(i+1)/4], fmt.Sprint("team-", team)
		if team > 0 {
			policy.Spec.Selector.MatchLabels["team"] = policy.Name
		}
		return policy
	})
	start := time.Now()
	s.run(namespaces...)
	for s.metric("toolcrib_operator_policy_ready") < 200 {
		time.Sleep(250 * time.Millisecond)
	}
	s.report(time.Since(start).Seconds(), "s/200-policies")
	s.measureEdits("")
}

func BenchmarkScalePods(b *testing.B) {
	s := newScale(b)
	s.createAll(100, s.realTool)
	s.run(s.Namespace)
	s.settle()
	s.report(s.memory(), "MiB-alone")

	unrelated := map[string]string{"app": "unrelated"}
	s.createAll(10_000, func(i int) client.Object {
		meta := metav1.ObjectMeta{Name: fmt.Sprint("unrelated-", i), Labels: maps.Clone(unrelated)}
		return &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"text": noise(4096)}}
	})
	s.createAll(10_000, func(i int) client.Object { return newPod(fmt.Sprint("unrelated-", i), maps.Clone(unrelated), nil) })
	s.settle()
	s.report(s.memory(), "MiB-with-unrelated")

	s.createAll(1000, func(i int) client.Object {
		pod, _ := newAgent(fmt.Sprint("agent-", i), 0)
		return pod
	})
	s.settle()
	touches := func() float64 { return s.metric("toolcrib_operator_pod_touches_total") }
	before, start := touches(), time.Now()
	s.report(s.edit(), "s/edit")
	for touches() < before+1000 {
		time.Sleep(100 * time.Millisecond)
	}
	s.report(time.Since(start).Seconds(), "s/1000-touches")
	time.Sleep(10 * time.Second)
	s.settle()
	s.report((touches()-before)/1000, "touches/pod")
	s.report(s.memory(), "MiB")
}
