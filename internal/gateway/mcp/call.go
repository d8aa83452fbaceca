package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

const (
	// progressEvery is how long a call is silent before it reports that it still runs.
	progressEvery = time.Second
	// maxEvents is how many events wait for a slow client. Any more are dropped.
	maxEvents = 64
	// outputEvery is the least time between two reports of output. A call that is shorter needs none.
	outputEvery = 100 * time.Millisecond
	// maxOutputBytes is how much of the latest output a report has.
	maxOutputBytes = 1024
)

// CallFunc calls a tool. Its error is for a request that is at fault, such as
// one for an unknown tool; whatever a model should read is a Result.
type CallFunc func(ctx context.Context, c Call, events call.Events) (Result, error)

// Call is a client's call of a tool.
type Call struct {
	Name      string
	Arguments json.RawMessage
	// WantsProgress says that the client has asked for the call's events.
	WantsProgress bool
	// Modes are the questions that the client takes, and Resume is its answer to one.
	Modes  []call.Mode
	Resume *call.Resumption
}

// Result is the outcome of a call. Its JSON is written as it is, so it must be
// valid, in UTF-8 and on one line.
type Result struct {
	// Content is in order. A block with no JSON is the text of its Head.
	Content    []call.Block
	Structured json.RawMessage
	IsError    bool
	// Job, if the result is about one, goes in _meta with Status.
	Job    string
	Status call.Status
	// Kept, the ID of the whole of a result that was cut, goes in _meta too.
	Kept string
	// Meta is an object with the tool's own members of _meta, or nil.
	Meta json.RawMessage
	// Waiting, if it is set, is all of the result: the call has a question.
	Waiting *call.Waiting
}

func (s *Server) callTool(ctx context.Context, c client, r *request) *reply {
	ctx, span := startSpan(ctx, c, r)
	defer span.End()
	tool, events := Call{Name: r.Params.Name, Arguments: r.Params.Arguments, Modes: c.modes}, call.NoEvents
	if token := r.Params.Meta.ProgressToken; isID(token) {
		var stop func()
		events, stop = reportProgress(ctx, c, token)
		defer stop()
		tool.WantsProgress = true
	}
	var result Result
	var err error
	if r.modern() {
		tool.Modes, tool.Resume = r.Params.Meta.Capabilities.modes(), r.resumption()
		result, err = s.call(ctx, tool, events)
	} else {
		result, err = s.callAndAsk(ctx, c, tool, events)
	}
	if err != nil {
		// The conventions count this as the caller's fault, and keep made-up names out of a span's name.
		span.SetName(r.Method)
		span.SetAttributes(attribute.String("rpc.status_code", strconv.Itoa(jsonrpc.CodeInvalidParams)))
		return errorReply(r.ID, http.StatusOK, jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error()})
	}
	if result.Waiting != nil {
		return inputRequired(r, result.Waiting)
	}
	if result.IsError {
		span.SetAttributes(attribute.String("error.type", "tool_error"))
		span.SetStatus(codes.Error, "")
	}
	return s.callResult(r, c.version, result)
}

// startSpan begins the server span that OpenTelemetry's conventions for MCP describe.
// Its parent is the trace in _meta, and a trace in the HTTP headers then becomes a link.
func startSpan(ctx context.Context, c client, r *request) (context.Context, trace.Span) {
	fromHeaders := trace.SpanContextFromContext(ctx)
	ctx = telemetry.Join(ctx, r.Params.Meta.Traceparent, r.Params.Meta.Tracestate)
	tool := fmt.Sprintf("%.128s", r.Params.Name)
	started, span := otel.Tracer("toolcrib").Start(ctx, r.Method+" "+tool, trace.WithSpanKind(trace.SpanKindServer))
	if span.IsRecording() {
		span.SetAttributes(
			attribute.String("mcp.method.name", r.Method),
			attribute.String("mcp.protocol.version", c.version),
			attribute.String("jsonrpc.request.id", fmt.Sprintf("%.128s", strings.Trim(string(r.ID), `"`))),
			attribute.String("network.transport", c.network),
			attribute.String("gen_ai.operation.name", "execute_tool"),
			attribute.String("gen_ai.tool.name", tool))
		if !fromHeaders.Equal(trace.SpanContextFromContext(ctx)) {
			span.AddLink(trace.Link{SpanContext: fromHeaders})
		}
	}
	return started, span
}

