package runner

import (
	"context"
	"errors"
	"slices"
	"sync"
)

var errStopping = errors.New("the runner is stopping")

// Arguments over smallBytes share maxHeldBytes, so that a full queue is not a full memory.
const (
	smallBytes   = 64 << 10
	maxHeldBytes = 64 << 20
)

// queue lets a fixed number of calls run at once. A free turn goes to the
// caller that has the fewest running, so that one caller's backlog delays
// another by one call at most.
type queue struct {
	concurrency, maxPerCaller, maxTotal int
	stopping                            chan struct{}
	stopOnce                            sync.Once

	mu        sync.Mutex
	callers   map[string]*load
	waiting   []*ticket
	admitted  int
	running   int
	heldBytes int
	// turns counts the turns ever given.
	turns uint64
}

// load is one caller's share of the queue.
type load struct {
	admitted, running int
	lastTurn          uint64
}

// ticket is a call's place, from its admission until it leaves.
type ticket struct {
	queue   *queue
	caller  string
	load    *load
	turn    chan struct{}
	running bool
	bytes   int
}

func newQueue(concurrency int) *queue {
	perCaller := max(8*concurrency, 128)
	return &queue{
		concurrency: concurrency, maxPerCaller: perCaller, maxTotal: 4 * perCaller,
		stopping: make(chan struct{}), callers: map[string]*load{},
	}
}

// admit returns nil when the queue is full. Its last quarter is kept for callers that have nothing in it.
func (q *queue) admit(caller string, bytes int) *ticket {
	q.mu.Lock()
	defer q.mu.Unlock()
	if bytes <= smallBytes {
		bytes = 0
	} else if q.heldBytes+bytes > maxHeldBytes {
		return nil
	}
	l, present := q.callers[caller]
	if q.admitted >= q.maxTotal || present && (l.admitted >= q.maxPerCaller || q.admitted >= q.maxTotal-q.maxPerCaller) {
		return nil
	}
	if !present {
		l = &load{}
		q.callers[caller] = l
	}
	l.admitted++
	q.admitted++
	q.heldBytes += bytes
	return &ticket{queue: q, caller: caller, load: l, bytes: bytes, turn: make(chan struct{})}
}

// wait blocks until the call may run.
func (t *ticket) wait(ctx context.Context) error {
	q := t.queue
	q.mu.Lock()
	q.waiting = append(q.waiting, t)
	q.dispatch()
	running := t.running
	q.mu.Unlock()
	if running {
		return nil
	}
	select {
	case <-t.turn:
		return nil
	case <-q.stopping:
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
		t.load.running--
		q.running--
	} else {
		q.waiting = slices.DeleteFunc(q.waiting, func(other *ticket) bool { return other == t })
	}
	q.admitted--
	q.heldBytes -= t.bytes
	if t.load.admitted--; t.load.admitted == 0 {
		delete(q.callers, t.caller)
	}
	q.dispatch()
}

func (q *queue) dispatch() {
	for q.running < q.concurrency && len(q.waiting) > 0 {
		next := 0
		for i, t := range q.waiting {
			if t.load.isOwedMoreThan(q.waiting[next].load) {
				next = i
			}
		}
		t := q.waiting[next]
		q.waiting = slices.Delete(q.waiting, next, next+1)
		q.running++
		q.turns++
		t.load.running++
		t.running, t.load.lastTurn = true, q.turns
		close(t.turn)
	}
}

func (l *load) isOwedMoreThan(other *load) bool {
	return l.running < other.running || l.running == other.running && l.lastTurn < other.lastTurn
}

// stop turns away the calls that would have to wait.
func (q *queue) stop() { q.stopOnce.Do(func() { close(q.stopping) }) }

func (q *queue) depth() (running, waiting int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.running, q.admitted - q.running
}
