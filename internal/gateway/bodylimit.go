package gateway

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/gateway/mcp"
)

const (
	// Requests over smallBodyBytes share maxHeldBytes.
	smallBodyBytes = 64 << 10
	maxHeldBytes   = 64 << 20
	// overflowTimeout bounds a request that is read only to be refused, since others wait behind it.
	overflowTimeout = 10 * time.Second
)

// bodyLimit bounds the memory that large requests hold together.
type bodyLimit struct {
	held  *semaphore.Weighted
	users shares
	// overflow lets one more request be read at a time, only to be told that the
	// gateway is busy. An MCP reply needs the request's ID, which can be at its very end.
	overflow *semaphore.Weighted
}

func newBodyLimit() *bodyLimit {
	return &bodyLimit{held: semaphore.NewWeighted(maxHeldBytes), overflow: semaphore.NewWeighted(1)}
}

type overLimitKey struct{}

// admit returns once the request's body may be read. Its context then says whether it isOverLimit.
func (l *bodyLimit) admit(ctx context.Context, w http.ResponseWriter, r *http.Request) (_ context.Context, release func()) {
	size := min(r.ContentLength, mcp.MaxMessageBytes)
	if size < 0 {
		// A client that states no length usually sends little, so its start is read to find out.
		start, _ := io.ReadAll(io.LimitReader(r.Body, smallBodyBytes+1)) // An error comes again at the next read.
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
		if size = int64(len(start)); size > smallBodyBytes {
			size = mcp.MaxMessageBytes
		}
	}
	if size <= smallBodyBytes {
		return ctx, func() {}
	}
	if user := call.UserOf(ctx).ID; l.users.take(user, size, maxUserHeldBytes) {
		if l.held.TryAcquire(size) {
			return ctx, func() { l.held.Release(size); l.users.release(user, size) }
		}
		l.users.release(user, size)
	}
	_ = l.overflow.Acquire(context.WithoutCancel(ctx), 1) // Only a context that ends can make it fail.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(overflowTimeout))
	// Only a call is refused, and a subscription would otherwise keep the one place for ever.
	ctx, cancel := context.WithTimeout(ctx, overflowTimeout)
	return context.WithValue(ctx, overLimitKey{}, true), func() { cancel(); l.overflow.Release(1) }
}

func isOverLimit(ctx context.Context) bool { return ctx.Value(overLimitKey{}) != nil }
