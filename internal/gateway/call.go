package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/spelling"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

// CallRequest is the body of POST /v1/call.
type CallRequest struct {
	Name string `json:"name"`
	// Arguments is an object, or its JSON text as providers give it.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Active, unless it is nil, names the only tools that may be called.
	Active []string `json:"active,omitzero"`
}

// CallReply is how a call ended, made to fit the model.
type CallReply struct {
	Text     string      `json:"text"`
	IsError  bool        `json:"isError"`
	Status   call.Status `json:"status"`
	ExitCode *int        `json:"exitCode,omitempty"`
	Job      string      `json:"job,omitempty"`
	// Approval names the ToolApproval that the call waits for, or was denied by.
	Approval string `json:"approval,omitempty"`
	// RetryAfter is the seconds until a call that is rateLimited may be made again.
	RetryAfter int  `json:"retryAfter,omitzero"`
	Truncated  bool `json:"truncated"`
	// Result is the ID with which read_result reads the whole of a result that was cut.
	Result     string            `json:"result,omitempty"`
	Cached     bool              `json:"cached"`
	Structured json.RawMessage   `json:"structured,omitempty"`
	Media      []json.RawMessage `json:"media,omitempty"`
	// Meta is an MCP server's _meta.
	Meta json.RawMessage `json:"meta,omitempty"`
}

// Call calls a tool. Whatever the model should read is a reply; an error, a
// *call.Error, is for the agent's author.
func (g *Gateway) Call(ctx context.Context, request CallRequest) (CallReply, error) {
	v, err := g.current("")
	if err != nil {
		return CallReply{}, err
	}
	reply, err := g.call(ctx, &pendingCall{view: v, CallRequest: request}, call.NoEvents)
	if err != nil {
		return CallReply{}, err
	}
	return reply.forHTTP(), nil
}

// pendingCall is one call on its way through the gateway.
type pendingCall struct {
	*view
	CallRequest
	id string
	// via is the gateway's tool through which Name was called, if any.
	via string
	// overMCP says that the client takes content blocks of any kind.
	overMCP bool
	// transfer is nil unless the call moves a file.
	transfer *call.Transfer
	// wantsOutput says that the client takes a command's output as it comes.
	wantsOutput bool
	// modes are the questions that the client takes, and resume is its answer to one.
	modes  []call.Mode
	resume *call.Resumption
}

// mistake is a fault in what the model wrote, which it can fix once it is told.
type mistake string

func (m mistake) Error() string { return string(m) }

func mistakef(format string, args ...any) error { return mistake(fmt.Sprintf(format, args...)) }

// call serves both faces, and logs, counts and traces the call.
func (g *Gateway) call(ctx context.Context, c *pendingCall, events call.Events) (fitted, error) {
	started := time.Now()
	g.callsInFlight.Add(1)
	defer g.callsInFlight.Add(-1)

	c.id = rand.Text()
	request := c.CallRequest
	err := c.resolve()
	// The name is the model's own text until it is known to be a tool's.
	tool := clip(c.Name, catalog.MaxNameLength)
	ctx, span := telemetry.StartCall(ctx, c.Manifest.Policy, tool, c.id)
	var reply fitted
	if err == nil {
		reply, err = g.runWhenAgreed(ctx, c, request, events)
	}
	if m, ok := errors.AsType[mistake](err); ok {
		reply, err = c.fit(explained(call.InvalidArguments, string(m))), nil
	}
	if reply.Status == call.InvalidArguments {
		reply = c.withDefinition(reply)
	}

	status := call.Outcome(reply.Status, err)
	took := time.Since(started)
	span.End(status)
	if reply.Waiting != nil {
		return reply, nil // The call is logged when it ends.
	}
	if c.transfer != nil {
		c.via = call.ViaFiles
	}
	g.metrics.observeCall(status, reply, took)
	user := call.UserOf(ctx)
	g.calls.write(call.LogLine{
		Time: started.UTC(), Event: call.LogEvent, Policy: c.Manifest.Policy, Revision: c.Manifest.Revision,
		Session: cmp.Or(session.NameFor(user, sessionOf(ctx)), g.options.Session), User: user.Name, Model: c.Manifest.Model, ContextWindow: c.Manifest.ContextWindow,
		Tool: tool, Via: c.via, Status: status, DurationMs: float64(took.Microseconds()) / 1000,
	})
	return reply, err
}

func explained(status call.Status, text string) call.Result {
	return call.Result{Status: status, Content: []call.Block{call.TextBlock(text)}}
}

// staleFor is how long a call waits for a gateway and a runner to hold the same version of its tool.
const staleFor = 5 * time.Second

// runWhenAgreed runs a call. If the runner holds another version of the tool,
// either of the two may be behind, so the request is checked afresh and sent again.
func (g *Gateway) runWhenAgreed(ctx context.Context, c *pendingCall, request CallRequest, events call.Events) (fitted, error) {
	var deadline time.Time
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		reply, err := g.run(ctx, c, events)
		refusal, ok := errors.AsType[*call.Error](err)
		if !ok || !refusal.Stale {
			return reply, err
		}
		if deadline = cmp.Or(deadline, time.Now().Add(staleFor)); time.Now().After(deadline) {
			return fitted{}, call.Errorf(refusal.Code, "%s", refusal.Message)
		}
		select {
		case <-ctx.Done():
			return c.fit(call.Result{Status: call.Cancelled}), nil
		case <-time.After(pause):
		}
		latest, err := g.current(c.model)
		if err != nil {
			return fitted{}, err
		}
		c.view, c.CallRequest, c.via = latest, request, ""
		if err := c.resolve(); err != nil {
			return fitted{}, err
		}
	}
}

