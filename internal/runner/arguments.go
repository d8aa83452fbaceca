package runner

import (
	"context"
	"slices"

	"github.com/toolcrib/toolcrib/internal/call"
)

// bindArguments checks the model's arguments and completes them.
func bindArguments(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (result call.Result, err error) {
	if c.Bound, err = c.Granted.Binder.Bind(c.Arguments); err != nil {
		return call.Notef(call.InvalidArguments, "%v", err), nil
	}
	result, err = next.Call(ctx, c, events)
	result.Notes = slices.Concat(c.Bound.Notes, result.Notes)
	return result, err
}
