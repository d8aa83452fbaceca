package policy

import (
	"context"
	"fmt"
	"slices"
	"sync"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/store"
)

// revisionCache keeps a policy's latest and served revisions decoded, and knows
// them before the informer's cache does.
type revisionCache struct {
	mu    sync.Mutex
	inUse []store.Loaded
}

// put adds a revision. It replaces an equal one, so that the tools are held only once, shared with the compiler.
func (c *revisionCache) put(revision store.Loaded) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inUse = slices.Insert(slices.DeleteFunc(c.inUse, func(r store.Loaded) bool { return r.Number == revision.Number }), 0, revision)
}

// readRevisions returns where a policy is in its history. It asks the API server only for what no cache holds.
func (o *operator) readRevisions(ctx context.Context, policy *v1alpha1.ToolTierPolicy) (store.State, error) {
	cache := &o.policies.of(policy).revisions
	cache.mu.Lock()
	defer cache.mu.Unlock()
	history, err := o.store.CachedHistory(ctx, policy)
	if err != nil {
		return store.State{}, err
	}
	// A revision in use may be too new for the informer's cache, or have been deleted by hand.
	for _, revision := range cache.inUse {
		history = history.With(revision.Record)
	}
	lacks := func(number int64) bool { _, ok := history.Number(number); return number != 0 && !ok }
	if lacks(policy.Status.Revision) || lacks(policy.Status.LatestRevision) {
		live, err := o.store.History(ctx, policy)
		if err != nil {
			return store.State{}, err
		}
		history = live.With(history...)
	}
	s, err := store.Resolve(policy, history, func(record store.Record) (*compile.Revision, error) {
		if i := slices.IndexFunc(cache.inUse, func(r store.Loaded) bool { return r.Digest == record.Digest }); i >= 0 {
			return cache.inUse[i].Content, nil
		}
		content, err := o.store.Read(ctx, policy, record)
		if err == nil {
			cache.inUse = append(cache.inUse, store.Loaded{Record: record, Content: content})
		}
		return content, err
	})
	if err == nil {
		cache.inUse = revisionsInUse(s)
	}
	return s, err
}

// revisionsInUse returns the latest and the served revision, each once, if they can be read.
func revisionsInUse(s store.State) []store.Loaded {
	revisions := slices.CompactFunc([]store.Loaded{s.Latest, s.Served}, func(a, b store.Loaded) bool { return a.Number == b.Number })
	return slices.DeleteFunc(revisions, func(r store.Loaded) bool { return r.Content == nil })
}

// storeRevision makes a revision the latest. It holds no lock while it writes,
// so that a revocation does not wait for a large revision.
func (r *reconciliation) storeRevision(ctx context.Context, revision *compile.Revision) error {
	// A number that the status does not show yet must not be used again either.
	numbered, previous := *r.policy, r.revisions.Latest.Number
	numbered.Status.LatestRevision = max(numbered.Status.LatestRevision, previous)
	history, err := r.store.Append(ctx, &numbered, revision)
	if err != nil {
		return fmt.Errorf("store a revision: %w", err)
	}
	latest := history.Latest()
	if latest.Number != previous {
		revisionsMade.Inc()
		ctrl.LoggerFrom(ctx).Info("Stored a revision", "revision", latest.Number, "digest", latest.Digest, "tools", latest.Tools)
	}
	r.state.revisions.put(store.Loaded{Record: latest, Content: revision})
	r.revisions, err = r.readRevisions(ctx, r.policy)
	return err
}

// collect repairs the revisions in use, and deletes old ones.
func (r *reconciliation) collect(ctx context.Context) error {
	for _, revision := range revisionsInUse(r.revisions) {
		if err := r.store.Restore(ctx, r.policy, revision.Record, revision.Content); err != nil {
			return err
		}
	}
	return r.store.Collect(ctx, r.policy, r.revisions.History, r.revisions.Served.Number, r.policy.Status.Revision)
}
