package mcpclient

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/toolcrib/toolcrib/internal/call"
)

func TestArgumentsWithLineBreaksArrive(t *testing.T) {
	eachTransport(t, func(t *testing.T, _ *sdkServer, client *Client) {
		result, err := client.CallTool(t.Context(), newCall("echo", "{\r\n\"z\":\"a\\nb\",\n\"a\":1\n}"))
		if err != nil || string(result.Structured) != `{"z":"a\nb","a":1}` {
			t.Errorf("got %s and %v", result.Structured, err)
		}
	})
}

func TestProgressReachesItsOwnCall(t *testing.T) {
	server := newSDKServer()
	server.AddTool(&mcp.Tool{Name: "work", InputSchema: map[string]string{"type": "object"}}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		progress := &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1, Total: 2, Message: string(r.Params.Arguments)}
		return &mcp.CallToolResult{}, r.Session.NotifyProgress(ctx, progress)
	})
	stdin, stdout := server.overStdio(t)
	for _, client := range []*Client{
		must(t)(OverStdio(t.Context(), stdin, stdout)),
		must(t)(dial(t, server.handler(mcp.StreamableHTTPOptions{}))),
		must(t)(dial(t, server.handler(mcp.StreamableHTTPOptions{Stateless: true}))),
	} {
		var calls sync.WaitGroup
		for i := range 4 {
			calls.Go(func() {
				var got []call.Event
				tool := newCall("work", `{"a":`+strconv.Itoa(i)+`}`)
				tool.Events = func(event call.Event) { got = append(got, event) }
				if _, err := client.CallTool(t.Context(), tool); err != nil || !slices.Equal(got, []call.Event{{Progress: 1, Total: 2, Message: string(tool.Arguments)}}) {
					t.Errorf("%s: got %v and %v", tool.Arguments, got, err)
				}
			})
		}
		calls.Wait()
	}
}

func TestProgressStopsWhenTheCallReturns(t *testing.T) {
	var token []byte
	client := must(t)(scripted(t, "2025-06-18", func(m received, out io.WriteCloser) {
		if token == nil {
			token = m.Params.Meta.ProgressToken
		}
		fmt.Fprintf(out, `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1}}`+"\n", token)
		answerWith(`{}`)(m, out)
	}))
	var events atomic.Int32
	for _, tool := range []Call{{Name: "x", MaxBytes: 1024, Events: func(call.Event) { events.Add(1) }}, newCall("x", `{}`)} {
		if _, err := client.CallTool(t.Context(), tool); err != nil || events.Load() != 1 {
			t.Errorf("got %d events and %v", events.Load(), err)
		}
	}
}

func TestAServersProgressCannotPassForACommandsOutput(t *testing.T) {
	m := message{Method: "notifications/progress", Params: []byte(`{"progressToken":3,"progress":1,"total":2,"message":"half","stream":"stdout","output":"a"}`)}
	if id, event := m.progress(); id != 3 || event != (call.Event{Progress: 1, Total: 2, Message: "half"}) {
		t.Errorf("got %+v for request %d", event, id)
	}
}

const callersTrace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

func inCallersTrace(ctx context.Context) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": callersTrace, "tracestate": "a=b"})
}

func TestTheCallersTraceReachesTheServerWithTracingOff(t *testing.T) {
	client, setFault := intercepted(t)
	setFault(func(w http.ResponseWriter, r *http.Request) {
		m := readRequest(r)
		got := []string{m.Params.Meta.Traceparent, m.Params.Meta.Tracestate, r.Header.Get("Traceparent"), r.Header.Get("Tracestate")}
		if !slices.Equal(got, []string{callersTrace, "a=b", callersTrace, "a=b"}) {
			t.Errorf("the server got %q", got)
		}
		events(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{}}`, m.ID))(w, r)
	})
	if _, err := client.CallTool(inCallersTrace(t.Context()), newCall("x", `{}`)); err != nil {
		t.Error(err)
	}
}

func TestACallsSpanFollowsTheConventionsForMCP(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)))
	defer otel.SetTracerProvider(noop.NewTracerProvider())
	for outcome, want := range map[string]map[string]string{
		`"result":{}`:                            {},
		`"result":{"isError":true}`:              {"error.type": "tool_error"},
		`"error":{"code":-32602,"message":"no"}`: {"error.type": "-32602", "rpc.status_code": "-32602"},
	} {
		var sent received
		client := must(t)(scripted(t, "2025-06-18", func(m received, out io.WriteCloser) {
			sent = m
			fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,%s}`+"\n", m.ID, outcome)
		}))
		recorder.Reset()
		_, _ = client.CallTool(inCallersTrace(t.Context()), newCall("find", `{}`))
		span := recorder.Ended()[0]
		if span.Name() != "tools/call find" || span.SpanKind() != trace.SpanKindClient || (span.Status().Code == codes.Error) != (len(want) > 0) {
			t.Errorf("%s: got the %s span %q with %v", outcome, span.SpanKind(), span.Name(), span.Status())
		}
		if parent := callersTrace[:36] + span.SpanContext().SpanID().String() + "-01"; sent.Params.Meta.Traceparent != parent {
			t.Errorf("the server got %s, want %s", sent.Params.Meta.Traceparent, parent)
		}
		got := map[string]string{}
		for _, attribute := range span.Attributes() {
			got[string(attribute.Key)] = attribute.Value.AsString()
		}
		want["mcp.method.name"], want["mcp.protocol.version"], want["network.transport"] = "tools/call", "2025-06-18", "pipe"
		want["gen_ai.operation.name"], want["gen_ai.tool.name"], want["jsonrpc.request.id"] = "execute_tool", "find", string(sent.ID)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", outcome, diff)
		}
	}
}
