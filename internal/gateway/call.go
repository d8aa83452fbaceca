package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/selector"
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
	Text       string            `json:"text"`
	IsError    bool              `json:"isError"`
	Status     call.Status       `json:"status"`
	ExitCode   *int              `json:"exitCode,omitempty"`
	Truncated  bool              `json:"truncated"`
	Cached     bool              `json:"cached"`
	Structured json.RawMessage   `json:"structured,omitempty"`
	Media      []json.RawMessage `json:"media,omitempty"`
}

// Call calls a tool. Whatever the model should read is a reply; an error, a
// *call.Error, is for the agent's author.
func (g *Gateway) Call(ctx context.Context, request CallRequest) (CallReply, error) {
	v, err := g.current()
	if err != nil {
		return CallReply{}, err
	}
	return g.call(ctx, invocation{view: v, CallRequest: request})
}

// invocation is one call on its way through the gateway.
type invocation struct {
	*view
	CallRequest
	// via is the gateway's tool through which Name was called, if any.
	via string
	// overMCP says that the client takes content blocks of any kind.
	overMCP bool
}

// mistake is a fault in what the model wrote, which it can mend once it reads of it.
type mistake string

func (m mistake) Error() string { return string(m) }

func mistakef(format string, args ...any) error { return mistake(fmt.Sprintf(format, args...)) }

func (g *Gateway) call(ctx context.Context, c invocation) (CallReply, error) {
	started := time.Now()
	g.metrics.callsInFlight.Add(1)
	defer g.metrics.callsInFlight.Add(-1)

	err := c.resolve()
	// The name is the model's own text until it is known to be a tool's.
	tool := clip(c.Name, maxNameBytes)
	ctx, span := telemetry.StartCall(ctx, c.Manifest.Policy, tool)
	var reply CallReply
	if err == nil {
		reply, err = g.run(ctx, c)
	}
	if m, ok := errors.AsType[mistake](err); ok {
		reply, err = c.fit(call.Result{Status: call.InvalidArguments, Stdout: call.Output{Head: string(m)}}), nil
	}

	status := cmp.Or(string(reply.Status), outcome(err))
	took := time.Since(started)
	span.End(status)
	g.metrics.observeCall(status, reply, took)
	g.calls.write(call.LogLine{
		Time: started.UTC(), Event: call.LogEvent, Policy: c.Manifest.Policy, Revision: c.Manifest.Revision,
		Session: cmp.Or(sessionOf(ctx), g.options.Session), Model: c.Manifest.Model, ContextWindow: c.Manifest.ContextWindow,
		Tool: tool, Via: c.via, Status: status, DurationMs: float64(took.Microseconds()) / 1000,
	})
	return reply, err
}

// resolve checks the call, and makes one through call_tool or its twin the call inside it.
func (c *invocation) resolve() error {
	if err := c.admit(); err != nil || !call.IsCallTool(c.Name) {
		return err
	}
	name, arguments, err := call.Unwrap(c.Name, c.Arguments, c.Catalogue.InputSchema)
	if err != nil {
		return mistake(err.Error())
	}
	c.via, c.Name, c.Arguments = c.Name, name, arguments
	return c.admit()
}

// admit checks that the tool may be called, and makes its arguments an object.
func (c *invocation) admit() (err error) {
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
func (c *invocation) nearName() string {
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

func (c *invocation) isActive(name string) bool {
	return c.Active == nil || slices.Contains(c.Active, name)
}

func (g *Gateway) run(ctx context.Context, c invocation) (CallReply, error) {
	if c.Name == catalog.DiscoverTools {
		return g.discoverTools(ctx, c)
	}
	entry := c.entry(c.Name)
	runner := c.runners[entry.Runner]
	switch {
	case entry.Runner == "":
		return CallReply{}, call.Errorf(call.NotRunnable, "tool %q has no spec.run, so the agent has to run it itself", c.Name)
	case runner == nil:
		return CallReply{}, call.Errorf(call.NotRunnable, "tool %q runs on the ToolRunner %q, which does not exist", c.Name, entry.Runner)
	}
	result, err := runner.call(ctx, call.Request{Tool: c.Name, Arguments: c.Arguments, MaxTokens: c.Manifest.ResultTokens()})
	if err != nil {
		return CallReply{}, err
	}
	if result.Status == call.OK {
		g.memory.Used(c.Name)
	}
	return c.fit(withStructure(result, entry.OutputSchema)), nil
}

func (g *Gateway) discoverTools(ctx context.Context, c invocation) (CallReply, error) {
	var request selector.DiscoverRequest
	if json.Unmarshal(c.Arguments, &request) != nil {
		return CallReply{}, mistakef(`%s takes {"query": "the task, in a few words"}, and may take a "group"`, c.Name)
	}
	found, err := g.discover(ctx, c.view, request)
	switch {
	case err == nil:
		// The selector has fitted it to the model, and a schema must not be cut.
		return CallReply{Text: found.Text(), Status: call.OK}, nil
	case ctx.Err() != nil:
		return c.fit(call.Result{Status: call.Cancelled}), nil //nolint:nilerr // Cancellation is a status.
	case call.AsError(err).Code == call.BadRequest:
		return CallReply{}, mistake(err.Error())
	}
	return CallReply{}, err
}

func (g *Gateway) discover(ctx context.Context, v *view, request selector.DiscoverRequest) (selector.Discovery, error) {
	ctx, done := g.metrics.beginRanking(ctx, "discover")
	found, err := v.selector.Discover(ctx, request)
	done(found.Report, err)
	return found, err
}

// outcome names how something ended, from a small set of words.
func outcome(err error) string {
	if err == nil {
		return string(call.OK)
	}
	return string(call.AsError(err).Code)
}
