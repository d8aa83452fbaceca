package main

import (
	"bufio"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/runner"
	"github.com/toolcrib/toolcrib/internal/runner/results"
	"github.com/toolcrib/toolcrib/internal/runner/runnertest"
	"github.com/toolcrib/toolcrib/internal/runner/server"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

const asProgram = "TOOLCRIB_TEST_AS_GATEWAY"

var quiet = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) {
	results.RunIfRequested()
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func program(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	check(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), asProgram+"=1", "GORACE=atexit_sleep_ms=0", "POD_NAME=agent-1")
	return cmd
}

// mounts are the files of an agent's pod and of a runner's, for one Shell tool.
type mounts struct {
	agent, runner, token string
	operator             *sessiontest.Operator
}

func newMounts(t *testing.T) mounts {
	operator := sessiontest.NewOperator()
	t.Cleanup(operator.Close)
	return mounts{t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "token"), operator}
}

func (m mounts) publish(t *testing.T) mounts {
	var policy v1alpha1.ToolTierPolicy
	tools, runners := make([]v1alpha1.Tool, 1), make([]v1alpha1.ToolRunner, 1)
	policy.Name, tools[0].Name, runners[0].Name = "coding", "shell", "main"
	tools[0].Spec.Run = &v1alpha1.Run{Runner: "main", Builtin: "Shell"}
	compiler := compile.New()
	revision, _, err := compiler.Revise(&policy, tools, nil)
	check(t, err)
	out, err := compiler.Publish(compile.Input{Policy: &policy, Revision: revision, Number: 1, Runners: runners, Operator: m.operator.Endpoint(), Requests: []compile.ViewRequest{{}}})
	check(t, err)
	grants, err := snapshot.EncodeGrants(compile.Grants("main", []compile.Served{{Policy: &policy, Revision: revision}}), new(snapshot.Packer))
	check(t, err)
	issuer := identitytest.NewECDSA(t)
	known := issuer.Callers()
	known.OperatorKey = m.operator.Endpoint().Key
	callers, err := snapshot.EncodeCallers(known)
	check(t, err, grants.Write(m.runner), callers.Write(m.runner), out.Parts.Write(m.agent), out.Views[0].Files.Write(m.agent),
		os.WriteFile(m.token, []byte(issuer.Sign(identitytest.ClaimsFor("coding", "uid-1"))), 0o600))
	return m
}

// startRunner serves the real runner in this process, with an empty workspace.
func startRunner(t *testing.T, m mounts) (stop func()) {
	r, err := runner.New(snapshot.RunnerConfig{}, runnertest.Options(t))
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	key := sessiontest.NewKey()
	m.operator.SetPod("main", listener.Addr().String(), session.PublicKeyOf(key))
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		done <- server.Serve(ctx, listener, r, server.Options{Key: key, Mount: m.runner, Logger: quiet})
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		check(t, <-done)
		r.Close()
	})
	t.Cleanup(stop)
	return stop
}

// sidecar is the gateway as a process.
type sidecar struct {
	address string
	process *os.Process
	// wait returns the rest of its log once it has ended.
	wait func() (string, error)
}

func startGateway(t *testing.T, m mounts) sidecar {
	cmd := program(t, "serve", "--snapshot", m.agent, "--listen", "127.0.0.1:0", "--identity-token", m.token)
	stderr, err := cmd.StderrPipe()
	check(t, err, cmd.Start())
	log := bufio.NewReader(stderr)
	g := sidecar{process: cmd.Process, wait: sync.OnceValues(func() (string, error) {
		rest, _ := io.ReadAll(log)
		return string(rest), cmd.Wait()
	})}
	t.Cleanup(func() { _, _ = g.wait() })
	line, err := log.ReadBytes('\n')
	var listening struct{ Address string }
	check(t, err, json.Unmarshal(line, &listening))
	g.address = listening.Address
	return g
}

func (g sidecar) ready(t *testing.T) sidecar {
	check(t, program(t, "wait", "--listen", g.address, "--timeout", "30s").Run())
	return g
}

func (g sidecar) post(path, body, traceparent string) string {
	request, _ := http.NewRequest(http.MethodPost, "http://"+g.address+path, strings.NewReader(body))
	request.Header.Set("Traceparent", traceparent)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return string(reply)
}

