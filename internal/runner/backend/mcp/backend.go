// Package mcp is the back end that passes calls to an MCP server, over stdio or HTTP.
package mcp

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/mcpclient"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	firstBackOff = 250 * time.Millisecond
	maxBackOff   = 10 * time.Second
	// logTokens is how much of a lost server's output goes in the log.
	logTokens = 500
)

// Options are what a Backend needs of its runner.
type Options struct {
	// Pool, Env and Workspace are for running a stdio server.
	Pool      *process.Pool
	Env       []string
	Workspace func(context.Context) (*workspace.Workspace, error)
	// Limits are the runner's own.
	Limits call.Limits
	Logger *slog.Logger
	// Connections counts attempts to connect, by status.
	Connections *prometheus.CounterVec
}

// Backend keeps one connection to a server, and makes another when a call needs it.
type Backend struct {
	options Options
	config  snapshot.MCPServer
	// open ends when the backend is closed.
	open   context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	// lastUsed maps each caller to the connection that served its last call.
	lastUsed sync.Map

	mu         sync.Mutex
	connection *connection
}

// connection is one MCP session, and over stdio one process.
type connection struct {
	// failures counts the connections before this one, in a row, that served no call.
	failures int
	served   atomic.Bool
	probing  atomic.Bool

	// ready is closed once client is set, or the connection has ended without one.
	ready  chan struct{}
	client *mcpclient.Client
	// drop ends the connection. ended is closed once nothing is left of it, and the fields after it are set.
	drop    context.CancelCauseFunc
	ended   chan struct{}
	ending  call.Result
	retryAt time.Time
}

// New returns a back end that has not connected yet.
func New(config snapshot.MCPServer, options Options) *Backend {
	b := &Backend{options: options, config: config}
	b.open, b.cancel = context.WithCancel(context.Background())
	return b
}

// Connect starts a connection without waiting for it.
func (b *Backend) Connect() { b.current() }

// Close returns when nothing is left of the connection.
func (b *Backend) Close() {
	b.mu.Lock()
	b.cancel()
	b.mu.Unlock()
	b.tasks.Wait()
}

func isClosed(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}

// current returns the connection to use, which during a back-off is one that has ended. It is nil after Close.
func (b *Backend) current() *connection {
	b.mu.Lock()
	defer b.mu.Unlock()
	last := b.connection
	if b.open.Err() != nil {
		return nil
	}
	if last != nil && (!isClosed(last.ended) || time.Now().Before(last.retryAt)) {
		return last
	}
	c := &connection{ready: make(chan struct{}), ended: make(chan struct{})}
	if last != nil && !last.served.Load() {
		c.failures = last.failures + 1
	}
	var ctx context.Context
	ctx, c.drop = context.WithCancelCause(b.open)
	b.connection = c
	b.tasks.Go(func() { b.hold(ctx, c) })
	return c
}

// hold runs for as long as the connection lasts.
func (b *Backend) hold(ctx context.Context, c *connection) {
	defer c.drop(nil)
	if b.config.URL != "" {
		c.ending = b.holdHTTP(ctx, c)
	} else {
		c.ending = b.holdProcess(ctx, c)
	}
	// A server that worked, or failed for the first time, is tried again at once.
	if !c.served.Load() && c.failures > 0 {
		c.retryAt = time.Now().Add(min(firstBackOff<<min(c.failures-1, 8), maxBackOff))
	}
	if b.open.Err() == nil {
		text, _ := c.ending.Text(logTokens)
		b.options.Logger.Warn("lost the MCP server", "reason", text)
	}
	close(c.ended)
	if c.client == nil {
		b.options.Connections.WithLabelValues(string(call.Failed)).Inc()
		close(c.ready)
	}
}
