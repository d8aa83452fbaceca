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

// openWorkspace waits for the workspace, if the back end works in one.
func (r *Runner) openWorkspace(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	if !r.backends[c.Granted.Run.Backend()].inWorkspace {
		return next.Call(ctx, c, events)
	}
	w, err := r.awaitWorkspace(ctx)
	if failed, ok := errors.AsType[*workspace.SetupError](err); ok {
		return failed.Result, nil
	}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return cancelledEarly, nil //nolint:nilerr // A cancelled call is a result.
	case errors.Is(err, context.Canceled):
		return call.Result{}, errStopping
	default:
		r.log.Error("cannot prepare a workspace", "error", err)
		return call.Result{}, call.Errorf(call.Internal, "cannot prepare the workspace: %v", err)
	}
	s := ctx.Value(sessionKey{}).(*sessionState)
	r.sessions.sawWorkspace(s, w.Generation)
	return next.Call(workspace.NewContext(ctx, &workspace.View{Workspace: w, Reads: &s.reads}), c, events)
}

func (r *Runner) awaitWorkspace(ctx context.Context) (*workspace.Workspace, error) {
	if len(r.config.Workspace.Setup) == 0 {
		return r.workspace.Open(ctx, nil)
	}
	return r.workspace.Open(ctx, r.runSetup)
}

const (
	// minSetupTimeout lets a clone take longer than the calls that will use it.
	minSetupTimeout = 10 * time.Minute
	// logTokens is how much of a failed setup's output goes in the log.
	logTokens = 500

	setupFailedNote = "The tool did not run: this is the output of the workspace's setup, which failed. The next call tries it again."
)

func (r *Runner) runSetup(ctx context.Context, w *workspace.Workspace) error {
	limits := process.Limits(r.limitsFor(&catalog.Run{}))
	limits.Timeout = max(limits.Timeout, minSetupTimeout)
	result := r.pool.Run(ctx, process.Command{
		Args: r.config.Workspace.Setup, Env: slices.Concat(r.env, w.Env()), Dir: w.Work, Sandbox: w.Sandbox, Limits: limits,
	}).ForCall()
	r.metrics.setups.WithLabelValues(string(result.Status)).Inc()
	if result.Status == call.OK || ctx.Err() != nil {
		return ctx.Err()
	}
	result = r.secrets().FromFailure(result)
	text, _ := result.Text(logTokens)
	r.log.Error("the workspace's setup failed", "workspace", w.Work, "status", result.Status, "output", text)
	// The exit code is left out of its field, where it would pass for the tool's.
	result.Status, result.ExitCode, result.Signal = call.Failed, nil, ""
	return &workspace.SetupError{Result: result.WithNote(setupFailedNote)}
}
