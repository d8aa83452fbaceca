package mcp

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/mcpclient"
	"github.com/toolcrib/toolcrib/internal/runner/upstream"
)

const (
	firstBackOff = 250 * time.Millisecond
	maxBackOff   = 10 * time.Second
	// logTokens is how much of a lost server's output goes in the log.
	logTokens = 500
)

// server keeps one connection to the MCP server, and makes another when a call needs it.
type server struct {
	*Backend
	// client makes requests for user, which is the call.User of the session's latest call.
	client *upstream.Client
	user   atomic.Value
	// open ends when the server is closed.
	open   context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	// modes are the questions that the session's first call could take.
	modes []call.Mode
	// replaces, unless it is nil, has to end first, since it may hold a port or a lock.
	replaces *server
	// lastUsed maps each session to the connection that served its last call.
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

func newServer(b *Backend) *server {
	s := &server{Backend: b}
	s.user.Store(call.User{})
	s.client = b.upstream.ActingFor(func() call.User { return s.user.Load().(call.User) })
	s.open, s.cancel = context.WithCancel(context.Background())
	return s
}

// close returns when nothing is left of the connection.
func (s *server) close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.tasks.Wait()
}

func isClosed(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}

// current returns the connection to use, which during a back-off is one that has ended. It is nil after close.
func (s *server) current() *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.connection
	if s.open.Err() != nil {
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
	ctx, c.drop = context.WithCancelCause(s.open)
	s.connection = c
	s.tasks.Go(func() { s.hold(ctx, c) })
	return c
}

// hold runs for as long as the connection lasts.
func (s *server) hold(ctx context.Context, c *connection) {
	defer c.drop(nil)
	if s.replaces != nil {
		s.replaces.close()
	}
	if s.config.URL != "" {
		c.ending = s.holdHTTP(ctx, c)
	} else {
		c.ending = s.holdProcess(ctx, c)
	}
	// A server that worked, or failed for the first time, is tried again at once.
	if !c.served.Load() && c.failures > 0 {
		c.retryAt = time.Now().Add(min(firstBackOff<<min(c.failures-1, 8), maxBackOff))
	}
	if s.open.Err() == nil {
		text, _ := c.ending.Text(logTokens)
		s.options.Logger.Warn("lost the MCP server", "reason", text)
	}
	close(c.ended)
	if c.client == nil {
		s.options.Connections.WithLabelValues(string(call.Failed)).Inc()
		close(c.ready)
	}
}
