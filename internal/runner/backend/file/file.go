// Package file is the back end of the built-ins that read and write a workspace's files.
package file

import (
	"context"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/files"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
)

// Call is a call.HandlerFunc.
func Call(ctx context.Context, c *call.Invocation, _ call.Events) (call.Result, error) {
	w := workspace.FromContext(ctx)
	if c.Transfer != nil {
		// A transfer has no time limit while it makes progress.
		return call.Result{Status: call.OK}, w.Files.Transfer(ctx, c.Bound.JSON(), c.Transfer)
	}
	ctx, cancel := context.WithTimeout(ctx, c.Limits.Timeout)
	defer cancel()
	room := files.Room{Bytes: int(c.Limits.KeepOutput), Tokens: c.MaxTokens}
	return w.Files.Run(ctx, c.Granted.Run.Builtin, c.Bound.JSON(), w.Reads, room), nil
}
