package gateway

import (
	"context"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Runner is a gateway's way to one ToolRunner.
type Runner interface {
	call.Handler
	// EndSession ends the session of that name, if there is one.
	EndSession(ctx context.Context, name string) error
}

// dial returns the runners at these endpoints. Those that have not changed keep their connections and their sessions' tickets.
func (g *Gateway) dial(endpoints map[string]snapshot.Endpoint) map[string]Runner {
	last := g.view.Load()
	runners := make(map[string]Runner, len(endpoints))
	for name, endpoint := range endpoints {
		if last != nil && last.runners[name] != nil && last.Catalogue.Settings.Runners[name] == endpoint {
			runners[name] = last.runners[name]
		} else {
			runners[name] = g.options.Dial(name, endpoint)
		}
	}
	return runners
}
