package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/mcpclient"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
)

const (
	// minStartTimeout lets npx or uvx fetch a server before it answers.
	minStartTimeout = 2 * time.Minute
	// exitGrace is how long a server may take to exit once its input or output is closed.
	exitGrace = 500 * time.Millisecond
)

// handshake completes the connection with the client that connect returns.
func (s *server) handshake(ctx context.Context, c *connection, timeout time.Duration, connect func(context.Context) (*mcpclient.Client, error)) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	client, err := connect(ctx)
	switch {
	case errors.Is(err, mcpclient.ErrGarbled):
		return mcpclient.ErrGarbled
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("it did not answer the handshake within %s", timeout)
	case err != nil:
		return err
	}
	c.client = client
	s.options.Connections.WithLabelValues(string(call.OK)).Inc()
	close(c.ready)
	return nil
}

func (s *server) holdHTTP(ctx context.Context, c *connection) call.Result {
	err := s.handshake(ctx, c, s.options.Limits().Timeout, func(ctx context.Context) (*mcpclient.Client, error) {
		return mcpclient.OverHTTP(ctx, s.client, s.modes...)
	})
	if err != nil {
		return call.Notef(call.Failed, "The MCP server cannot be reached: %.1000v.", err)
	}
	defer c.client.Close()
	<-ctx.Done()
	return call.Notef(call.Failed, "The MCP server's session ended: %v.", context.Cause(ctx))
}

func (s *server) holdProcess(ctx context.Context, c *connection) call.Result {
	server, err := s.start(ctx)
	if ending, ok := errors.AsType[*workspace.SetupError](err); ok {
		return ending.Result
	}
	if err != nil {
		return call.Notef(call.Failed, "The MCP server cannot be started: %v.", err)
	}
	secrets := s.options.Secrets()
	err = s.handshake(ctx, c, max(s.options.Limits().Timeout, minStartTimeout), func(ctx context.Context) (*mcpclient.Client, error) {
		return mcpclient.OverStdio(ctx, server.Stdin, secrets.ForReplies().Stream(server.Stdout), s.modes...)
	})
	if err == nil {
		select {
		case <-server.Done():
		case <-ctx.Done():
		}
		// Closing its input is how a server is asked to exit.
		_ = server.Stdin.Close()
		err = context.Cause(ctx)
	}
	select {
	case <-server.Done():
	case <-time.After(exitGrace):
	}
	_ = server.Close()
	// A Secret may have changed since the server read it.
	return append(secrets, s.options.Secrets()...).FromFailure(describeExit(server.Wait(), err))
}

// describeExit says why a server's process ended, with its standard error.
func describeExit(exit process.Result, cause error) call.Result {
	result := call.Notef(call.Failed, "The MCP server stopped.")
	switch {
	case cause != nil && !errors.Is(cause, mcpclient.ErrClosed):
		result = call.Notef(call.Failed, "The MCP server was stopped: %.1000v.", cause)
	case exit.Status == call.MemoryLimit || exit.Status == call.ProcessLimit:
		result.Status, result.Notes = exit.Status, append(result.Notes, exit.Notes...)
	case exit.ExitCode != nil:
		result = call.Notef(call.Failed, "The MCP server exited with code %d.", *exit.ExitCode)
	case exit.Signal != "":
		result = call.Notef(call.Failed, "The MCP server was ended by %s.", exit.Signal)
	}
	result.Content = call.Streams(call.Output{}, exit.Stderr)
	return result
}

func (s *server) start(ctx context.Context) (*process.Process, error) {
	w, err := s.options.Workspace(ctx)
	if err != nil {
		return nil, err
	}
	limits := process.Limits(s.options.Limits())
	// Time and output are limited for each call, not for the server's whole life.
	limits.Timeout, limits.KillAfterOutput, limits.KeepOutput = 0, 0, min(limits.KeepOutput, 8<<10)
	command := process.Command{Args: s.config.Command, Env: slices.Concat(s.options.Env, w.Env()), Dir: s.options.Dir, Sandbox: w.Sandbox, Limits: limits}
	return s.options.Pool.Start(context.WithoutCancel(ctx), command)
}

// probe restarts a stdio server that has stopped answering altogether, as one stuck in a loop does.
func (s *server) probe(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.config.URL != "" || s.open.Err() != nil || !c.probing.CompareAndSwap(false, true) {
		return
	}
	s.tasks.Go(func() {
		defer c.probing.Store(false)
		timeout := s.options.Limits().Timeout
		ctx, cancel := context.WithTimeout(s.open, timeout)
		defer cancel()
		if errors.Is(c.client.Ping(ctx), context.DeadlineExceeded) {
			c.drop(fmt.Errorf("it answered nothing for %s", timeout))
		}
	})
}
