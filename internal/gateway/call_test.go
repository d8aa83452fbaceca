package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
)

func TestCallsReachTheRunner(t *testing.T) {
	f := start(t, echo)
	for body, want := range map[string]string{
		`{"name":"echo","arguments":{"text":"<é>","n":12345678901234567890}}`:       `echo {"text":"<é>","n":12345678901234567890}`,
		`{"name":"echo","arguments":" {\"text\":\"a\"} "}`:                          `echo {"text":"a"}`,
		`{"name":"echo","arguments":""}`:                                            `echo {}`,
		`{"name":"echo","arguments":null,"active":null}`:                            `echo {}`,
		"\uFEFF{\"name\":\"echo\"}\r\n":                                             `echo {}`,
		`{"name":"unzip","active":["unzip"]}`:                                       `unzip {}`,
		`{"name":"call_tool","arguments":{"name":"unzip","arguments":{"a":1}}}`:     `unzip {"a":1}`,
		`{"name":"call_tool","arguments":"{\"name\":\"unzip\"}"}`:                   `unzip {}`,
		`{"name":"call_tool","arguments":{"name":"unzip","arguments":"{\"a\":1}"}}`: `unzip {"a":1}`,
		`{"name":"call_read_only_tool","arguments":{"name":"peek"}}`:                `peek {}`,
	} {
		if diff := cmp.Diff(CallReply{Text: want, Status: call.OK}, f.reply(body)); diff != "" {
			t.Errorf("%s:\n%s", body, diff)
		}
	}
}

func mustNotRun(t *testing.T) call.HandlerFunc {
	return func(_ context.Context, request *call.Invocation, _ call.Events) (call.Result, error) {
		t.Errorf("%s reached the runner", request.Tool)
		return printed(""), nil
	}
}

func TestAModelReadsOfItsOwnMistakes(t *testing.T) {
	f := start(t, mustNotRun(t))
	for body, want := range map[string]string{
		`{"name":"echo","arguments":"{\"text\":"}`:                         "not valid JSON",
		`{"name":"echo","arguments":[1]}`:                                  "must be a JSON object",
		`{"name":"call_tool","arguments":{"name":"nope"}}`:                 "discover_tools",
		`{"name":"call_tool"}`:                                             `takes just {"name"`,
		`{"name":"call_read_only_tool","arguments":{"name":"unzip"}}`:      "not read-only",
		`{"name":"call_read_only_tool","arguments":{"name":"call_tool"}}`:  `takes just {"name"`,
		`{"name":"discover_tools","arguments":{"query":7}}`:                `takes {"query"`,
		`{"name":"discover_tools","arguments":{"query":"a","limit":1000}}`: "limit",
	} {
		if got := f.reply(body); got.Status != call.InvalidArguments || !got.IsError || !strings.Contains(got.Text, want) {
			t.Errorf("%s: got %+v, want invalidArguments with %q", body, got, want)
		}
	}
}

func TestAnAgentsMistakesAreErrors(t *testing.T) {
	f := start(t, mustNotRun(t))
	for _, c := range []struct {
		body   string
		status int
		code   call.Code
		says   string
	}{
		{`{"name":"nope"}`, 404, call.UnknownTool, `no tool "nope"`},
		{`{"name":"ask_user"}`, 422, call.NotRunnable, "run it itself"},
		{`{"name":"stray"}`, 422, call.NotRunnable, `"absent", which does not exist`},
		{`{"name":"echo","active":["peek"]}`, 403, call.NotActive, `"echo"`},
		{`{"name":"echo","active":[]}`, 403, call.NotActive, `"echo"`},
		{`{"name":"call_tool","arguments":{"name":"unzip"},"active":["call_tool"]}`, 403, call.NotActive, `"unzip"`},
		{`{"name":"call_read_only_tool","arguments":{"name":"peek"},"active":["call_read_only_tool"]}`, 403, call.NotActive, `"peek"`},
		{`{"name":"echo","activ":[]}`, 400, call.BadRequest, `"activ"`},
		{`{"name":7}`, 400, call.BadRequest, "name cannot be of type number"},
		{``, 400, call.BadRequest, "names no tool"},
		{`name=echo`, 400, call.BadRequest, "JSON object"},
		{`{"name":"echo"} {}`, 400, call.BadRequest, "after top-level value"},
		{`{"name":"echo","arguments":` + strings.Repeat("[", 20000), 400, call.BadRequest, "depth"},
		{`{"name":"` + strings.Repeat("a", 8<<20) + `"}`, 413, call.TooLarge, "8 MiB"},
	} {
		got := f.post(CallPath, c.body)
		if e := got.failure(); got.status != c.status || e.Code != c.code || !strings.Contains(e.Message, c.says) {
			t.Errorf("%.100s: got %d %s, want %d %s with %q", c.body, got.status, got.body, c.status, c.code, c.says)
		}
	}
}

