package policy

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// replay feeds edits to the rule on a simulated clock. It returns how long the
// oldest edit of each revision waited.
func replay(edits int, object func(i int) int, gap func() time.Duration) (waits []time.Duration) {
	var b burst
	now := time.Unix(1e9, 0)
	for i := range edits {
		due := now.Add(b.add(types.UID(fmt.Sprint(object(i))), now))
		now = now.Add(gap())
		if !due.After(now) || i == edits-1 {
			_, since := b.take(due)
			waits = append(waits, due.Sub(since))
		}
	}
	return waits
}

func distinct(i int) int { return i }
func same(int) int       { return 0 }

func every(gap time.Duration) func() time.Duration { return func() time.Duration { return gap } }

func TestAThousandToolsMakeAtMostThreeRevisions(t *testing.T) {
	for _, mean := range []time.Duration{time.Millisecond, 10 * time.Millisecond, 40 * time.Millisecond, 100 * time.Millisecond} {
		for seed := range uint64(50) {
			random := rand.New(rand.NewPCG(seed, 1))
			uneven := func() time.Duration { return time.Duration((0.5 + random.ExpFloat64()/2) * float64(mean)) }
			if got := len(replay(1000, distinct, uneven)); got > 3 {
				t.Errorf("one Tool every %s (seed %d) made %d revisions", mean, seed, got)
			}
		}
	}
}

func TestASlowClientCostsOneEarlyRevision(t *testing.T) {
	if got := len(replay(200, distinct, every(240*time.Millisecond))); got != 2 {
		t.Errorf("got %d revisions, want the first Tool's and then everything's", got)
	}
}

func TestLoneEditsWaitOnlyTheShortestTime(t *testing.T) {
	for name, waits := range map[string][]time.Duration{
		"one Tool again and again": replay(20, same, every(200*time.Millisecond)),
		"a Tool a second":          replay(20, distinct, every(time.Second)),
	} {
		if len(waits) != 20 {
			t.Errorf("%s: %d revisions of 20 edits", name, len(waits))
		}
		for _, wait := range waits {
			if wait != minQuiet {
				t.Errorf("%s: an edit waited %s", name, wait)
			}
		}
	}
}

func TestSteadyEditsNeverStarvePublishing(t *testing.T) {
	for _, c := range []struct {
		object func(int) int
		limit  time.Duration
	}{{same, minQuiet}, {distinct, maxWait}} {
		waits := replay(10_000, c.object, every(50*time.Millisecond))
		if len(waits) < 8 {
			t.Errorf("%d revisions in 500 s", len(waits))
		}
		for _, wait := range waits {
			if wait > c.limit {
				t.Errorf("an edit waited %s, past %s", wait, c.limit)
			}
		}
	}
}
