package runner

import (
	"context"
	"sync"

	"github.com/toolcrib/toolcrib/internal/call"
)

// Arguments over smallBytes share maxHeldBytes, so that a full queue does not fill the memory.
const (
	smallBytes   = 64 << 10
	maxHeldBytes = 64 << 20
)

// admission bounds the calls that are in the runner, whether running or waiting.
type admission struct {
	// maxCallerBytes is one caller's part of maxHeldBytes.
	maxCallerBytes int

	mu                     sync.Mutex
	maxPerCaller, maxTotal int
	byCaller               map[string]held
	total                  held
}

type held struct{ calls, bytes int }

// newAdmission lets a caller hold all the memory for arguments only in a runner that it does not share.
func newAdmission(shared bool) *admission {
	a := &admission{maxCallerBytes: maxHeldBytes, byCaller: map[string]held{}}
	if shared {
		a.maxCallerBytes /= 4
	}
	return a
}

func (a *admission) setConcurrency(concurrency int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.maxPerCaller = max(8*concurrency, 128)
	a.maxTotal = 4 * a.maxPerCaller
}

func (a *admission) admit(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	leave, admitted := a.enter(c.Caller.Party(), len(c.Arguments))
	if !admitted {
		return call.Notef(call.Busy, "The runner has too many calls waiting, so this one did not run. Try it again shortly."), nil
	}
	defer leave()
	return next.Call(ctx, c, events)
}

// enter keeps the last quarter of the room for callers that have no call in the runner.
func (a *admission) enter(caller string, bytes int) (leave func(), admitted bool) {
	if bytes <= smallBytes {
		bytes = 0
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	own := a.byCaller[caller]
	if a.total.bytes+bytes > maxHeldBytes || own.bytes+bytes > a.maxCallerBytes {
		return nil, false
	}
	if a.total.calls >= a.maxTotal || own.calls >= a.maxPerCaller || own.calls > 0 && a.total.calls >= a.maxTotal-a.maxPerCaller {
		return nil, false
	}
	a.add(caller, +1, bytes)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.add(caller, -1, -bytes)
	}, true
}

func (a *admission) add(caller string, calls, bytes int) {
	own := a.byCaller[caller]
	a.total = held{a.total.calls + calls, a.total.bytes + bytes}
	if a.byCaller[caller] = (held{own.calls + calls, own.bytes + bytes}); own.calls+calls == 0 {
		delete(a.byCaller, caller)
	}
}

func (a *admission) count() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.total.calls
}
