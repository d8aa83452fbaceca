package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"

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
	result, err := g.askForLink(ctx, v, uri)
	if err != nil || result.Status == call.OK {
		return result.Content, err
	}
	text, _ := result.Text(v.Manifest.ResultTokens())
	if result.Status == call.InvalidArguments {
		return nil, call.Errorf(call.NotFound, "%s", text)
	}
	return nil, call.Errorf(call.Unavailable, "%s", text)
}

// askForLink asks the runner that gave the link. If another replica of a shared gateway saw that, each runner is asked in turn.
func (g *Gateway) askForLink(ctx context.Context, v *view, uri string) (call.Result, error) {
	tool, runners := g.links.Tool(linkOwner(ctx), uri), []string(nil)
	if entry := v.entry(tool); entry != nil && v.runners[entry.Runner] != nil {
		runners = []string{entry.Runner}
	} else if g.options.Shared {
		tool, runners = call.AnyLinkingTool, slices.Sorted(maps.Keys(v.runners))
	}
	var failure error
	for _, name := range runners {
		result, err := v.runners[name].Call(ctx, &call.Invocation{ID: rand.Text(), Session: runnerSession(ctx), Tool: tool, Resource: uri}, call.NoEvents)
		if err == nil {
			return result, nil
		} else if call.AsError(err).Code != call.NotFound {
			failure = err
		}
	}
	return call.Result{}, cmp.Or[error](failure, call.ErrNotLinked)
}