func (s *Server) callResult(r *request, version string, result Result) *reply {
	blocks := make([]message, len(result.Content))
	for i, block := range result.Content {
		blocks[i] = blockFor(version, block)
	}
	members := append(message{[]byte(`"content":`)}, array(blocks)...)
	members = append(members, strconv.AppendBool([]byte(`,"isError":`), result.IsError))
	// Legacy clients reject anything but an object here.
	if len(result.Structured) > 0 && (r.modern() || jsontext.Value(result.Structured).Kind() == jsontext.KindBeginObject) {
		members = append(members, []byte(`,"structuredContent":`), result.Structured)
	}
	meta := sdk.Meta{}
	if result.Meta != nil {
		// Values stay as they were written, so that no number loses digits.
		var own map[string]json.RawMessage
		_ = json.Unmarshal(result.Meta, &own)
		for key, value := range own {
			meta[key] = value
		}
	}
	if result.Job != "" {
		meta["toolcrib.dev/job"], meta["toolcrib.dev/status"] = result.Job, result.Status
	}
	if result.Kept != "" {
		meta["toolcrib.dev/result"] = result.Kept
	}
	return s.resultWithMeta(r, meta, members...)
}

// blockFor returns a content block as a client of the revision can take it. One
// block of a kind that it does not know would make it reject the whole result.
func blockFor(version string, block call.Block) message {
	text := block.Head
	switch {
	case block.JSON == nil:
	case block.Kind == call.ResourceLink && version < linksVersion:
		text = string(block.JSON)
	case block.Kind == call.Audio && version < audioVersion:
		text = "[audio left out: this client cannot take it]"
	default:
		return message{block.JSON}
	}
	quoted, _ := jsontext.AppendQuote(nil, text) // It fails only to say that it replaced invalid UTF-8.
	return message{[]byte(`{"type":"text","text":`), quoted, []byte("}")}
}

// reportProgress sends a call's events and its latest output to the client, and
// how long it has run when neither comes. Nothing is sent once stop has returned.
func reportProgress(ctx context.Context, c client, token json.RawMessage) (events call.Events, stop func()) {
	queue, done := make(chan call.Event, maxEvents), make(chan struct{})
	output := latestOutput{due: make(chan struct{}, 1)}
	go func() {
		defer close(done)
		var last call.Event
		for started := time.Now(); ; {
			event, open := call.Event{}, true
			select {
			case event, open = <-queue:
			case <-output.due:
				event.Message = output.text()
			case <-time.After(progressEvery):
				event.Message = strings.TrimSpace(fmt.Sprint("running for ", time.Since(started).Round(time.Second), "\n", output.text()))
			}
			if !open || ctx.Err() != nil {
				return
			}
			if event = increased(event, last); event.Progress > last.Progress || last == (call.Event{}) {
				last = event
				c.send(notification("progress", &sdk.ProgressNotificationParams{
					ProgressToken: token, Progress: event.Progress, Total: event.Total, Message: event.Message,
				}))
			}
		}
	}()
	events = func(event call.Event) {
		if event.Stream != "" {
			output.add(event.Output)
			return
		}
		select {
		case queue <- event:
		default:
		}
	}
	return events, func() {
		close(queue)
		<-done
	}
}

// latestOutput is the end of what a command has printed.
type latestOutput struct {
	// due says that there is output to report.
	due chan struct{}

	mu      sync.Mutex
	tail    string
	pending bool
}

func (o *latestOutput) add(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tail += text[max(len(text)-maxOutputBytes, 0):]
	o.tail = o.tail[max(len(o.tail)-maxOutputBytes, 0):]
	if !o.pending {
		o.pending = true
		time.AfterFunc(outputEvery, func() {
			select {
			case o.due <- struct{}{}:
			default:
			}
		})
	}
}

func (o *latestOutput) text() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pending = false
	// The tail may start within a character.
	return strings.TrimSpace(strings.TrimLeft(call.Plain(o.tail), "\uFFFD"))
}

// increased returns the event with more progress than the last had, as MCP
// requires, and with the share of the work that is done unchanged.
func increased(event, last call.Event) call.Event {
	barely := math.Nextafter(last.Progress, math.MaxFloat64)
	switch {
	case event.Progress > last.Progress, event.Total > 0 && last == call.Event{}:
	case event.Progress > 0 && event.Total > 0:
		event.Progress, event.Total = barely, min(barely/event.Progress*event.Total, math.MaxFloat64)
	case last.Total > 0:
		event.Progress, event.Total = barely, last.Total
	default:
		event.Progress, event.Total = max(barely, last.Progress+1), 0
	}
	return event
}
