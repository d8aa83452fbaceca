package rules

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	// slotsPerPeriod bounds what one count takes to store. A call is counted for up to one slot longer than its period.
	slotsPerPeriod = 20
	// maxSlots keeps a policy's counts well within one ConfigMap.
	maxSlots = 10_000
	// An agent can name sessions at will, so the last reservedSlots are kept for callers that hold fewer than fewSlots.
	reservedSlots = 1000
	fewSlots      = 100
)

// Counts are the recent calls under one policy's rate limits, by limit and by whom it counts.
type Counts map[string][]slot

// slot is some calls that stop counting at one time, in Unix milliseconds.
type slot struct {
	Until int64 `json:"t"`
	Calls int   `json:"n"`
}

// Exceeded is a rate limit that has no room for a call.
type Exceeded struct {
	Limit      snapshot.RateLimit `json:"limit"`
	RetryAfter time.Duration      `json:"retryAfter"`
}

// Take counts a call against all of the limits and returns nil, or else against none, and returns the one with the longest wait.
func (c Counts) Take(now time.Time, limits []snapshot.RateLimit, caller call.Caller) (exceeded *Exceeded) {
	slots, firstFree := c.expire(now.UnixMilli())
	tookItsShare := slots >= maxSlots-reservedSlots && c.heldBy(caller) >= fewSlots
	canGrow := func(limit snapshot.RateLimit) bool {
		return slots < maxSlots && (limit.By != snapshot.BySession || !tookItsShare)
	}
	byKey := map[string]snapshot.RateLimit{}
	for _, limit := range limits {
		key := countKey(limit, caller)
		byKey[key] = limit
		free := freeAt(c[key], limit.Calls)
		if c[key] == nil && !canGrow(limit) {
			free = firstFree
		}
		if wait := time.UnixMilli(free).Sub(now); wait > 0 && (exceeded == nil || wait > exceeded.RetryAfter) {
			exceeded = &Exceeded{limit, wait}
		}
	}
	if exceeded != nil {
		return exceeded
	}
	for key, limit := range byKey {
		width := max(limit.Per.Milliseconds()/slotsPerPeriod, 1)
		until := (now.Add(limit.Per).UnixMilli()/width + 1) * width
		if last := len(c[key]) - 1; last >= 0 && (c[key][last].Until >= until || !canGrow(limit)) {
			c[key][last] = slot{max(c[key][last].Until, until), c[key][last].Calls + 1}
		} else {
			c[key] = append(c[key], slot{until, 1})
		}
	}
	return nil
}

// expire drops what no longer counts. It returns how many slots are left, and when the first of them ends.
func (c Counts) expire(now int64) (slots int, first int64) {
	for key, kept := range c {
		if kept = slices.DeleteFunc(kept, func(s slot) bool { return s.Until <= now }); len(kept) == 0 {
			delete(c, key)
			continue
		}
		c[key], slots, first = kept, slots+len(kept), min(cmp.Or(first, kept[0].Until), kept[0].Until)
	}
	return slots, first
}

// heldBy counts the slots of a caller's sessions.
func (c Counts) heldBy(caller call.Caller) (slots int) {
	prefix := sessionsPrefix(caller)
	for key, kept := range c {
		if strings.HasPrefix(key, prefix) {
			slots += len(kept)
		}
	}
	return slots
}

// freeAt returns when fewer than calls will be left in the slots, or 0 if that is so now.
func freeAt(slots []slot, calls int) int64 {
	for _, s := range slices.Backward(slots) {
		if calls -= s.Calls; calls <= 0 {
			return s.Until
		}
	}
	return 0
}

// countKey leaves out the limit's number of calls, so that editing it keeps the count. It
// knows a session by its name, so that ending the session, or using another runner, does not reset it.
func countKey(limit snapshot.RateLimit, caller call.Caller) string {
	var who []string
	switch {
	case limit.By == snapshot.ByUser && caller.User.ID != "":
		who = []string{"", caller.User.ID}
	case limit.By == snapshot.ByUser:
		who = []string{caller.ServiceAccount}
	case limit.By == snapshot.BySession && caller.SessionName == "":
		who = []string{caller.ServiceAccount, "", caller.Pod}
	case limit.By == snapshot.BySession:
		who = []string{caller.ServiceAccount, caller.SessionName, caller.User.ID}
	}
	key := shortHash(fmt.Sprintf("%q %d %q", limit.Tools, limit.Per, who), 9)
	if limit.By == snapshot.BySession {
		return sessionsPrefix(caller) + key
	}
	return key
}

// sessionsPrefix starts the keys of all of a user's sessions, or without a user, of a service account's.
func sessionsPrefix(caller call.Caller) string {
	return shortHash(cmp.Or(caller.User.ID, caller.ServiceAccount), 6)
}

func shortHash(text string, size int) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:size])
}

// DescribeLimit returns a limit in words, such as "20 calls in 1m0s for each session".
func DescribeLimit(limit snapshot.RateLimit) string {
	calls, whom := "calls", map[snapshot.Scope]string{snapshot.BySession: "each session", snapshot.ByUser: "each user"}[limit.By]
	if limit.Calls == 1 {
		calls = "call"
	}
	return fmt.Sprintf("%d %s in %s for %s", limit.Calls, calls, limit.Per, cmp.Or(whom, "all callers together"))
}
