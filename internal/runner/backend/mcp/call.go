package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/mcpclient"
	"github.com/toolcrib/toolcrib/internal/runner/process"
)

// StateLostNote tells the model that it is not talking to the server that it last did.
const StateLostNote = "The MCP server was restarted, or forgot its session, since your last call. Whatever it held in memory is gone."

// call sends a request a second time only when the server certainly did not act on the first.
func (s *server) call(ctx context.Context, invocation *call.Invocation, events call.Events) call.Result {
	if ctx.Err() != nil {
		return abandoned(ctx, invocation.Limits, "It did not run.")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := time.AfterFunc(invocation.Limits.Timeout, func() { cancel(context.DeadlineExceeded) })
	defer timeout.Stop()
	var asked atomic.Bool
	if ask := invocation.Ask; ask != nil {
		// A person's time is not the server's, whose limit starts again with the answer.
		invocation.Ask = func(ctx context.Context, question call.Question) (call.Answer, error) {
			asked.Store(true)
			timeout.Stop()
			defer timeout.Reset(invocation.Limits.Timeout)
			return ask(ctx, question)
		}
	}
	result, final := s.try(ctx, invocation, events)
	if !final {
		result, _ = s.try(ctx, invocation, events)
	}
	result.Asked = asked.Load()
	return result
}

func (s *server) send(ctx context.Context, client *mcpclient.Client, c *call.Invocation, events call.Events) (mcpclient.Result, error) {
	if c.Resource != "" {
		return client.ReadResource(ctx, c.Resource, c.Limits.KillAfterOutput)
	}
	request := mcpclient.Call{
		Name: c.Granted.Run.MCPTool, Arguments: c.Bound.JSON(), Mirrored: mcpclient.MirroredArguments(c.Granted.InputSchema),
		MaxBytes: c.Limits.KillAfterOutput, Events: events,
	}
	// Where sessions share a connection, one's question could reach another's user.
	if !s.options.Shared {
		request.Ask, request.Modes = c.Ask, c.Modes
	}
	return client.CallTool(ctx, request)
}

// try makes the call on the current connection. Unless the result is final, the call did not run and a new connection may serve it.
func (s *server) try(ctx context.Context, invocation *call.Invocation, events call.Events) (result call.Result, final bool) {
	c, limits := s.current(), invocation.Limits
	if c == nil {
		return call.Notef(call.Cancelled, "The session has ended, or the runner is shutting down."), true
	}
	if !await(ctx, c.ready) {
		return abandoned(ctx, limits, "The MCP server is still starting, so the call did not run."), true
	}
	if c.client == nil || isClosed(c.ended) {
		return c.report("The call did not run."), c.client == nil
	}

	reply, err := s.send(ctx, c.client, invocation, events)
	switch {
	case err == nil:
		c.served.Store(true)
		return s.noteLostState(invocation, c, resultOf(reply, limits.KeepOutput, invocation.Overflow.Stdout)), true
	case ctx.Err() != nil:
		if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
			s.probe(c)
		}
		result = abandoned(ctx, limits, "The MCP server was asked to stop, and may have acted already.")
		if errors.Is(err, mcpclient.ErrGarbled) {
			result = result.WithNote("Its reply may have been lost: " + mcpclient.ErrGarbled.Error() + ".")
		}
		return result, true
	case c.client.Broken():
		c.drop(err)
		if !await(ctx, c.ended) {
			return abandoned(ctx, limits, "The MCP server stopped."), true
		}
		if errors.Is(err, mcpclient.ErrNotDelivered) {
			return c.report("The call did not run."), false
		}
		if !errors.Is(err, mcpclient.ErrTooLarge) {
			return c.report("The call may have run in part, and was not repeated."), true
		}
	}
	return s.noteLostState(invocation, c, failureOf(err, limits)), true
}

// noteLostState tells each session once, in a result that its model reads.
func (s *server) noteLostState(invocation *call.Invocation, c *connection, result call.Result) call.Result {
	if invocation.Resource != "" {
		return result
	}
	if last, known := s.lastUsed.Swap(invocation.Caller.Session, c); known && last != c {
		return result.WithNote(StateLostNote)
	}
	return result
}

// await reports false if ctx ends before the event.
func await(ctx context.Context, event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-ctx.Done():
		return false
	}
}

// report is the result of a call on a connection that has ended.
func (c *connection) report(outcome string) call.Result {
	if wait := time.Until(c.retryAt); wait > 0 {
		outcome += " Try again in " + (wait.Truncate(time.Second) + time.Second).String() + "."
	}
	return c.ending.WithNote(outcome)
}

func abandoned(ctx context.Context, limits call.Limits, detail string) call.Result {
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return call.Notef(call.Timeout, "The call timed out after %s. %s", limits.Timeout, detail)
	}
	return call.Notef(call.Cancelled, "The call was cancelled. %s", detail)
}

func failureOf(err error, limits call.Limits) call.Result {
	if errors.Is(err, mcpclient.ErrTooLarge) {
		return call.Notef(call.OutputLimit, "The MCP server's reply was over %d bytes and was dropped. The call itself ran: ask for less.", limits.KillAfterOutput)
	}
	refusal, ok := errors.AsType[*mcpclient.ServerError](err)
	if !ok && errors.Is(err, mcpclient.ErrNotDelivered) {
		return call.Notef(call.Failed, "The MCP server cannot be reached, so the call did not run: %.1000v.", err)
	} else if !ok {
		return call.Notef(call.Failed, "The call to the MCP server failed, and was not repeated: %.1000v.", err)
	}
	result := call.Notef(call.Failed, "The MCP server answered with an error.")
	switch refusal.Code {
	case mcpclient.CodeInvalidParams:
		result.Status = call.InvalidArguments
	case mcpclient.CodeHeaderMismatch:
		result = result.WithNote("The tool may have changed since it was imported, which `toolcrib import --check` would show its owner.")
	}
	result.Content = []call.Block{{Kind: call.Text, Output: process.Keep(refusal.Message, limits.KeepOutput)}}
	return result
}

// resultOf passes a reply on as it came, unless its text is longer than keepOutput. Then overflow, unless it is nil, gets the whole text.
func resultOf(reply mcpclient.Result, keepOutput int64, overflow io.Writer) call.Result {
	result := call.Result{Status: call.OK, Content: reply.Content, Structured: reply.Structured, Meta: reply.Meta}
	if reply.IsError {
		result.Status = call.Failed
	}
	if reply.Dropped > 0 {
		result = result.WithNote(fmt.Sprintf("%d of the blocks in the MCP server's reply were malformed, and were left out.", reply.Dropped))
	}
	if int64(call.TextSize(reply.Content)) > keepOutput {
		text := call.Joined(reply.Content, call.Text).Head
		if kept := process.Keep(text, keepOutput); kept.Omitted > 0 {
			result.Content = call.ReplaceText(reply.Content, kept)
			if overflow != nil {
				_, _ = io.WriteString(overflow, text) // A failure is for the writer to remember.
			}
		}
	}
	return result
}
