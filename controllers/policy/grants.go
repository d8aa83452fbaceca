package policy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// grantsMemo is the grants that were last encoded for a runner.
type grantsMemo struct {
	from     inputs
	packer   snapshot.Packer
	files    snapshot.Files
	tools    int
	tooLarge error
}

// reconcileGrants revokes. It makes no revision and counts no token, so it
// waits neither for a burst to end nor for a view to be built.
func (o *operator) reconcileGrants(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	failures, err := o.publishGrants(ctx, req.Namespace)
	return retry(errors.Join(err, errors.Join(slices.Collect(maps.Values(failures))...)), 0)
}

// publishGrants gives each of a namespace's runners what its policies serve,
// and returns the failures by runner.
func (o *operator) publishGrants(ctx context.Context, namespace string) (map[string]error, error) {
	// Reading under the lock keeps an older state from being written over a newer one.
	o.grantLocks.LockKey(namespace)
	defer func() { _ = o.grantLocks.UnlockKey(namespace) }()

	runners, err := o.listRunners(ctx, namespace)
	if err != nil || len(runners) == 0 {
		return nil, err
	}
	served, err := o.listServed(ctx, namespace)
	if err != nil {
		return nil, err
	}
	from := servedInputs(served)
	failures := map[string]error{}
	for i := range runners {
		if err := o.writeGrants(ctx, &runners[i], served, from); err != nil {
			failures[runners[i].Name] = fmt.Errorf("grants of runner %s: %w", runners[i].Name, err)
		}
	}
	return failures, nil
}

func (o *operator) listServed(ctx context.Context, namespace string) ([]compile.Served, error) {
	policies, err := o.listPolicies(ctx, namespace)
	if err != nil {
		return nil, err
	}
	tools, err := o.listTools(ctx, namespace)
	if err != nil {
		return nil, err
	}
	var served []compile.Served
	for i := range policies {
		policy := &policies[i]
		s, err := o.ledger.standing(ctx, policy)
		if err != nil {
			return nil, err
		}
		if s.Served.Content != nil {
			served = append(served, compile.Served{Policy: policy, Revision: s.Served.Content.Restrict(policy, tools)})
		}
	}
	return served, nil
}

func servedInputs(served []compile.Served) inputs {
	var policies []any
	var revisions []*compile.Revision
	for _, s := range served {
		policies, revisions = append(policies, s.Policy.UID, s.Policy.Generation), append(revisions, s.Revision)
	}
	return inputsOf(policies, revisions...)
}

func (o *operator) writeGrants(ctx context.Context, runner *v1alpha1.ToolRunner, served []compile.Served, from inputs) error {
	memo, name := o.grants.of(runner), v1alpha1.SlotConfigMapName(runner.Name, snapshot.GrantsSlot)
	if memo.from != from {
		if err := o.encodeGrants(ctx, runner, compile.Grants(runner.Name, served), memo); err != nil {
			return err
		}
		memo.from = from
	}
	if err := o.writeParts(ctx, runner, memo.files); err != nil {
		return err
	}
	index := snapshot.Files{snapshot.GrantsFile: memo.files[snapshot.GrantsFile]}
	if err := o.configMaps.WriteAnnotated(ctx, runner, name, index, map[string]string{v1alpha1.ToolsAnnotation: strconv.Itoa(memo.tools)}); err != nil {
		return err
	}
	if err := o.clearSlots(ctx, runner, memo.files, snapshot.GrantSeries); err != nil {
		return err
	}
	return memo.tooLarge
}

// encodeGrants falls back, when grants do not fit, on those that the runner
// has, less any that are revoked.
func (o *operator) encodeGrants(ctx context.Context, runner *v1alpha1.ToolRunner, grants snapshot.Grants, memo *grantsMemo) error {
	files, err := snapshot.EncodeGrants(grants, &memo.packer)
	var tooLarge error
	if errors.Is(err, snapshot.ErrTooLarge) {
		tooLarge = err
		slots := append(owned.SlotNames(runner.Name, snapshot.GrantSeries), v1alpha1.SlotConfigMapName(runner.Name, snapshot.GrantsSlot))
		if files, err = o.configMaps.Read(ctx, runner.Namespace, slots...); err != nil {
			return err
		}
		var published []snapshot.Grant
		// Grants that cannot be verified grant nothing.
		if current, err := snapshot.DecodeGrants(files.Read); err == nil {
			published = current.Tools
		}
		grants.Tools = stillGranted(published, grants.Tools)
		files, err = snapshot.EncodeGrants(grants, &memo.packer)
	}
	if err != nil {
		return err
	}
	memo.files, memo.tools, memo.tooLarge = files, len(grants.Tools), tooLarge
	return nil
}

// stillGranted keeps each published grant for the policies that still offer a tool of its name.
func stillGranted(published, wanted []snapshot.Grant) []snapshot.Grant {
	offeredBy := map[string][]string{}
	for _, grant := range wanted {
		offeredBy[grant.Name] = append(offeredBy[grant.Name], grant.Policies...)
	}
	var kept []snapshot.Grant
	for _, grant := range published {
		grant.Policies = slices.DeleteFunc(grant.Policies, func(policy string) bool {
			return !slices.Contains(offeredBy[grant.Name], policy)
		})
		if len(grant.Policies) > 0 {
			kept = append(kept, grant)
		}
	}
	return kept
}
