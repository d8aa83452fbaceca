package source_test

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/controllers/internal/signer"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/controllers/policy"
	runners "github.com/toolcrib/toolcrib/controllers/runner"
	"github.com/toolcrib/toolcrib/controllers/source"
	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/internal/cli"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/runner"
	"github.com/toolcrib/toolcrib/internal/runner/results"
	"github.com/toolcrib/toolcrib/internal/runner/runnertest"
	"github.com/toolcrib/toolcrib/internal/runner/server"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// beTheCommandLine makes the test binary act as toolcrib.
const beTheCommandLine = "TOOLCRIB_TEST_AS_CLI"

func TestMain(m *testing.M) {
	results.RunIfRequested()
	if os.Getenv(beTheCommandLine) != "" {
		os.Exit(cli.Main())
	}
	// These tests wait far more than they compute.
	_ = flag.Set("test.parallel", "8")
	testenv.Main(m)
}

// fixture is the runner "tracker", in front of a real MCP server. The test plays the
// Deployment's controller and the kubelet, and the runner's program runs on loopback.
type fixture struct {
	*testenv.Env
	t      testing.TB
	key    ed25519.PrivateKey
	runner *v1alpha1.ToolRunner
	// stop ends the operator.
	stop func()
	// upstream is what answers at the server's URL, and listings counts its lists.
	upstream atomic.Pointer[http.Handler]
	listings atomic.Int32
}

func newFixture(t testing.TB, spec *v1alpha1.Import) *fixture {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	f := &fixture{Env: testenv.New(t), t: t, key: sessiontest.NewKey()}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*f.upstream.Load()).ServeHTTP(w, r) }))
	t.Cleanup(upstream.Close)
	f.serve("")
	if spec != nil {
		spec.Interval = &metav1.Duration{Duration: time.Second}
	}
	f.runner = &v1alpha1.ToolRunner{ObjectMeta: metav1.ObjectMeta{Name: "tracker"}, Spec: v1alpha1.ToolRunnerSpec{
		MCPServer: &v1alpha1.MCPServer{URL: upstream.URL, Headers: []v1alpha1.Header{{Name: "Authorization", Value: "Bearer hunter2-token"}}}, Import: spec,
	}}
	return f
}

// tool is read-only if its description says that it reads.
func tool(name, description string) *mcp.Tool {
	return &mcp.Tool{
		Name: name, Description: description, InputSchema: json.RawMessage(`{"type":"object"}`),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: strings.HasPrefix(description, "Read")},
	}
}

// serve replaces the MCP server.
func (f *fixture) serve(instructions string, tools ...*mcp.Tool) {
	s := mcp.NewServer(&mcp.Implementation{Name: "tracker"}, &mcp.ServerOptions{Instructions: instructions})
	for _, tool := range tools {
		s.AddTool(tool, nil)
	}
	s.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "tools/list" {
				f.listings.Add(1)
			}
			return next(ctx, method, request)
		}
	})
	f.answer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &mcp.StreamableHTTPOptions{Stateless: true}).ServeHTTP)
}

func (f *fixture) answer(handler http.HandlerFunc) { f.upstream.Store(new(http.Handler(handler))) }

// awaitListings returns once the operator has acted on a listing that was made after this call.
func (f *fixture) awaitListings() {
	f.t.Helper()
	want := f.listings.Load() + 3
	f.Eventually(func() error { return equal("enough listings", f.listings.Load() >= want, true) })
}

// deploy creates the runner, and starts the operator and the runner's pod.
func (f *fixture) deploy() {
	f.Create(f.runner)
	f.start()
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "toolcrib-runner-tracker"}}
	f.Eventually(func() error {
		if err := f.Get(deployment); err != nil {
			return err
		}
		deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
		return f.Client.Status().Update(f.t.Context(), deployment)
	})
	pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	pod.Name = "tracker-1"
	f.Create(pod)
	key := sessiontest.NewKey()
	address := f.runProgram(key)
	report, _ := json.Marshal(session.Report{Key: session.PublicKeyOf(key), Port: int(address.Port())})
	before := client.MergeFrom(pod.DeepCopy())
	pod.Status.PodIP, pod.Status.Conditions = address.Addr().String(), []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "install", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: string(report)}}}}
	f.Must(f.Client.Status().Patch(f.t.Context(), pod, before))
}

func (f *fixture) runProgram(key ed25519.PrivateKey) netip.AddrPort {
	mount, callers := f.t.TempDir(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "toolcrib.tracker.callers"}}
	f.Must(f.Get(callers))
	f.Must(owned.FilesOf(callers).Write(mount))
	r, err := runner.New(compile.RunnerConfig(&f.runner.Spec), runnertest.Options(f.t))
	f.Must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.Must(err)
	var serving sync.WaitGroup
	f.t.Cleanup(serving.Wait)
	serving.Go(func() {
		defer r.Close()
		if err := server.Serve(f.t.Context(), listener, r, server.Options{Mount: mount, Key: key, Logger: slog.New(slog.DiscardHandler)}); err != nil {
			f.t.Error(err)
		}
	})
	return netip.MustParseAddrPort(listener.Addr().String())
}