func TestAMisspeltNameIsAnsweredWithTheNearestThatCanBeCalled(t *testing.T) {
	f := start(t, mustNotRun(t))
	for body, want := range map[string]string{
		`{"name":"wether"}`:                   `policy "coding" has no tool "wether" (the nearest name is "weather")`,
		`{"name":"discoverTools"}`:            `policy "coding" has no tool "discoverTools" (the nearest name is "discover_tools")`,
		`{"name":"wether","active":["echo"]}`: `policy "coding" has no tool "wether"`,
		`{"name":"launch"}`:                   `policy "coding" has no tool "launch"`,
	} {
		if got := f.post(CallPath, body).failure().Message; got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
	if got := f.reply(`{"name":"call_tool","arguments":{"name":"un_zip"}}`).Text; !strings.Contains(got, `the nearest name is "unzip"`) {
		t.Errorf("through call_tool: got %q", got)
	}
}

func TestDiscoveryFindsAHiddenTool(t *testing.T) {
	f := start(t, echo)
	const query = `{"query":"unpack this archive"}`
	direct := f.reply(`{"name":"discover_tools","arguments":` + query + `}`)
	if !strings.Contains(direct.Text, `"unzip"`) || !json.Valid([]byte(direct.Text)) || direct.IsError {
		t.Errorf("got %+v", direct)
	}
	wrapped := f.reply(`{"name":"call_read_only_tool","arguments":{"name":"discover_tools","arguments":` + query + `}}`)
	if wrapped.Text != direct.Text {
		t.Errorf("through the twin: got %q, want %q", wrapped.Text, direct.Text)
	}
}

func TestAFailedRunIsHTTP200(t *testing.T) {
	f := start(t, returning(call.Result{Status: call.Failed, ExitCode: new(3), Cached: true, Content: call.Streams(call.Output{}, call.Output{Head: "no"})}))
	want := CallReply{Text: "[stderr]\nno\n[exit code 3]", IsError: true, Status: call.Failed, ExitCode: new(3), Cached: true}
	if diff := cmp.Diff(want, f.reply(`{"name":"echo"}`)); diff != "" {
		t.Error(diff)
	}
}

func TestEachCallLogsOneLineWithNoArgumentsOrOutput(t *testing.T) {
	f := start(t, echo)
	f.reply(`{"name":"echo","arguments":{"text":"secret"}}`, "Toolcrib-Session", "chat-7")
	f.reply(`{"name":"call_tool","arguments":{"name":"unzip","arguments":{"text":"secret"}}}`)
	f.post(CallPath, `{"name":"a\nb`+strings.Repeat("c", 100)+`"}`)
	f.post("/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"discover_tools","arguments":{"query":"secret"}}}`, "Toolcrib-Session", "chat-8")

	want := []call.LogLine{
		{Session: "chat-7", Tool: "echo", Status: "ok"},
		{Session: "pod-1", Tool: "unzip", Via: "call_tool", Status: "ok"},
		{Session: "pod-1", Tool: "a\nb" + strings.Repeat("c", 61), Status: "unknownTool"},
		{Session: "chat-8", Tool: "discover_tools", Status: "ok"},
	}
	for i := range want {
		e := &want[i]
		e.Event, e.Policy, e.Revision, e.Model, e.ContextWindow = "tool_call", "coding", 1, "gpt-4o", 8192
	}
	if diff := cmp.Diff(want, f.events(), cmpopts.IgnoreFields(call.LogLine{}, "Time", "DurationMs")); diff != "" {
		t.Error(diff)
	}
	if strings.Contains(f.log.String(), "secret") {
		t.Errorf("the log quotes a call: %s", f.log.String())
	}
}

func TestHangingUpCancelsTheCall(t *testing.T) {
	runner := hold()
	f := start(t, runner.call)
	ctx, hangUp := context.WithCancel(t.Context())
	go func() {
		<-runner.started
		hangUp()
	}()
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, f.url+CallPath, strings.NewReader(`{"name":"echo"}`))
	if response, err := f.client.Do(request); err == nil {
		response.Body.Close()
		t.Fatal("the call returned")
	}
	receive(t, "the cancellation", runner.cancelled)
	eventually(t, "the log line", func() bool { return strings.Contains(f.log.String(), `"status":"cancelled"`) })
}

func TestACallIsCheckedAgainWhenItsRunnerHoldsAnotherVersion(t *testing.T) {
	writing := toolset()
	writing[3].Spec.ReadOnly = false
	for says, next := range map[string][]v1alpha1.Tool{"not read-only": writing, "no tool": toolset()[:3], "peek {}": nil} {
		var f *fixture
		var digests []string
		f = start(t, func(ctx context.Context, c *call.Invocation, events call.Events) (call.Result, error) {
			if digests = append(digests, c.Digest); len(digests) > 1 {
				return echo(ctx, c, events)
			}
			f.load(revision{tools: next})
			return call.Result{}, &call.Error{Code: call.Unavailable, Stale: true}
		})
		got := f.reply(`{"name":"call_read_only_tool","arguments":{"name":"peek"}}`)
		if !strings.Contains(got.Text, says) || !strings.HasPrefix(digests[0], "sha256:") {
			t.Errorf("got %q after the digests %q, want %q", got.Text, digests, says)
		}
	}
}

func TestAnErrorSaysWhetherTheCallMayHaveRun(t *testing.T) {
	for _, ran := range []bool{false, true} {
		f := start(t, func(context.Context, *call.Invocation, call.Events) (call.Result, error) {
			return call.Result{}, &call.Error{Code: call.Unavailable, MayHaveRun: ran}
		})
		if got := f.post(CallPath, `{"name":"echo"}`); !strings.Contains(string(got.body), fmt.Sprintf(`"mayHaveRun":%t`, ran)) {
			t.Errorf("got %s", got.body)
		}
	}
}

func TestLargeCallsPastTheirShareOfMemoryAreBusy(t *testing.T) {
	runner := hold()
	f := start(t, runner.call)
	arguments := `{"text":"` + strings.Repeat("x", 7<<20) + `"}`
	var calls sync.WaitGroup
	for range maxHeldBytes / len(arguments) {
		calls.Go(func() { f.reply(`{"name":"echo","arguments":` + arguments + `}`) })
		receive(t, "a call", runner.started)
	}
	if got := f.reply(`{"name":"echo","arguments":` + arguments + `}`); got.Status != call.Busy {
		t.Errorf("over HTTP: got %+v", got)
	}
	got := f.post("/mcp", `{"method":"tools/call","params":{"name":"echo","arguments":`+arguments+`},"jsonrpc":"2.0","id":7}`)
	if body := string(got.body); !strings.Contains(body, `"id":7`) || !strings.Contains(body, "did not run") {
		t.Errorf("over MCP: got %s", body)
	}
	close(runner.release)
	calls.Wait()
	if got := f.reply(`{"name":"echo","arguments":` + arguments + `}`); got.Status != call.OK {
		t.Errorf("afterwards: got %+v", got)
	}
}

func TestStalledClientsDoNotKeepAGatewayFromStopping(t *testing.T) {
	f := start(t, echo)
	stalled, err := net.Dial("tcp", strings.TrimPrefix(f.url, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer stalled.Close()
	fmt.Fprint(stalled, "POST /v1/call HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 100\r\n\r\n")
	if _, err := stalled.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	f.stop()
	if err := receive(t, "the gateway to stop", f.stopped); err != nil {
		t.Error(err)
	}
}
