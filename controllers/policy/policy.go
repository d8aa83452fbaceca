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

// policyMemo is what one pass leaves for the next.
type policyMemo struct {
	verdict     verdict
	built       built
	unusedSince map[string]time.Time
	// editedAt is when the oldest edit that is not yet published was seen.
	editedAt time.Time
}

// verdict is what came of the last attempt to make a revision.
type verdict struct {
	generation int64
	digest     string
	problems   []compile.Problem
	// invalid and tooLarge say why there was no revision.
	invalid, tooLarge error
}

// pass is one reconcile of a policy, and what it has found so far.
type pass struct {
	*operator
	policy  *v1alpha1.ToolTierPolicy
	memo    *policyMemo
	tools   []v1alpha1.Tool
	runners []v1alpha1.ToolRunner

	standing store.State
	plan     viewPlan
	// published is what pods now get, if this pass got that far.
	published *built
}

func (o *operator) reconcilePolicy(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var policy v1alpha1.ToolTierPolicy
	if err := o.client.Get(ctx, req.NamespacedName, &policy); err != nil || policy.DeletionTimestamp != nil {
		o.forgetPolicy(req.NamespacedName)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	p := &pass{operator: o, policy: &policy, memo: o.policies.of(&policy)}
	wait, heldSince := o.bursts.settle(req.NamespacedName, time.Now())
	p.memo.editedAt = cmp.Or(p.memo.editedAt, heldSince)

	err := p.run(ctx, wait == 0)
	if !benign.Error(err) {
		err = errors.Join(err, p.report(ctx, err))
	}
	for _, since := range p.plan.unusedSince {
		wait = soonest(wait, max(time.Until(since.Add(o.unusedViewLifetime)), time.Millisecond))
	}
	return retry(err, wait)
}

// forgetPolicy leaves the policy's ConfigMaps to Kubernetes' collector, and its grants to their controller.
func (o *operator) forgetPolicy(key client.ObjectKey) {
	o.policies.forget(key)
	o.ledger.inUse.forget(key)
	o.bursts.forget(key)
	o.embedder.forget(key)
	o.compiler.ForgetPolicy(key.Namespace, key.Name)
	forgetMetrics(key)
}

// run makes a revision if edits have settled, and publishes the one to serve.
func (p *pass) run(ctx context.Context, settled bool) error {
	if err := p.read(ctx); err != nil {
		return err
	}
	var unrevised error
	if settled {
		// A revision that cannot be stored, as past a quota, must not stop the last one from being served.
		if unrevised = p.revise(ctx); benign.Error(unrevised) {
			return unrevised
		}
	}
	if p.standing.Served.Content == nil {
		return unrevised
	}
	err := errors.Join(unrevised, p.publish(ctx))
	if err == nil && settled && !p.memo.editedAt.IsZero() {
		revisionLag.Observe(time.Since(p.memo.editedAt).Seconds())
		p.memo.editedAt = time.Time{}
	}
	return errors.Join(err, p.ledger.tidy(ctx, p.policy, p.standing))
}

func (p *pass) read(ctx context.Context) (err error) {
	if p.standing, err = p.ledger.standing(ctx, p.policy); err != nil {
		return err
	}
	if p.tools, err = p.listTools(ctx, p.policy.Namespace); err != nil {
		return err
	}
	if p.runners, err = p.listRunners(ctx, p.policy.Namespace); err != nil {
		return err
	}
	if p.plan, err = p.readViewPlan(ctx, p.policy, p.memo.unusedSince); err == nil {
		p.memo.unusedSince = p.plan.unusedSince
	}
	return err
}

// revise stores what the policy selects now, unless that is stored already or could not be served.
func (p *pass) revise(ctx context.Context) error {
	latest, last := p.standing.Latest, p.memo.verdict
	revision, problems, invalid := p.compiler.Revise(p.policy, p.tools, latest.Content)
	v := verdict{generation: p.policy.Generation, problems: problems, invalid: invalid}
	switch {
	case invalid != nil:
	case revision.Digest == latest.Digest && latest.Content != nil && latest.Number >= p.policy.Status.LatestRevision:
		p.ledger.share(p.policy, revision)
	case revision.Digest == last.digest && last.tooLarge != nil:
		v.digest, v.tooLarge = last.digest, last.tooLarge
	default:
		v.digest = revision.Digest
		if err := p.tryOut(ctx, revision); errors.Is(err, snapshot.ErrTooLarge) {
			v.tooLarge = err
		} else if err := p.advance(ctx, revision); err != nil {
			return err
		}
	}
	p.memo.verdict = v
	return nil //nolint:nilerr // An invalid policy is a verdict, which no retry changes.
}

// tryOut builds a revision's files before it is stored. Without a pin they are the files to publish next.
func (p *pass) tryOut(ctx context.Context, revision *compile.Revision) error {
	if p.policy.Spec.PinnedRevision != "" {
		_, err := p.compiler.Publish(compile.Input{Policy: p.policy, Revision: revision})
		return err
	}
	b, err := p.build(ctx, revision, p.standing.Latest.Number+1)
	return cmp.Or(err, b.err)
}

func (p *pass) advance(ctx context.Context, revision *compile.Revision) error {
	next, err := p.ledger.advance(ctx, p.policy, revision, p.standing.Latest.Number)
	if err != nil {
		return fmt.Errorf("store a revision: %w", err)
	}
	if next.Latest.Number != p.standing.Latest.Number {
		revisionsMade.Inc()
		ctrl.LoggerFrom(ctx).Info("Stored a revision", "revision", next.Latest.Number, "digest", next.Latest.Digest, "tools", next.Latest.Tools)
	}
	p.standing = next
	return nil
}
