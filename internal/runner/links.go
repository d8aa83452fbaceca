package runner

import (
	"context"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

// rememberLinks records the resources that a result links to, which its caller may then read.
func (r *Runner) rememberLinks(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	result, err := next.Call(ctx, c, events)
	r.links.Add(c.Caller.Session, c.Tool, result)
	return result, err
}

// readLink takes a call that reads a resource off the path of the tools. A policy
// grants tools and not a server's resources, so only those that a tool gave can be read.
func (r *Runner) readLink() call.Step {
	read := call.Chain(call.HandlerFunc(r.run), r.checkGrant, requireMCP, r.admission.admit, r.sessions.enter, r.queue.takeTurn)
	return func(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
		if c.Resource == "" {
			return next.Call(ctx, c, events)
		}
		tool := r.links.Tool(c.Caller.Session, c.Resource)
		if tool == "" || c.Tool != tool && c.Tool != call.AnyLinkingTool {
			return call.Result{}, call.ErrNotLinked
		}
		c.Tool = tool
		entryOf(ctx).update(func(record *call.Record) { record.Tool = tool })
		return read.Call(ctx, c, events)
	}
}

// requireMCP refuses a link whose tool has since been given another back end, which would run the tool instead.
func requireMCP(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	if c.Granted.Run.Backend() != catalog.MCPBackend {
		return call.Result{}, call.ErrNotLinked
	}
	return next.Call(ctx, c, events)
}
