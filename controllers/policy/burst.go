package policy

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A revision is made once edits have stopped for a quiet period, or have been
// held for too long. Both times grow with the number of objects in the burst,
// so one edit goes out at once and a thousand go out together.
const (
	minQuiet       = 120 * time.Millisecond
	quietPerObject = 20 * time.Millisecond
	maxQuiet       = 3 * time.Second

	minHold       = 2 * time.Second
	holdPerObject = 250 * time.Millisecond
	maxHold       = time.Minute

	// minBurstGap lets a slow burst outlast a revision made after its first edit.
	minBurstGap = 500 * time.Millisecond
)

// burst is a run of edits to a policy and its Tools.
type burst struct {
	objects map[types.UID]bool
	// started and grew are when the first and the latest object joined.
	started, grew time.Time
	lastEdit      time.Time
	// heldSince is the time of the oldest edit that is in no revision, if any.
	heldSince time.Time
}

// quiet grows with the burst's duration too, which makes it longer than the
// gaps of a steady client, however slow, from the second edit on.
func (b *burst) quiet() time.Duration {
	return min(minQuiet+b.grew.Sub(b.started)+time.Duration(len(b.objects)-1)*quietPerObject, maxQuiet)
}

// wait is how much longer the next revision is held back.
func (b *burst) wait(now time.Time) time.Duration {
	if b.heldSince.IsZero() {
		return 0
	}
	hold := min(minHold+time.Duration(len(b.objects))*holdPerObject, maxHold)
	return max(0, min(b.lastEdit.Add(b.quiet()).Sub(now), b.heldSince.Add(hold).Sub(now)))
}

func (b *burst) over(now time.Time) bool {
	return b.heldSince.IsZero() && now.Sub(b.lastEdit) > max(b.quiet(), minBurstGap)
}

// bursts says when each policy is due a revision. Losing it, as in a restart,
// only makes one come early.
type bursts struct {
	mu       sync.Mutex
	byPolicy map[client.ObjectKey]*burst
}

// edited notes an edit, and returns how long to wait before settle.
func (s *bursts) edited(policy client.ObjectKey, object types.UID, now time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.byPolicy[policy]
	if b == nil || b.over(now) {
		b = &burst{objects: map[types.UID]bool{}, started: now}
		s.byPolicy[policy] = b
	}
	// Past this many, more objects change neither time.
	if !b.objects[object] && len(b.objects) < int(maxHold/holdPerObject) {
		b.objects[object], b.grew = true, now
	}
	b.lastEdit = now
	if b.heldSince.IsZero() {
		b.heldSince = now
	}
	return b.wait(now)
}

// settle returns how much longer to wait, and when the oldest edit that waits
// was made. With no wait left, it takes the edits so far as handled.
func (s *bursts) settle(policy client.ObjectKey, now time.Time) (wait time.Duration, heldSince time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.byPolicy[policy]; b != nil {
		if wait, heldSince = b.wait(now), b.heldSince; wait == 0 {
			b.heldSince = time.Time{}
		}
	}
	return wait, heldSince
}

func (s *bursts) forget(policy client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byPolicy, policy)
}
