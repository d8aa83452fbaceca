package gateway

import (
	"context"
	"crypto/rand"

	"github.com/toolcrib/toolcrib/internal/call"
)

// linkOwner tells a request's session from another user's of the same name.
func linkOwner(ctx context.Context) string { return call.UserOf(ctx).ID + " " + runnerSession(ctx) }

// readLink reads a resource from the server of the tool that linked to it. It is for the agent, and is not fitted to the model.
func (g *Gateway) readLink(ctx context.Context, uri string) ([]call.Block, error) {
	v, err := g.current("")
	if err != nil {
		return nil, err
	}
	tool := g.links.Tool(linkOwner(ctx), uri)
	entry := v.entry(tool)
	if entry == nil || v.runners[entry.Runner] == nil {
		return nil, call.ErrNotLinked
	}
	result, err := v.runners[entry.Runner].Call(ctx, &call.Invocation{ID: rand.Text(), Session: runnerSession(ctx), Tool: tool, Resource: uri}, call.NoEvents)
	if err != nil || result.Status == call.OK {
		return result.Content, err
	}
	text, _ := result.Text(v.Manifest.ResultTokens())
	if result.Status == call.InvalidArguments {
		return nil, call.Errorf(call.NotFound, "%s", text)
	}
	return nil, call.Errorf(call.Unavailable, "%s", text)
}
