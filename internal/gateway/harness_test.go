package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/runner/process/supervisor"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func TestMain(m *testing.M) {
	supervisor.RunIfRequested()
	goleak.VerifyTestMain(m)
}

// patience bounds every wait, and is far above what any should take.
const patience = 30 * time.Second

func tool(name, description string, edits ...func(*v1alpha1.ToolSpec)) v1alpha1.Tool {
	var t v1alpha1.Tool
	t.Name = strings.ReplaceAll(name, "_", "-")
	t.Spec = v1alpha1.ToolSpec{
		Name: v1alpha1.ToolName(name), Description: description,
		InputSchemaJSON: `{"type":"object","properties":{"text":{"type":"string"}}}`,
		Run:             &v1alpha1.Run{Runner: "main", Command: []string{"true"}},
	}
	for _, edit := range edits {
		edit(&t.Spec)
	}
	return t
}

// toolset advertises echo and weather, and hides the rest.
func toolset(extra ...v1alpha1.Tool) []v1alpha1.Tool {
	return append([]v1alpha1.Tool{
		tool("echo", "Repeat <some> text."),
		tool("weather", "Give the forecast.", func(s *v1alpha1.ToolSpec) { s.OutputSchemaJSON = `{"type":"object"}` }),
		tool("unzip", "Unpack an archive."),
		tool("peek", "Look at a file.", func(s *v1alpha1.ToolSpec) { s.ReadOnly = true }),
		tool("ask_user", "Ask a question.", func(s *v1alpha1.ToolSpec) { s.Run = nil }),
		tool("stray", "Run nowhere.", func(s *v1alpha1.ToolSpec) { s.Run.Runner = "absent" }),
	}, extra...)
}

// revision is the input of a snapshot, which the real compiler makes.
type revision struct {
	number    int64
	window    int
	tools     []v1alpha1.Tool
	tiers     []v1alpha1.Tier
	discovery *v1alpha1.Discovery
	// others are the pod's other models.
	others []v1alpha1.Model
}

var compiler = compile.New()

func (r revision) files(t testing.TB) snapshot.Files {
	t.Helper()
	var policy v1alpha1.ToolTierPolicy
	policy.Name, policy.Spec.Tiers, policy.Spec.Discovery = "coding", r.tiers, r.discovery
	if r.tiers == nil {
		policy.Spec.Tiers = []v1alpha1.Tier{{Name: "only", Full: []v1alpha1.ToolName{"echo", "weather"}, Others: "Hidden"}}
	}
	if r.tools == nil {
		r.tools = toolset()
	}
	compiled, problems, err := compiler.Revise(&policy, r.tools, nil)
	if err != nil || len(problems) > 0 {
		t.Fatal(err, problems)
	}
	runners := make([]v1alpha1.ToolRunner, 1)
	runners[0].Name, policy.Spec.Models = "main", r.others
	out, err := compiler.Publish(compile.Input{
		Policy: &policy, Revision: compiled, Number: cmp.Or(r.number, 1), Runners: runners,
		Requests: append([]compile.ViewRequest{{Model: "gpt-4o", ContextWindow: cmp.Or(r.window, 8192)}}, compile.PolicyRequests(&policy)[1:]...),
	})
	if err != nil {
		t.Fatal(err)
	}
	files := snapshot.Files{}
	maps.Copy(files, out.Parts)
	maps.Copy(files, out.Views[0].Files)
	for _, view := range out.Views[1:] {
		for file, data := range view.Files {
			files[snapshot.ModelFile(view.Request.Model, file)] = data
		}
	}
	return files
}

