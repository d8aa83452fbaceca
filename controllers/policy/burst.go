package policy

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// A revision is made once no further object has been edited for a quiet period.
// That period grows with the length of the burst, so that one edit is published
// at once, and a slow kubectl apply does not fill the history.
const (
	minQuiet = 120 * time.Millisecond
	maxQuiet = 3 * time.Second
	// maxWait is the longest that an edit waits, if edits never stop.
	maxWait = time.Minute
)

// burst is a run of edits to a policy and its Tools. Losing it, as in a
// restart, only makes a revision come early. The zero value is ready.
type burst struct {
	mu      sync.Mutex
	objects map[types.UID]bool
	// started and grew are when the first and the latest object were added.
	started, grew time.Time
	// waitingSince is the time of the oldest edit that is in no revision, if any.
	waitingSince time.Time
}

func (b *burst) quiet() time.Duration { return min(minQuiet+b.grew.Sub(b.started), maxQuiet) }

func (b *burst) wait(now time.Time) time.Duration {
	if b.waitingSince.IsZero() {
		return 0
	}
	return max(0, min(b.quiet()-now.Sub(b.grew), maxWait-now.Sub(b.waitingSince)))
}

// add records an edit, and returns how long to wait before the next revision.
func (b *burst) add(object types.UID, now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waitingSince.IsZero() {
		// A slow client's second object comes after the revision of its first, and still continues the burst.
		if b.objects[object] || now.Sub(b.grew) > max(b.quiet(), 4*minQuiet) {
			b.started = now
		}
		b.objects, b.waitingSince = map[types.UID]bool{}, now
	}
	if !b.objects[object] {
		b.objects[object], b.grew = true, now
	}
	return b.wait(now)
}

// take returns how much longer to wait, and the time of the oldest edit that
// waits. With no wait left, it marks the edits so far as handled.
func (b *burst) take(now time.Time) (wait time.Duration, since time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	wait, since = b.wait(now), b.waitingSince
	if wait == 0 {
		b.waitingSince = time.Time{}
	}
	return wait, since
}
