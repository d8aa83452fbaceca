// Package mcp is the back end that passes calls to an MCP server, over stdio or HTTP.
package mcp

import (
	"context"
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/redact"
	"github.com/toolcrib/toolcrib/internal/runner/upstream"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Options are what a Backend needs of its runner.
type Options struct {
	// Shared gives all sessions one connection, instead of one each.
	Shared bool
	// Pool, Env, Workspace and Dir are for running a stdio server.
	Pool      *process.Pool
	Env       []string
	Workspace func(context.Context) (*workspace.Workspace, error)
	Dir       string
	// Secrets returns what such a server must not pass on.
	Secrets func() redact.Environment
	// Limits returns the runner's own.
	Limits func() call.Limits
	Logger *slog.Logger
	// Connections counts attempts to connect, by status.
	Connections *prometheus.CounterVec
}

// Backend gives each session its own state in the server: a process, or an MCP session over HTTP.
type Backend struct {
	options  Options
	config   snapshot.MCPServer
	upstream *upstream.Client
	closing  sync.WaitGroup

	serversMu sync.Mutex
	bySession map[string]*server
	// spare is the server that the next new session gets, or with Shared that they all do.
	spare *server
}

// New returns a back end that has not connected yet.
func New(config snapshot.MCPServer, options Options) (b *Backend, err error) {
	// One connection cannot be several users'.
	options.Shared = options.Shared && !config.Auth.ActsForUsers()
	b = &Backend{options: options, config: config, bySession: map[string]*server{}}
	if b.upstream, err = upstream.New(config.Upstream()); err != nil {
		return nil, err
	}
	b.spare = newServer(b)
	return b, nil
}

// WarmUp starts the first session's connection, without waiting for it, unless that needs its user.
func (b *Backend) WarmUp() {
	if !b.config.Auth.ActsForUsers() {
		b.spare.current()
	}
}

// Call is a call.Handler.
func (b *Backend) Call(ctx context.Context, c *call.Invocation, events call.Events) (call.Result, error) {
	s := b.serverFor(ctx, c.Caller.Session, c.Modes)
	// A call that is over may have been given the spare, which is about to be another user's.
	if ctx.Err() == nil {
		s.user.Store(c.Caller.User)
	}
	return s.call(ctx, c, events), nil
}

func (b *Backend) serverFor(ctx context.Context, session string, modes []call.Mode) *server {
	b.serversMu.Lock()
	defer b.serversMu.Unlock()
	s := b.bySession[session]
	if s == nil {
		s = b.spare
		// A call whose session has just ended must not leave a server that nobody would close.
		if !b.options.Shared && ctx.Err() == nil && s.open.Err() == nil {
			if len(modes) > 0 {
				// The spare has told its server that nobody can be asked, and servers act on that.
				b.closing.Go(s.close)
				s = newServer(b)
				s.modes, s.replaces = modes, b.spare
			}
			b.bySession[session], b.spare = s, newServer(b)
		}
	}
	return s
}

// EndSession closes a session's connection in the background.
func (b *Backend) EndSession(session string) {
	b.serversMu.Lock()
	defer b.serversMu.Unlock()
	b.spare.lastUsed.Delete(session)
	if s := b.bySession[session]; s != nil {
		delete(b.bySession, session)
		b.closing.Go(s.close)
	}
}

// Close returns when nothing is left of any connection.
func (b *Backend) Close() {
	b.serversMu.Lock()
	defer b.serversMu.Unlock()
	b.closing.Go(b.spare.close)
	for _, s := range b.bySession {
		b.closing.Go(s.close)
	}
	b.closing.Wait()
}
