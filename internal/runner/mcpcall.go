package runner

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/mcpclient"
	"github.com/toolcrib/toolcrib/internal/runner/process"
)

// call sends a request a second time only when the server certainly did not act on the first.
func (s *mcpServer) call(ctx context.Context, j *job, limits process.Limits) call.Result {
	request := mcpclient.Call{Name: j.tool.Run.MCPTool, Arguments: j.bound.Arguments.Marshal(), Mirrored: j.tool.mirrored, MaxBytes: limits.KillAfterOutput}
	result, final := s.try(ctx, request, limits)
	if !final {
		result, _ = s.try(ctx, request, limits)
	}
	return result
}

// try makes the call on the current link. Unless the result is final, the call did not run and a new link may serve it.
func (s *mcpServer) try(ctx context.Context, request mcpclient.Call, limits process.Limits) (result call.Result, final bool) {
	l := s.current()
	if l == nil {
		return noted(call.Cancelled, "The runner is shutting down."), true
	}
	if !await(ctx, l.ready) {
		return abandoned(ctx, limits, "The MCP server is still starting, so the call did not run."), true
	}
	if l.client == nil || isClosed(l.ended) {
		return l.report("The call did not run."), l.client == nil
	}

	reply, err := l.client.CallTool(ctx, request)
	switch {
	case err == nil:
		l.served.Store(true)
		return resultOf(reply, limits.KeepOutput), true
	case ctx.Err() != nil:
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			s.probe(l)
		}
		result = abandoned(ctx, limits, "The MCP server was asked to stop, and may have acted already.")
		if errors.Is(err, mcpclient.ErrGarbled) {
			result.Notes = append(result.Notes, "Its reply may have been lost: "+mcpclient.ErrGarbled.Error()+".")
		}
		return result, true
	case l.client.Broken():
		l.drop(err)
		if !await(ctx, l.ended) {
			return abandoned(ctx, limits, "The MCP server stopped."), true
		}
		if errors.Is(err, mcpclient.ErrNotDelivered) {
			return l.report("The call did not run."), false
		}
		if !errors.Is(err, mcpclient.ErrTooLarge) {
			return l.report("The call may have run in part, and was not repeated."), true
		}
	}
	return failureOf(err, limits), true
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

// report is the result of a call on a link that has ended.
func (l *link) report(outcome string) call.Result {
	result := l.ending
	if wait := time.Until(l.retryAt); wait > 0 {
		outcome += " Try again in " + (wait.Truncate(time.Second) + time.Second).String() + "."
	}
	result.Notes = append(slices.Clip(result.Notes), outcome)
	return result
}

func abandoned(ctx context.Context, limits process.Limits, detail string) call.Result {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return noted(call.Timeout, "The call timed out after %s. %s", limits.Timeout, detail)
	}
	return noted(call.Cancelled, "The call was cancelled. %s", detail)
}

func failureOf(err error, limits process.Limits) call.Result {
	if errors.Is(err, mcpclient.ErrTooLarge) {
		return noted(call.OutputLimit, "The MCP server's reply was over %d bytes and was dropped. The call itself ran: ask for less.", limits.KillAfterOutput)
	}
	refusal, ok := errors.AsType[*mcpclient.ServerError](err)
	if !ok && errors.Is(err, mcpclient.ErrNotDelivered) {
		return noted(call.Failed, "The MCP server cannot be reached, so the call did not run: %.1000v.", err)
	} else if !ok {
		return noted(call.Failed, "The call to the MCP server failed, and was not repeated: %.1000v.", err)
	}
	result := noted(call.Failed, "The MCP server answered with an error.")
	switch refusal.Code {
	case mcpclient.CodeInvalidParams:
		result.Status = call.InvalidArguments
	case mcpclient.CodeHeaderMismatch:
		result.Notes = append(result.Notes, "The tool may have changed since it was imported, which `toolcrib import --check` would show its owner.")
	}
	result.Stderr = process.Keep(refusal.Message, limits.KeepOutput)
	return result
}

// resultOf keeps text as it keeps a command's output, and passes the rest on as it came.
func resultOf(reply mcpclient.Result, keepOutput int64) call.Result {
	result := call.Result{Status: call.OK}
	if reply.IsError {
		result.Status = call.Failed
	}
	result.Structured = reply.Structured
	if reply.Dropped > 0 {
		result.Notes = []string{"A part of the MCP server's reply was malformed, and was left out."}
	}
	var texts []string
	for _, block := range reply.Content {
		var decoded struct{ Text string }
		if block.Kind == call.Text && json.Unmarshal(block.JSON, &decoded) == nil {
			texts = append(texts, decoded.Text)
		} else {
			result.Media = append(result.Media, block.JSON)
		}
	}
	result.Stdout = process.Keep(strings.Join(texts, "\n"), keepOutput)
	return result
}
