package policy

import (
	"context"
	"slices"
	"sync"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/store"
)

// ledger is the one judge of which revision a policy serves, for views and
// grants alike. It keeps the revisions in use decoded.
type ledger struct {
	store store.Store
	inUse perObject[inUse]
}

type inUse struct {
	sync.Mutex
	revisions []store.Loaded
}

// standing reads the API server only for what neither the cache nor the ledger holds.
func (l *ledger) standing(ctx context.Context, policy *v1alpha1.ToolTierPolicy) (store.State, error) {
	held := l.inUse.of(policy)
	held.Lock()
	defer held.Unlock()
	history, err := l.store.CachedHistory(ctx, policy)
	if err != nil {
		return store.State{}, err
	}
	// What is held may be too new for the cache, or have been deleted by hand.
	for _, revision := range held.revisions {
		history = history.With(revision.Record)
	}
	lacks := func(number int64) bool { _, ok := history.Number(number); return number != 0 && !ok }
	if lacks(policy.Status.Revision) || lacks(policy.Status.LatestRevision) {
		live, err := l.store.History(ctx, policy)
		if err != nil {
			return store.State{}, err
		}
		history = live.With(history...)
	}
	return l.locate(ctx, policy, history, held)
}

// advance makes revision the latest one, in place of number after. It holds no
// lock while it writes, so that a revocation does not wait for a large revision.
func (l *ledger) advance(ctx context.Context, policy *v1alpha1.ToolTierPolicy, revision *compile.Revision, after int64) (store.State, error) {
	// A number that status does not show yet is taken all the same.
	numbered := *policy
	numbered.Status.LatestRevision = max(policy.Status.LatestRevision, after)
	history, err := l.store.Append(ctx, &numbered, revision)
	if err != nil {
		return store.State{}, err
	}
	held := l.inUse.of(policy)
	held.Lock()
	defer held.Unlock()
	held.revisions = slices.Insert(held.revisions, 0, store.Loaded{Record: history.Latest(), Content: revision})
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
			held.revisions[i].Content = revision
		}
	}
}

func (l *ledger) locate(ctx context.Context, policy *v1alpha1.ToolTierPolicy, history store.History, held *inUse) (store.State, error) {
	s, err := store.Resolve(policy, history, func(record store.Record) (*compile.Revision, error) {
		for _, known := range held.revisions {
			if known.Digest == record.Digest {
				return known.Content, nil
			}
		}
		content, err := l.store.Read(ctx, policy, record)
		if err == nil {
			held.revisions = append(held.revisions, store.Loaded{Record: record, Content: content})
		}
		return content, err
	})
	if err == nil {
		held.revisions = revisionsInUse(s)
	}
	return s, err
}

// revisionsInUse returns the latest and the served revision, each once, if they can be read.
func revisionsInUse(s store.State) []store.Loaded {
	revisions := slices.CompactFunc([]store.Loaded{s.Latest, s.Served}, func(a, b store.Loaded) bool { return a.Number == b.Number })
	return slices.DeleteFunc(revisions, func(r store.Loaded) bool { return r.Content == nil })
}

// tidy repairs the revisions in use, and collects old ones.
func (l *ledger) tidy(ctx context.Context, policy *v1alpha1.ToolTierPolicy, s store.State) error {
	for _, revision := range revisionsInUse(s) {
		if err := l.store.Restore(ctx, policy, revision.Record, revision.Content); err != nil {
			return err
		}
	}
	return l.store.Collect(ctx, policy, s.History, s.Served.Number, policy.Status.Revision)
}