func (f *fixture) start() {
	f.stop = f.Start(func(m *controllers.Manager) error {
		keys, err := signer.New(m, 0)
		return errors.Join(err,
			policy.Setup(m, policy.Options{RunnerPods: m.RunnerPods}),
			runners.Setup(m, runners.Options{
				Settings: workload.Settings{Image: "toolcrib:1"}, RunnerPods: m.RunnerPods, Signer: keys,
				OperatorKey: string(session.PublicKeyOf(f.key)), OperatorNamespace: testenv.OperatorNamespace,
			}),
			source.Setup(m, source.Options{RunnerPods: m.RunnerPods, Key: f.key}))
	})
}

func (f *fixture) tools() []v1alpha1.Tool {
	var tools v1alpha1.ToolList
	f.Must(f.Client.List(f.t.Context(), &tools, client.InNamespace(f.Namespace)))
	return tools.Items
}

func (f *fixture) tool(name string) *v1alpha1.Tool {
	f.t.Helper()
	tool := &v1alpha1.Tool{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: name}}
	f.Must(f.Get(tool))
	return tool
}

// hasTools compares the namespace's Tools with lines such as "get: Read a ticket. (read-only)".
func (f *fixture) hasTools(want ...string) error {
	var got []string
	for _, tool := range f.tools() {
		got = append(got, tool.ToolName()+": "+tool.Spec.Description+map[bool]string{true: " (read-only)"}[tool.Spec.ReadOnly])
	}
	slices.Sort(got)
	return equal("the Tools", fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
}

func (f *fixture) awaitTools(want ...string) {
	f.t.Helper()
	f.Eventually(func() error { return f.hasTools(want...) })
}

// awaitHeld returns the import's status once it holds that many changes.
func (f *fixture) awaitHeld(count int32) v1alpha1.ImportStatus {
	f.t.Helper()
	f.Eventually(func() error {
		if err := f.Get(f.runner); err != nil || f.runner.Status.Import == nil {
			return fmt.Errorf("no import in %+v: %w", f.runner.Status, err)
		}
		return equal("the changes held", f.runner.Status.Import.Held, count)
	})
	return *f.runner.Status.Import
}

func (f *fixture) editImport(change func(*v1alpha1.Import)) {
	f.t.Helper()
	f.Edit(f.runner, func() { change(f.runner.Spec.Import) })
}

// ownWrites leaves out the touches of the pod, which go on for ten seconds after a write.
func (f *fixture) ownWrites() int {
	return len(slices.DeleteFunc(f.Writes(), func(write string) bool { return strings.Contains(write, "/pods/") }))
}

func (f *fixture) awaitEvent(reason, fragment string) {
	f.t.Helper()
	f.Eventually(func() error {
		var events eventsv1.EventList
		f.Must(f.Client.List(f.t.Context(), &events, client.InNamespace(f.Namespace)))
		return equal("an Event "+reason, slices.ContainsFunc(events.Items, func(e eventsv1.Event) bool {
			return e.Reason == reason && strings.Contains(e.Note, fragment)
		}), true)
	})
}

// awaitView waits until the policy "agents" publishes these instructions, and a tools.json that holds a fragment.
func (f *fixture) awaitView(instructions, fragment string) (manifest snapshot.Manifest) {
	f.t.Helper()
	view := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: v1alpha1.ViewConfigMapName("agents", "default")}}
	f.Eventually(func() error {
		manifest = snapshot.Manifest{}
		return errors.Join(f.Get(view), json.Unmarshal([]byte(view.Data[snapshot.ManifestFile]), &manifest),
			equal("the instructions", manifest.Instructions, instructions), contains(view.Data[snapshot.ToolsFile], fragment))
	})
	return manifest
}

// toolcrib runs a command, checks its exit code, and returns all that it printed.
func (f *fixture) toolcrib(code int, arguments string) string {
	f.t.Helper()
	command := exec.CommandContext(f.t.Context(), os.Args[0], append(strings.Fields(arguments), "-n", f.Namespace)...)
	command.Env = append(os.Environ(), beTheCommandLine+"=1", "KUBECONFIG="+f.Kubeconfig(), "GORACE=atexit_sleep_ms=0")
	output, _ := command.CombinedOutput()
	if got := command.ProcessState.ExitCode(); got != code {
		f.t.Fatalf("toolcrib %s: exit code %d, want %d:\n%s", arguments, got, code, output)
	}
	return string(output)
}

func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

func contains(text string, fragments ...string) error {
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			return fmt.Errorf("%q is not in:\n%s", fragment, text)
		}
	}
	return nil
}
