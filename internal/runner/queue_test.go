package runner

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/testkit"
)

// enqueue leaves a ticket waiting, or running, without blocking.
func enqueue(q *queue, caller string) *ticket {
	t := q.admit(caller, 0)
	if t != nil {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = t.wait(ctx)
	}
	return t
}

func TestCallersTakeTurnsWhateverTheirBacklog(t *testing.T) {
	q := newQueue(1)
	var tickets []*ticket
	for _, caller := range "aaaaabbc" {
		tickets = append(tickets, enqueue(q, string(caller)))
	}
	var order string
	for len(tickets) > 0 {
		i := slices.IndexFunc(tickets, func(t *ticket) bool { return t.running })
		order += tickets[i].caller
		tickets[i].leave()
		tickets = slices.Delete(tickets, i, i+1)
	}
	if want := "abcabaaa"; order != want {
		t.Errorf("ran in the order %s, want %s", order, want)
	}
}

func TestGreedyCallersLeaveRoomForANewOne(t *testing.T) {
	q := newQueue(1)
	for caller := range 10 {
		for range 2 * q.maxPerCaller {
			q.admit(strconv.Itoa(caller), 0)
		}
	}
	if q.admit("new", 0) == nil {
		t.Error("a caller with nothing in the queue was turned away")
	}
	for caller := range q.maxTotal {
		q.admit("pod"+strconv.Itoa(caller), 0)
	}
	if q.admitted != q.maxTotal {
		t.Errorf("%d calls were admitted, want %d", q.admitted, q.maxTotal)
	}
}

func TestLargeArgumentsAreBoundedTogether(t *testing.T) {
	q := newQueue(1)
	large := q.admit("a", maxHeldBytes)
	if q.admit("b", 1<<20) != nil || q.admit("b", 100) == nil {
		t.Error("want a large call turned away, and a small one admitted")
	}
	if large.leave(); q.admit("b", 1<<20) == nil {
		t.Error("the room was not given back")
	}
}

func TestNoTurnIsIdleOrGivenTwice(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		q := newQueue(rapid.IntRange(1, 4).Draw(t, "concurrency"))
		var tickets []*ticket
		for _, step := range rapid.SliceOfN(rapid.IntRange(-3, 20), 0, 100).Draw(t, "steps") {
			if step <= 0 {
				tickets = append(tickets, enqueue(q, strconv.Itoa(step)))
			} else if len(tickets) > 0 {
				i := step % len(tickets)
				tickets[i].leave()
				tickets = slices.Delete(tickets, i, i+1)
			}
			running := len(slices.DeleteFunc(slices.Clone(tickets), func(t *ticket) bool { return !t.running }))
			if running != min(len(tickets), q.concurrency) || len(q.callers) > len(tickets) {
				t.Fatalf("%d of %d calls run, for %d callers", running, len(tickets), len(q.callers))
			}
		}
	})
}