// resolve checks the call. One through call_tool or call_read_only_tool becomes the call inside it.
func (c *pendingCall) resolve() error {
	if err := c.admit(); err != nil || !call.IsCallTool(c.Name) {
		return err
	}
	name, arguments, err := call.Unwrap(c.Name, c.Arguments, c.inputSchema)
	if err != nil {
		return mistake(err.Error())
	}
	c.via, c.Name, c.Arguments = c.Name, name, arguments
	return c.admit()
}

func (c *pendingCall) inputSchema(tool string) json.RawMessage {
	if tool == catalog.ReadResult && c.entry(tool) == nil {
		return catalog.ReadResultTool().InputSchema
	}
	return c.Catalogue.InputSchema(tool)
}

// admit checks that the tool may be called, and makes its arguments an object.
func (c *pendingCall) admit() (err error) {
	entry := c.entry(c.Name)
	switch known := entry != nil || catalog.IsGatewayTool(c.Name); {
	case c.Name == "":
		return call.Errorf(call.BadRequest, "the call names no tool")
	case !known && c.via != "":
		return mistakef("there is no tool %.64q%s: find one with %s", c.Name, c.nearName(), catalog.DiscoverTools)
	case !known:
		return call.Errorf(call.UnknownTool, "policy %q has no tool %.64q%s", c.Manifest.Policy, c.Name, c.nearName())
	case !c.isActive(c.Name):
		return call.Errorf(call.NotActive, "tool %q is not among the active tools", c.Name)
	case c.via == catalog.CallReadOnlyTool && entry != nil && !entry.ReadOnly:
		return mistakef("%s is not read-only: run it with %s", c.Name, catalog.CallTool)
	}
	if c.Arguments, err = call.AsObject(c.Arguments); err != nil {
		return mistake(err.Error())
	}
	return nil
}

// nearName returns a remark on the callable tool, if any, that the unknown name looks like.
func (c *pendingCall) nearName() string {
	names := make([]string, 0, len(c.Plan.Tools)+len(c.Plan.GatewayTools))
	for _, placement := range c.Plan.Tools {
		names = append(names, placement.Name)
	}
	for _, own := range c.Plan.GatewayTools {
		names = append(names, own.Tool.Name)
	}
	if near := spelling.Closest(c.Name, names); near != "" && c.isActive(near) {
		return fmt.Sprintf(" (the nearest name is %q)", near)
	}
	return ""
}

func (c *pendingCall) isActive(name string) bool {
	return c.Active == nil || slices.Contains(c.Active, name)
}

func (g *Gateway) run(ctx context.Context, c *pendingCall, events call.Events) (fitted, error) {
	if isOverLimit(ctx) {
		return c.fit(call.Notef(call.Busy, "The gateway holds too many large calls, so this one did not run. Try it again shortly.")), nil
	}
	if c.Name == catalog.DiscoverTools {
		return g.discoverTools(ctx, c)
	}
	entry := c.entry(c.Name)
	if entry == nil {
		result, err := c.readResult(ctx)
		if err != nil && ctx.Err() != nil {
			result, err = call.Result{Status: call.Cancelled}, nil
		}
		return c.fit(result), err
	}
	runner := c.runners[entry.Runner]
	switch {
	case entry.Runner == "":
		return fitted{}, call.Errorf(call.NotRunnable, "tool %q has no spec.run, so the agent has to run it itself", c.Name)
	case runner == nil:
		return fitted{}, call.Errorf(call.NotRunnable, "tool %q runs on the ToolRunner %q, which does not exist", c.Name, entry.Runner)
	}
	result, err := runner.Call(ctx, &call.Invocation{
		ID: c.id, Session: runnerSession(ctx), Tool: c.Name, Digest: entry.Digest, Arguments: c.Arguments, MaxTokens: c.Manifest.ResultTokens(),
		Transfer: c.transfer, WantsOutput: c.wantsOutput, Modes: c.modes, Resume: c.resume,
	}, events)
	if err != nil && ctx.Err() != nil {
		result = call.Result{Status: call.Cancelled}
	} else if err != nil {
		return fitted{}, err
	}
	if result.Waiting != nil && c.modes != nil {
		return fitted{Result: result}, nil
	}
	g.links.Add(linkOwner(ctx), c.Name, result)
	if result.Status.IsSuccess() && c.transfer == nil {
		g.memory.Used(call.UserOf(ctx).ID, c.Name)
	}
	if g.options.OneCall {
		result.Kept = ""
	}
	return c.fitKept(withStructure(result, entry.OutputSchema), entry.Runner), nil
}

func (g *Gateway) discoverTools(ctx context.Context, c *pendingCall) (fitted, error) {
	var request selector.DiscoverRequest
	if json.Unmarshal(c.Arguments, &request) != nil {
		return fitted{}, mistakef(`%s takes {"query": "the task, in a few words"}, and may take a "group"`, c.Name)
	}
	// The transport is the agent's choice, and these arguments are the model's.
	request.Transport = ""
	found, err := g.discover(ctx, c.view, request)
	switch {
	case err == nil:
		// The selector has fitted it to the model, and a schema must not be cut.
		return fitted{Result: explained(call.OK, found.Text())}, nil
	case ctx.Err() != nil:
		return c.fit(call.Result{Status: call.Cancelled}), nil //nolint:nilerr // Cancellation is a status.
	case call.AsError(err).Code == call.BadRequest:
		return fitted{}, mistake(err.Error())
	}
	return fitted{}, err
}

func (g *Gateway) discover(ctx context.Context, v *view, request selector.DiscoverRequest) (selector.Discovery, error) {
	ctx, done := g.metrics.beginRanking(ctx, "discover")
	found, err := v.selector.Discover(ctx, request)
	done(found.Report, err)
	return found, err
}
