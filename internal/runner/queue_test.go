package runner

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

func queueOf(concurrency int) *queue {
	q := newQueue(true)
	q.setConcurrency(concurrency)
	return q
}

func TestCallersTakeTurnsWhateverTheirBacklog(t *testing.T) {
	q := queueOf(1)
	var tickets []*ticket
	for _, caller := range "aaaaabbc" {
		tickets = append(tickets, q.join(string(caller)))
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
	a := newAdmission(false)
	a.setConcurrency(1)
	for caller := range 10 {
		for range 2 * a.maxPerCaller {
			a.enter(strconv.Itoa(caller), 0)
		}
	}
	if _, admitted := a.enter("new", 0); !admitted {
		t.Error("a caller with nothing in the runner was turned away")
	}
	for caller := range a.maxTotal {
		a.enter("pod"+strconv.Itoa(caller), 0)
	}
	if a.count() != a.maxTotal {
		t.Errorf("%d calls were admitted, want %d", a.count(), a.maxTotal)
	}
}

func TestLargeArgumentsAreBoundedTogether(t *testing.T) {
	a := newAdmission(false)
	a.setConcurrency(1)
	admits := func(bytes int) bool { _, admitted := a.enter("b", bytes); return admitted }
	leave, _ := a.enter("a", maxHeldBytes)
	if admits(1<<20) || !admits(100) {
		t.Error("want a large call turned away, and a small one admitted")
	}
	if leave(); !admits(1 << 20) {
		t.Error("the room was not given back")
	}
}

func TestOneUserCannotHoldAllOfASharedRunnersRoomForArguments(t *testing.T) {
	a := newAdmission(true)
	a.setConcurrency(1)
	var admit func(user string, session int) (admitted int)
	admit = func(user string, session int) (admitted int) {
		c := &call.Invocation{Caller: call.Caller{User: call.User{ID: user}, Session: user + strconv.Itoa(session)}, Arguments: make([]byte, 8<<20)}
		// Each call is still running when the user makes the next, in a new session.
		_, _ = a.admit(t.Context(), c, call.NoEvents, call.HandlerFunc(func(context.Context, *call.Invocation, call.Events) (call.Result, error) {
			if admitted = 1 + admit(user, session+1); admitted == 1 && user == "greedy" && admit("other", 0) == 0 {
				t.Error("another user was turned away")
			}
			return call.Result{}, nil
		}))
		return admitted
	}
	if admitted := admit("greedy", 0); admitted != 2 {
		t.Errorf("one user held %d calls of 8 MiB, want 2", admitted)
	}
}

func TestOnlyReservedTurnsAreIdleAndNoneIsGivenTwice(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		q := queueOf(rapid.IntRange(1, 8).Draw(t, "concurrency"))
		var tickets []*ticket
		for _, step := range rapid.SliceOfN(rapid.IntRange(-3, 20), 0, 100).Draw(t, "steps") {
			if step <= 0 {
				tickets = append(tickets, q.join(strconv.Itoa(step)))
			} else if len(tickets) > 0 {
				i := step % len(tickets)
				tickets[i].leave()
				tickets = slices.Delete(tickets, i, i+1)
			}
			running := len(slices.DeleteFunc(slices.Clone(tickets), func(t *ticket) bool { return !t.running }))
			starved := running < q.concurrency && slices.ContainsFunc(tickets, func(t *ticket) bool { return t.state.running == 0 })
			if running > q.concurrency || running < min(len(tickets), q.concurrency-q.concurrency/4) || starved || len(q.callers) > len(tickets) {
				t.Fatalf("%d of %d calls run, for %d callers", running, len(tickets), len(q.callers))
			}
		}
	})
}
