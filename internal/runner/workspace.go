package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
)

// openWorkspace waits for the caller's workspace, if the back end works in one.
func (r *Runner) openWorkspace(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	if !r.backends[c.Granted.Run.Backend()].inWorkspace {
		return next.Call(ctx, c, events)
	}
	w, release, err := r.workspaces.Open(ctx, c.Caller)
	if failed, ok := errors.AsType[*workspace.SetupError](err); ok {
		return failed.Result, nil
	}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return cancelledEarly, nil
	case errors.Is(err, errStopping), errors.Is(err, context.Canceled):
		return call.Result{}, errStopping
	default:
		r.log.Error("cannot prepare a workspace", "error", err)
		return call.Result{}, call.Errorf(call.Internal, "cannot prepare the workspace: %v", err)
	}
	defer release()
	result, err := next.Call(workspace.NewContext(ctx, w), c, events)
	result.Workspace = w.Generation
	return result, err
}

const (
	// minSetupTimeout lets a clone take longer than the calls that will use it.
	minSetupTimeout = 10 * time.Minute
	// logTokens is how much of a failed setup's output goes in the log.
	logTokens = 500
)

// runSetup takes a turn like any call, so that many new callers cannot start as many clones.
func (r *Runner) runSetup(ctx context.Context, w *workspace.Workspace) error {
	turn := r.queue.join(w.Work)
	defer turn.leave()
	if err := turn.wait(ctx); err != nil {
		return err
	}
	limits := process.Limits(r.limitsFor(&catalog.Run{}))
	limits.Timeout = max(limits.Timeout, minSetupTimeout)
	result := r.pool.Run(ctx, process.Command{
		Args: r.config.Workspace.Setup, Env: slices.Concat(r.env, w.Env()), Dir: w.Work, Sandbox: w.Sandbox, Limits: limits,
	}).ForCall()
	r.metrics.setups.WithLabelValues(string(result.Status)).Inc()
	if result.Status == call.OK || ctx.Err() != nil {
		return ctx.Err()
	}
	text, _ := result.Text(logTokens)
	r.log.Error("the workspace's setup failed", "workspace", w.Work, "status", result.Status, "output", text)
	// The exit code is left out of its field, where it would pass for the tool's.
	result.Status, result.ExitCode, result.Signal = call.Failed, nil, ""
	return &workspace.SetupError{Result: result.WithNote("The tool did not run: this is the output of the workspace's setup, which failed. The next call tries it again.")}
}
