// Package gateway is what an agent talks to: it serves each model's view of a policy's
// tools over HTTP and MCP, and passes calls on to the runners.
package gateway

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/gateway/mcp"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/version"
)

// Options configure a Gateway. Only Dial is required.
type Options struct {
	// Dial returns the way to a runner. It is asked again only when the endpoint changes.
	Dial func(runner string, e snapshot.Endpoint) Runner
	// Token, if set, must come as a bearer token with each HTTP request.
	Token string
	// VerifyUsers is set where the runners can verify a user's token too.
	VerifyUsers bool
	// Shared makes a gateway for clients outside the cluster, each of whose requests needs a user's token.
	Shared bool
	// Replicas is the HOST:PORT of all the replicas of a shared gateway.
	Replicas string
	// Session is logged for a call that names no session of its own.
	Session string
	// OneCall says that the runners end with the first call, so that no result can be read later.
	OneCall bool
	// OtherModels are those whose views Watch finds beside the pod's own.
	OtherModels []string
	// KeyDir holds the keys of the services that rank tools.
	KeyDir string
	// CallLog gets one JSON line for each call.
	CallLog io.Writer
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Gateway serves the snapshot that it last loaded. It is safe for concurrent use.
type Gateway struct {
	options       Options
	memory        *selector.Memory
	mcp           *mcp.Server
	metrics       *metrics
	calls         *callLog
	bodies        *bodyLimit
	links         call.Links
	requests      shares
	callsInFlight atomic.Int64

	loading sync.Mutex
	// view is read once by each request, so that it sees a single revision.
	view atomic.Pointer[view]
}

// New returns a gateway that answers "unavailable" until its first Load.
func New(o Options) *Gateway {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	g := &Gateway{options: o, memory: selector.NewMemory(), bodies: newBodyLimit(), links: call.NewLinks(), calls: &callLog{out: o.CallLog}}
	g.metrics = newMetrics(o.Metrics, &g.callsInFlight)
	g.mcp = g.newMCPServer("")
	return g
}

func (g *Gateway) newMCPServer(model string) *mcp.Server {
	server := mcp.NewServer("toolcrib", version.String(), func(ctx context.Context, request mcp.Call, events call.Events) (mcp.Result, error) {
		return g.callOverMCP(ctx, model, request, events)
	}, g.readLink)
	server.Forward = g.forward
	return server
}

// Load makes the gateway serve s. Requests in flight finish on the snapshot
// that they began with, and after an error that one is still served.
func (g *Gateway) Load(s *snapshot.Snapshot) error {
	g.loading.Lock()
	defer g.loading.Unlock()
	if err := g.checkShared(s); err != nil {
		return err
	}
	ranker, err := selector.New(s, selector.Options{
		KeyDir: g.options.KeyDir, Memory: g.memory, Logger: g.options.Logger, Observe: g.metrics.observeProvider,
	})
	if err != nil {
		return fmt.Errorf("revision %d: %w", s.Manifest.Revision, err)
	}
	next := newView(s, ranker, g.dial(s.Catalogue.Settings.Runners))
	next.mcp, next.users = g.mcp, g.verifierFor(s)
	if err := g.addOthers(next); err != nil {
		return fmt.Errorf("revision %d: %w", s.Manifest.Revision, err)
	}
	views := append(slices.Collect(maps.Values(next.others)), next)
	listed := make([][][]byte, len(views))
	for i, v := range views {
		if listed[i], err = v.mcpTools(); err != nil {
			return fmt.Errorf("revision %d: %w", s.Manifest.Revision, err)
		}
	}
	// A tool is callable before any client hears of it.
	g.view.Swap(next).endStreams(next)
	for i, v := range views {
		v.mcp.SetTools(listed[i])
		v.mcp.SetInstructions(v.Manifest.Instructions)
	}
	g.metrics.observeView(s)
	return nil
}

// Watch loads the snapshot in dir, and each one that follows it, until ctx
// ends. It calls loaded after each.
func (g *Gateway) Watch(ctx context.Context, dir string, loaded func()) {
	log := g.options.Logger
	snapshot.WatchViews(ctx, dir, g.options.OtherModels, func(s *snapshot.Snapshot) error {
		if err := g.Load(s); err != nil {
			return err
		}
		m := s.Manifest
		log.Info("serving a snapshot", "policy", m.Policy, "revision", m.Revision, "digest", m.Digest, "tier", m.Tier, "advertised", len(m.Tools), "hidden", m.Hidden)
		loaded()
		return nil
	}, func(err error) {
		if g.view.Load() == nil {
			log.Info("waiting for a snapshot", "dir", dir, "error", err)
		} else {
			g.metrics.loadFailures.Inc()
			log.Warn("keeping the last good snapshot", "error", err)
		}
	})
}

// ServeStdio serves MCP to one client, until its input or ctx ends.
func (g *Gateway) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	return g.mcp.ServeStdio(ctx, in, out)
}