func shell(command string) string {
	return fmt.Sprintf(`{"name":"shell","arguments":{"command":%q}}`, command)
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWaitEndsOnlyWithASnapshot(t *testing.T) {
	m := newMounts(t)
	g := startGateway(t, m)
	var waiting []*exec.Cmd
	for _, args := range [][]string{{"wait", "--listen", g.address}, {"wait", "--files", "--snapshot", m.agent}} {
		if out, err := program(t, append(args, "--timeout", "200ms")...).CombinedOutput(); err == nil {
			t.Errorf("%s succeeded with no snapshot: %s", args, out)
		}
		cmd := program(t, append(args, "--timeout", "30s")...)
		check(t, cmd.Start())
		waiting = append(waiting, cmd)
	}
	m.publish(t)
	check(t, waiting[0].Wait(), waiting[1].Wait())
}

func TestARequiredSnapshotIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	out, err := program(t, "serve", "--listen", "127.0.0.1:0", "--snapshot", t.TempDir(), "--require-snapshot").CombinedOutput()
	if err == nil {
		t.Error("the gateway succeeded with no snapshot")
	}
	wantText(t, string(out), "cannot start without a snapshot", snapshot.ManifestFile)
}

func TestACallOutlastsItsRunnersReplacement(t *testing.T) {
	m := newMounts(t).publish(t)
	stop := startRunner(t, m)
	g := startGateway(t, m).ready(t)
	wantText(t, g.post("/v1/call", shell("echo first"), ""), `"text":"first\n"`)
	stop()
	replies := make(chan string)
	go func() { replies <- g.post("/v1/call", shell("echo ran >>log; cat log"), "") }()
	time.Sleep(100 * time.Millisecond)
	startRunner(t, m)
	wantText(t, <-replies, `"text":"ran\n"`)
}

func TestSIGTERMFinishesTheCallInFlight(t *testing.T) {
	m := newMounts(t).publish(t)
	startRunner(t, m)
	g := startGateway(t, m).ready(t)
	replies := make(chan string)
	go func() { replies <- g.post("/v1/call", shell("touch started; sleep 2; echo finished"), "") }()
	g.post("/v1/call", shell("until [ -e started ]; do sleep 0.01; done"), "")
	check(t, g.process.Signal(syscall.SIGTERM))
	wantText(t, <-replies, `"text":"finished\n"`)
	log, err := g.wait()
	check(t, err)
	wantText(t, log, `"event":"tool_call","policy":"coding","revision":1,"session":"agent-1"`)
}

func TestTheAgentsTraceReachesTheRunner(t *testing.T) {
	var mu sync.Mutex
	children := map[string]string{} // By service, trace and parent.
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var data tracepb.TracesData
		body, err := io.ReadAll(r.Body)
		if err := errors.Join(err, proto.Unmarshal(body, &data)); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range data.GetResourceSpans() {
			service := resource.GetResource().GetAttributes()[0].GetValue().GetStringValue()
			for _, span := range resource.GetScopeSpans()[0].GetSpans() {
				children[fmt.Sprintf("%s %x %x", service, span.GetTraceId(), span.GetParentSpanId())] = hex.EncodeToString(span.GetSpanId())
			}
		}
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	flushRunner := telemetry.StartTracing(t.Context(), "toolcrib-runner", quiet)
	m := newMounts(t).publish(t)
	startRunner(t, m)
	g := startGateway(t, m).ready(t)

	const agentSpan = "b7ad6b7169203331"
	inHeader, inMeta := strings.Repeat("1", 32), strings.Repeat("2", 32)
	parent := func(trace string) string { return "00-" + trace + "-" + agentSpan + "-01" }
	g.post("/v1/call", shell("true"), parent(inHeader))
	g.post("/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"_meta":{"traceparent":"`+parent(inMeta)+`"},`+shell("true")[1:]+`}`, "")
	check(t, g.process.Signal(syscall.SIGTERM))
	_, err := g.wait()
	check(t, err)
	flushRunner()

	mu.Lock()
	defer mu.Unlock()
	// Over MCP, the protocol's own span comes before the tool's.
	for trace, services := range map[string][]string{inHeader: {"gateway", "runner"}, inMeta: {"gateway", "gateway", "runner"}} {
		span := agentSpan
		for _, service := range services {
			span = children["toolcrib-"+service+" "+trace+" "+span]
		}
		if span == "" {
			t.Errorf("trace %s is broken: %v", trace, children)
		}
	}
}

func TestStdioServesTheMount(t *testing.T) {
	cmd := program(t, "serve", "--stdio", "--snapshot", newMounts(t).publish(t).agent)
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	out, err := cmd.Output()
	check(t, err)
	if !json.Valid(out) || !strings.Contains(string(out), `"name":"shell"`) {
		t.Errorf("got %s", out)
	}
}
