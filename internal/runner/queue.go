package runner

import (
	"context"
	"slices"
	"sync"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

var (
	errStopping    = call.Errorf(call.Unavailable, "the runner is stopping")
	cancelledEarly = call.Notef(call.Cancelled, "The call was cancelled before it ran.")
)

// queue lets a fixed number of calls run at once. A free turn goes to the
// caller that has the fewest running.
type queue struct {
	// reserves keeps the last quarter of the turns for callers that have none,
	// so that one caller's long calls do not hold up another's.
	reserves bool
	stopping chan struct{}
	stop     func()

	mu          sync.Mutex
	concurrency int
	callers     map[string]*callerState
	waiting     []*ticket
	running     int
	// turns counts the turns ever given.
	turns uint64
}

type callerState struct {
	tickets, running int
	lastTurn         uint64
}

// ticket is a call's place in the queue, and then its turn.
type ticket struct {
	queue   *queue
	caller  string
	state   *callerState
	turn    chan struct{}
	running bool
}

func newQueue(reserves bool) *queue {
	q := &queue{reserves: reserves, stopping: make(chan struct{}), callers: map[string]*callerState{}}
	q.stop = sync.OnceFunc(func() { close(q.stopping) })
	return q
}

func (q *queue) setConcurrency(concurrency int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.concurrency = concurrency
	q.dispatch()
}

func (q *queue) takeTurn(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	// Jobs have a limit of their own, and a long wait for one must not keep other calls from running.
	if c.Query == nil && c.Granted.Run.Backend() == catalog.JobBackend {
		return next.Call(ctx, c, events)
	}
	t := q.join(c.Caller.Party())
	defer t.leave()
	if err := t.wait(ctx); ctx.Err() != nil {
		return cancelledEarly, nil
	} else if err != nil {
		return call.Result{}, err
	}
	return next.Call(ctx, c, events)
}

func (q *queue) join(caller string) *ticket {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.callers[caller] == nil {
		q.callers[caller] = &callerState{}
	}
	t := &ticket{queue: q, caller: caller, state: q.callers[caller], turn: make(chan struct{})}
	t.state.tickets++
	q.waiting = append(q.waiting, t)
	q.dispatch()
	return t
}

// wait blocks until the call may run. A stopping queue still honours a turn that was free.
func (t *ticket) wait(ctx context.Context) error {
	select {
	case <-t.turn:
		return nil
	default:
	}
	select {
	case <-t.turn:
		return nil
	case <-t.queue.stopping:
		return errStopping
	case <-ctx.Done():
		return ctx.Err()
	}
}

// leave gives up the ticket's place, or its turn.
func (t *ticket) leave() {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.running {
		t.state.running--
		q.running--
	} else {
		q.waiting = slices.DeleteFunc(q.waiting, func(other *ticket) bool { return other == t })
	}
	if t.state.tickets--; t.state.tickets == 0 {
		delete(q.callers, t.caller)
	}
	q.dispatch()
}

func (q *queue) dispatch() {
	for q.running < q.concurrency && len(q.waiting) > 0 {
		next := 0
		for i, t := range q.waiting {
			if t.state.comesBefore(q.waiting[next].state) {
				next = i
			}
		}
		t := q.waiting[next]
		if q.reserves && t.state.running > 0 && q.running >= q.concurrency-q.concurrency/4 {
			return
		}
		q.waiting = slices.Delete(q.waiting, next, next+1)
		q.running++
		q.turns++
		t.state.running++
		t.running, t.state.lastTurn = true, q.turns
		close(t.turn)
	}
}

func (s *callerState) comesBefore(other *callerState) bool {
	return s.running < other.running || s.running == other.running && s.lastTurn < other.lastTurn
}

func (q *queue) runningCount() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.running
}
