package runner

import (
	"context"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

// checkTransfer lets a file be downloaded only through Read, and uploaded only through Write.
func checkTransfer(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	if c.Transfer != nil && c.Granted.Transfers() != catalog.TransferBuiltin(c.Transfer.Upload) {
		return call.Result{}, call.Errorf(call.Forbidden, "the tool %q does not allow this transfer", c.Tool)
	}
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
