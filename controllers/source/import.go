package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/internal/importer/review"
)

// stalled is a problem that only an edit can fix.
type stalled struct{ reason, message string }

func (s stalled) Error() string { return s.message }

// syncImport stores what the source has listed, makes the Tools of the listing that is accepted, and sets the import's status.
func (r *reconciliation) syncImport(ctx context.Context) error {
	spec := r.runner.Spec.Import
	if spec == nil {
		return r.removeImport(ctx)
	}
	if err := review.Check(spec); err != nil {
		return stalled{v1alpha1.ReasonInvalidImport, err.Error()}
	}
	if err := r.advance(ctx); err != nil || r.state.Latest == nil {
		return err
	}
	accepted, latest := r.state.Accepted, r.state.Latest
	r.held = review.Compare(spec, accepted, latest)
	s := cmp.Or(r.runner.Status.Import, &v1alpha1.ImportStatus{})
	r.runner.Status.Import, s.Listed, s.Held = s, latest.Digest, int32(r.held.Held())
	if accepted == nil {
		return stalled{v1alpha1.ReasonNotAccepted, fmt.Sprintf("the listing that was accepted is not stored, and is not what the source lists now, "+
			"so no Tool is made or changed: run toolcrib review %s", r.runner.Name)}
	}
	plan := review.Make(r.runner, accepted, latest, r.tools)
	refused, err := r.write(ctx, plan.Writes(r.runner, r.tools))
	if err != nil {
		return err
	}
	s.Accepted, s.Instructions = accepted.Digest, accepted.Instructions
	s.Tools, s.Skipped = int32(len(plan.Tools)-len(refused)), firstLines(append(refused, plan.Skipped...))
	return nil
}

// advance brings the state up to date with the spec and the last listing, and stores it before anything acts on it.
func (r *reconciliation) advance(ctx context.Context) error {
	if r.state == nil {
		if err := r.load(ctx); err != nil {
			return err
		}
	}
	spec, record := r.runner.Spec.Import, r.state.Record
	if record.Latest != "" {
		// A person may have accepted the stored listing just before the source changed again.
		record = record.Next(spec, record.Latest)
	}
	if r.hasNewListing() {
		record = record.Next(spec, r.listed.Digest)
	}
	next, err := r.store.Advance(ctx, r.runner, *r.state, record, r.listed)
	if err == nil {
		err = r.store.Save(ctx, r.runner, next)
	}
	if err == nil {
		r.state = &next
	}
	return err
}

// lastingEmptyLists is how many times in a row an MCP server must list no tools before that is believed.
const lastingEmptyLists = 5

// hasNewListing reports whether the last listing should replace the stored one.
func (r *reconciliation) hasNewListing() bool {
	spec := r.runner.Spec.Import
	switch {
	case r.listed == nil:
		return false
	case r.state.Latest == nil:
		// A server that lists nothing yet must not use up the trust in its first listing.
		return len(r.listed.Tools) > 0
	case r.emptyLists > 0 && r.emptyLists < lastingEmptyLists:
		// Some servers list nothing while they start, or while what they stand in front of is down.
		return false
	}
	// An excluded tool that keeps changing must not keep changing the digest to accept.
	return r.listed.Digest == spec.Accept || review.Compare(spec, r.state.Latest, r.listed).Any()
}

// load reads the state. If its record has been deleted, the next listing must not pass for the first.
func (r *reconciliation) load(ctx context.Context) error {
	state, err := r.store.Load(ctx, r.runner)
	if err != nil {
		return err
	}
	hasTools := slices.ContainsFunc(r.tools, func(tool v1alpha1.Tool) bool { return metav1.IsControlledBy(&tool, r.runner) })
	if s := r.runner.Status.Import; state.Record.Latest == "" && s != nil && s.Accepted != "" {
		state.Record = review.Record{Latest: s.Listed, Acceptances: []review.Acceptance{{Accept: r.runner.Spec.Import.Accept, Listing: s.Accepted}}}
	} else if state.Record.Latest == "" && hasTools {
		state.Record.Latest = "unknown"
	}
	r.state = &state
	return nil
}

func (r *reconciliation) removeImport(ctx context.Context) error {
	if _, err := r.write(ctx, review.Plan{}.Writes(r.runner, r.tools)); err != nil {
		return err
	}
	if err := r.store.Save(ctx, r.runner, review.State{}); err != nil {
		return err
	}
	r.state, r.runner.Status.Import = &review.State{}, nil
	return nil
}

// writers makes a thousand Tools in seconds, and leaves the API server room for others.
const writers = 8

// write returns a line for each Tool that the API server finds invalid, which stops no other.
func (r *reconciliation) write(ctx context.Context, writes review.Writes) (refused []string, _ error) {
	var mu sync.Mutex
	group, unfailed := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	send := func(tools []*v1alpha1.Tool, request func(*v1alpha1.Tool) error) {
		for _, tool := range tools {
			group.Go(func() error {
				if unfailed.Err() != nil {
					return ctx.Err()
				}
				err := client.IgnoreNotFound(request(tool))
				if apierrors.IsInvalid(err) {
					mu.Lock()
					defer mu.Unlock()
					refused, err = append(refused, err.Error()), nil
				} else if err != nil {
					err = fmt.Errorf("write Tool %s: %w", tool.Name, err)
				}
				return err
			})
		}
	}
	// The preconditions keep a Tool that a person has just edited.
	send(writes.Delete, func(tool *v1alpha1.Tool) error {
		return r.client.Delete(ctx, tool, client.Preconditions{UID: &tool.UID, ResourceVersion: &tool.ResourceVersion})
	})
	send(writes.Update, func(tool *v1alpha1.Tool) error { return r.client.Update(ctx, tool) })
	send(writes.Create, func(tool *v1alpha1.Tool) error { return r.client.Create(ctx, tool) })
	err := group.Wait()
	slices.Sort(refused)
	return refused, err
}

// firstLines keeps what a status has room for.
func firstLines(lines []string) (kept []string) {
	const most = 32
	for _, line := range lines[:min(len(lines), most)] {
		kept = append(kept, status.Clip(line))
	}
	if len(lines) > most {
		kept = append(kept, fmt.Sprintf("and %d more", len(lines)-most))
	}
	return kept
}
