package runner

import (
	"context"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

// checkTransfer lets a file be downloaded only through Read, and uploaded only through Write.
// A transfer has no time limit, so unlike other calls it is ended when its grant is withdrawn.
func (r *Runner) checkTransfer(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	if c.Transfer == nil {
		return next.Call(ctx, c, events)
	}
	if c.Granted.Transfers() != catalog.TransferBuiltin(c.Transfer.Upload) {
		return call.Result{}, call.Errorf(call.Forbidden, "the tool %q does not allow this transfer", c.Tool)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for ctx.Err() == nil && r.isGranted(c.Caller, c.Tool) {
			time.Sleep(250 * time.Millisecond)
		}
	}()
	return next.Call(ctx, c, events)
}

// unlessTransfer skips a step for a transfer.
func unlessTransfer(step call.Step) call.Step {
	return func(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
		if c.Transfer != nil {
			return next.Call(ctx, c, events)
		}
		return step(ctx, c, events, next)
	}
}
