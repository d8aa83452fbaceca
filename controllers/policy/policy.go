package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/benign"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store"
)

// reconciliation is one reconcile of a policy. It has five steps: read, revise, publish, collect and report.
type reconciliation struct {
	*operator
	policy *v1alpha1.ToolTierPolicy
	state  *policyState

	tools     []v1alpha1.Tool
	runners   []v1alpha1.ToolRunner
	revisions store.State
	plan      viewPlan
	// published is set once pods can mount state.files.
	published bool
}

func (o *operator) reconcilePolicy(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	defer o.forgetDeleted(ctx, req.Namespace)
	var policy v1alpha1.ToolTierPolicy
	if err := o.client.Get(ctx, req.NamespacedName, &policy); err != nil || policy.DeletionTimestamp != nil {
		// Kubernetes deletes the policy's ConfigMaps, and the grants controller revokes its tools.
		forgetMetrics(req.NamespacedName)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	r := &reconciliation{operator: o, policy: &policy, state: o.policies.of(&policy)}
	wait, editedAt := r.state.burst.take(time.Now())
	r.state.editedAt = cmp.Or(r.state.editedAt, editedAt)

	err := r.run(ctx, wait == 0)
	if !benign.Error(err) {
		err = errors.Join(err, r.report(ctx, err))
	}
	for _, since := range r.plan.unusedSince {
		wait = soonest(wait, max(time.Until(since.Add(o.unusedViewLifetime)), time.Millisecond))
	}
	return retry(err, wait)
}

// run makes a revision if edits have stopped, and publishes the one to serve.
func (r *reconciliation) run(ctx context.Context, editsStopped bool) error {
	err := r.read(ctx)
	if err != nil {
		return err
	}
	if editsStopped {
		err = r.revise(ctx)
	}
	// A revision that cannot be stored, as past a quota, must not stop the last one from being served.
	if benign.Error(err) || r.revisions.Served.Content == nil {
		return err
	}
	err = errors.Join(err, r.publish(ctx))
	if err == nil && editsStopped && !r.state.editedAt.IsZero() {
		revisionLag.Observe(time.Since(r.state.editedAt).Seconds())
		r.state.editedAt = time.Time{}
	}
	return errors.Join(err, r.collect(ctx))
}

func (r *reconciliation) read(ctx context.Context) error {
	var errs [4]error
	r.revisions, errs[0] = r.readRevisions(ctx, r.policy)
	r.tools, errs[1] = r.listTools(ctx, r.policy.Namespace)
	r.runners, errs[2] = r.listRunners(ctx, r.policy.Namespace)
	errs[3] = r.planViews(ctx)
	return errors.Join(errs[:]...)
}

// revise stores what the policy selects now, unless that is stored already or is too large to serve.
func (r *reconciliation) revise(ctx context.Context) error {
	s, latest := r.state, r.revisions.Latest
	revision, problems, rejected := r.compiler.Revise(r.policy, r.tools, latest.Content)
	revision, rejectedDigest := revision.WithInstructions(r.runners), ""
	switch {
	case rejected != nil: // The policy is invalid.
	case revision.Digest == latest.Digest && latest.Content != nil && latest.Number >= r.policy.Status.LatestRevision:
		s.revisions.put(store.Loaded{Record: latest.Record, Content: revision})
	case revision.Digest == s.rejectedDigest:
		rejected, rejectedDigest = s.rejected, revision.Digest
	default:
		if err := r.tryBuild(ctx, revision); errors.Is(err, snapshot.ErrTooLarge) {
			rejected, rejectedDigest = fmt.Errorf("%w: select fewer Tools", err), revision.Digest
		} else if err := r.storeRevision(ctx, revision); err != nil {
			return err
		}
	}
	s.revised, s.problems, s.rejected, s.rejectedDigest = r.policy.Generation, problems, rejected, rejectedDigest
	return nil //nolint:nilerr // The status reports a rejection, and a retry would not change it.
}

// tryBuild builds a revision's files before it is stored. Without a pin they are the files to publish next.
func (r *reconciliation) tryBuild(ctx context.Context, revision *compile.Revision) error {
	if r.policy.Spec.PinnedRevision != "" {
		_, err := r.compiler.Publish(compile.Input{Policy: r.policy, Revision: revision})
		return err
	}
	if err := r.build(ctx, revision, r.revisions.Latest.Number+1); err != nil {
		return err
	}
	return r.state.files.err
}
