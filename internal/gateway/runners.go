package gateway

import (
	"context"
	"sync/atomic"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const newWorkspaceNote = "your workspace is new: files from earlier calls are gone"

// runner is the way to one runner. It outlives reloads, and so do its connections.
type runner struct {
	endpoint snapshot.Endpoint
	send     call.Handler
	// workspace names the directory of the last result, as a string.
	workspace *atomic.Value
}

// dial returns the runners at these endpoints, keeping those that have not moved.
func (g *Gateway) dial(endpoints map[string]snapshot.Endpoint) map[string]*runner {
	var known map[string]*runner
	if v := g.view.Load(); v != nil {
		known = v.runners
	}
	runners := make(map[string]*runner, len(endpoints))
	for name, endpoint := range endpoints {
		r := runner{workspace: new(atomic.Value)}
		if old := known[name]; old != nil {
			r = *old
		}
		if r.send == nil || r.endpoint != endpoint {
			r.endpoint, r.send = endpoint, g.options.Dial(name, endpoint)
		}
		runners[name] = &r
	}
	return runners
}

// Call runs a tool, and tells the model if its earlier work has been lost.
func (r *runner) Call(ctx context.Context, c *call.Invocation, events call.Events) (call.Result, error) {
	result, err := r.send.Call(ctx, c, events)
	if ctx.Err() != nil {
		// Nobody reads this result, so news of the workspace waits for the next.
		if err != nil {
			result = call.Result{Status: call.Cancelled}
		}
		return result, nil
	}
	if err == nil && result.Workspace != "" {
		if last := r.workspace.Swap(result.Workspace); last != nil && last != result.Workspace {
			result.Notes = append([]string{newWorkspaceNote}, result.Notes...)
		}
	}
	return result, err
}