func (r revision) snapshot(t testing.TB) *snapshot.Snapshot {
	t.Helper()
	var others []string
	for _, model := range r.others {
		others = append(others, model.Name)
	}
	s, err := snapshot.Decode(r.files(t).Read, others...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// echo is a runner that prints what it was asked.
func echo(_ context.Context, request *call.Invocation, _ call.Events) (call.Result, error) {
	return printed(request.Tool + " " + string(request.Arguments)), nil
}

func printed(text string) call.Result {
	return call.Result{Status: call.OK, Content: call.Streams(call.Output{Head: text}, call.Output{})}
}

func returning(result call.Result) call.HandlerFunc {
	return func(context.Context, *call.Invocation, call.Events) (call.Result, error) { return result, nil }
}

type fakeRunner struct {
	call.HandlerFunc
	ended io.Writer
}

func (r fakeRunner) EndSession(_ context.Context, name string) error {
	_, err := fmt.Fprintf(r.ended, "%q\n", name)
	return err
}

// held is a runner whose calls last until they are released or cancelled.
type held struct{ started, cancelled, release chan struct{} }

func hold() held {
	return held{make(chan struct{}, 8), make(chan struct{}, 8), make(chan struct{})}
}

func (h held) call(ctx context.Context, _ *call.Invocation, _ call.Events) (call.Result, error) {
	h.started <- struct{}{}
	select {
	case <-h.release:
		return printed("finished"), nil
	case <-ctx.Done():
		h.cancelled <- struct{}{}
		return call.Result{}, ctx.Err()
	}
}

func receive[T any](t testing.TB, what string, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// fixture is a gateway on loopback, with a function for its one runner.
type fixture struct {
	*Gateway
	t      testing.TB
	url    string
	client *http.Client
	// ended gets a line for each session that was ended.
	log, ended lockedBuffer
	registry   *prometheus.Registry
	// stop begins the shutdown, and stopped gets its end.
	stop    context.CancelFunc
	stopped chan error
}

// startEmpty serves a gateway that has no snapshot.
func startEmpty(t testing.TB, runner call.HandlerFunc, edits ...func(*Options)) *fixture {
	t.Helper()
	f := &fixture{t: t, registry: prometheus.NewRegistry(), stopped: make(chan error, 1)}
	f.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}
	options := Options{Dial: func(string, snapshot.Endpoint) Runner { return fakeRunner{runner, &f.ended} }, Session: "pod-1", CallLog: &f.log, Metrics: f.registry}
	for _, edit := range edits {
		edit(&options)
	}
	f.Gateway = New(options)
	listener, err := f.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f.url = "http://" + listener.Addr().String()
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	f.stop = stop
	go func() {
		f.stopped <- f.Serve(ctx, listener)
		close(f.stopped)
	}()
	t.Cleanup(func() {
		f.client.CloseIdleConnections()
		stop()
		if err := receive(t, "the gateway to stop", f.stopped); err != nil {
			t.Error(err)
		}
	})
	return f
}

func start(t testing.TB, runner call.HandlerFunc, edits ...func(*Options)) *fixture {
	t.Helper()
	f := startEmpty(t, runner, edits...)
	f.load(revision{})
	return f
}

func (f *fixture) load(r revision) {
	f.t.Helper()
	if err := f.Load(r.snapshot(f.t)); err != nil {
		f.t.Fatal(err)
	}
}

type response struct {
	status int
	header http.Header
	body   []byte
}

// do sends a request with headers given as name, value, name, value. It may be
// called from any goroutine: a failure is reported, and gives status 0.
func (f *fixture) do(method, path, body string, headers ...string) response {
	f.t.Helper()
	request, err := http.NewRequest(method, f.url+path, strings.NewReader(body))
	if err != nil {
		f.t.Error(err)
		return response{}
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	got, err := f.client.Do(request)
	if err != nil {
		f.t.Error(err)
		return response{}
	}
	defer got.Body.Close()
	data, err := io.ReadAll(got.Body)
	if err != nil {
		f.t.Error(err)
	}
	return response{got.StatusCode, got.Header, data}
}

func (f *fixture) post(path, body string, headers ...string) response {
	f.t.Helper()
	return f.do(http.MethodPost, path, body, headers...)
}

// reply makes a call that must get HTTP 200.
func (f *fixture) reply(body string, headers ...string) CallReply {
	f.t.Helper()
	got := f.post(CallPath, body, headers...)
	var reply CallReply
	if err := json.Unmarshal(got.body, &reply); err != nil || got.status != http.StatusOK {
		f.t.Errorf("%.200s: got HTTP %d %s", body, got.status, got.body)
	}
	return reply
}

func (r response) failure() call.Error {
	body := call.ErrorBody{Error: &call.Error{}}
	_ = json.Unmarshal(r.body, &body)
	return *body.Error
}

func (f *fixture) events() []call.LogLine {
	f.t.Helper()
	var events []call.LogLine
	for line := range strings.Lines(f.log.String()) {
		var event call.LogLine
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			f.t.Fatal(err)
		}
		events = append(events, event)
	}
	return events
}
