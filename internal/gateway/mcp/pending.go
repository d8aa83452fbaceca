package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
)

// errWithdrawn is the cause of a request that its client cancelled.
var errWithdrawn = errors.New("cancelled by the client")

// pending holds the requests in flight that a notification can cancel.
type pending struct {
	// cancels maps a requestKey to a *context.CancelCauseFunc.
	cancels sync.Map
}

type requestKey struct{ session, id string }

// track makes work cancellable at once, and returns the function that runs it.
// A request that was cancelled gets no reply.
func (p *pending) track(ctx context.Context, session string, id json.RawMessage, work func(context.Context) reply) func() reply {
	if session == "" {
		return func() reply { return work(ctx) }
	}
	key := requestKey{session, string(id)}
	ctx, cancel := context.WithCancelCause(ctx)
	p.cancels.Store(key, &cancel)
	return func() reply {
		defer cancel(nil)
		defer p.cancels.CompareAndDelete(key, &cancel)
		answer := work(ctx)
		if errors.Is(context.Cause(ctx), errWithdrawn) {
			return reply{}
		}
		return answer
	}
}

func (p *pending) cancel(session string, id json.RawMessage) {
	if cancel, ok := p.cancels.Load(requestKey{session, string(id)}); ok {
		(*cancel.(*context.CancelCauseFunc))(errWithdrawn)
	}
}
