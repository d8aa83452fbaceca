package policy

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/store"
)

// stored is a revision with its record. Content is nil if there is none, or if it cannot be read.
type stored struct {
	store.Record
	content *compile.Revision
}

// standing is where a policy is in its history.
type standing struct {
	history        store.History
	latest, served stored
	// pinError says why the pin is not in force.
	pinError error
}

// ledger is the one judge of which revision a policy serves, for views and
// grants alike. It keeps the revisions in use decoded.
type ledger struct {
	store store.Store
	inUse perObject[inUse]
}

type inUse struct {
	sync.Mutex
	revisions []stored
}

// standing reads the API server only for what neither the cache nor the ledger holds.
func (l *ledger) standing(ctx context.Context, policy *v1alpha1.ToolTierPolicy) (standing, error) {
	held := l.inUse.of(policy)
	held.Lock()
	defer held.Unlock()
	history, err := l.store.CachedHistory(ctx, policy)
	if err != nil {
		return standing{}, err
	}
	// What is held may be too new for the cache, or have been deleted by hand.
	for _, revision := range held.revisions {
		history = history.With(revision.Record)
	}
	lacks := func(number int64) bool { _, ok := history.Number(number); return number != 0 && !ok }
	if lacks(policy.Status.Revision) || lacks(policy.Status.LatestRevision) {
		live, err := l.store.History(ctx, policy)
		if err != nil {
			return standing{}, err
		}
		history = live.With(history...)
	}
	return l.locate(ctx, policy, history, held)
}

// advance makes revision the latest one, in place of number after. It holds no
// lock while it writes, so that a revocation does not wait for a large revision.
func (l *ledger) advance(ctx context.Context, policy *v1alpha1.ToolTierPolicy, revision *compile.Revision, after int64) (standing, error) {
	// A number that status does not show yet is taken all the same.
	numbered := *policy
	numbered.Status.LatestRevision = max(policy.Status.LatestRevision, after)
	history, err := l.store.Append(ctx, &numbered, revision)
	if err != nil {
		return standing{}, err
	}
	held := l.inUse.of(policy)
	held.Lock()
	defer held.Unlock()
	held.revisions = slices.Insert(held.revisions, 0, stored{history.Latest(), revision})
	for _, known := range held.revisions {
		history = history.With(known.Record)
	}
	return l.locate(ctx, policy, history, held)
}

// share replaces a revision that was read from the store with the compiler's equal one, to hold it only once.
func (l *ledger) share(policy *v1alpha1.ToolTierPolicy, revision *compile.Revision) {
	held := l.inUse.of(policy)
	held.Lock()
	defer held.Unlock()
	for i := range held.revisions {
		if held.revisions[i].Digest == revision.Digest {
			held.revisions[i].content = revision
		}
	}
}

func (l *ledger) locate(ctx context.Context, policy *v1alpha1.ToolTierPolicy, history store.History, held *inUse) (standing, error) {
	s := standing{history: history}
	var err error
	if s.latest, err = l.load(ctx, policy, history.Latest(), held); ignoreUnreadable(err) != nil {
		return s, err
	}
	s.served = s.latest
	if pin := policy.Spec.PinnedRevision; pin != "" {
		var record store.Record
		if record, s.pinError = history.Find(pin); s.pinError == nil {
			if s.served, s.pinError = l.load(ctx, policy, record, held); ignoreUnreadable(s.pinError) != nil {
				return s, s.pinError
			}
		}
		if s.pinError != nil {
			// Whoever pins wants anything but the latest, so a bad pin changes nothing.
			record, _ = history.Number(policy.Status.Revision)
			if s.served, err = l.load(ctx, policy, record, held); ignoreUnreadable(err) != nil {
				return s, err
			}
		}
	}
	held.revisions = s.inUse()
	return s, nil
}

// inUse returns the latest and the served revision, each once, if they can be read.
func (s standing) inUse() []stored {
	revisions := slices.CompactFunc([]stored{s.latest, s.served}, func(a, b stored) bool { return a.Number == b.Number })
	return slices.DeleteFunc(revisions, func(r stored) bool { return r.content == nil })
}

func (l *ledger) load(ctx context.Context, policy *v1alpha1.ToolTierPolicy, record store.Record, held *inUse) (stored, error) {
	if record.Number == 0 {
		return stored{}, nil
	}
	for _, known := range held.revisions {
		if known.Digest == record.Digest {
			return stored{record, known.content}, nil
		}
	}
	content, err := l.store.Read(ctx, policy, record)
	if err == nil {
		held.revisions = append(held.revisions, stored{record, content})
	}
	return stored{record, content}, err
}

func ignoreUnreadable(err error) error {
	if errors.Is(err, store.ErrUnreadable) {
		return nil
	}
	return err
}

// tidy repairs the revisions in use, and collects old ones.
func (l *ledger) tidy(ctx context.Context, policy *v1alpha1.ToolTierPolicy, s standing) error {
	for _, revision := range s.inUse() {
		if err := l.store.Restore(ctx, policy, revision.Record, revision.content); err != nil {
			return err
		}
	}
	return l.store.Collect(ctx, policy, s.history, s.served.Number, policy.Status.Revision)
}
