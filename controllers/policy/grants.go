package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/guest"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// runnerGrants are the grants that were last encoded for a runner.
type runnerGrants struct {
	from     inputHash
	packer   snapshot.Packer
	files    snapshot.Files
	tools    int
	tooLarge error
}

// reconcileGrants takes deleted and deselected tools away from a namespace's runners at
// once. It makes no revision, so it waits neither for edits to stop nor for a view to be built.
func (o *operator) reconcileGrants(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	defer o.forgetDeleted(ctx, req.Namespace)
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
	served, from, err := o.listServed(ctx, namespace)
	if err != nil {
		return nil, err
	}
	failures := map[string]error{}
	for i := range runners {
		if err := o.writeGrants(ctx, &runners[i], served, from); err != nil {
			failures[runners[i].Name] = fmt.Errorf("grants of runner %s: %w", runners[i].Name, err)
		}
	}
	return failures, nil
}

// listServed returns what each of a namespace's policies serves, and a hash of that.
func (o *operator) listServed(ctx context.Context, namespace string) (served []compile.Served, from inputHash, err error) {
	policies, policiesErr := o.listPolicies(ctx, namespace)
	tools, toolsErr := o.listTools(ctx, namespace)
	if err := cmp.Or(policiesErr, toolsErr); err != nil {
		return nil, from, err
	}
	for i := range policies {
		policy := &policies[i]
		s, err := o.readRevisions(ctx, policy)
		if err != nil {
			return nil, from, err
		}
		namespaces, err := guest.Namespaces(ctx, o.client, policy)
		if err != nil {
			return nil, from, err
		}
		if s.Served.Content != nil {
			revision := s.Served.Content.Restrict(policy, tools)
			served = append(served, compile.Served{Policy: policy, Revision: revision, Namespaces: namespaces, Operator: o.endpoint})
			from = hashInputs([]any{from, policy.UID, policy.Generation, namespaces, policy.KnownUserKeys()}, revision)
		}
	}
	return served, hashInputs(from), nil
}

func (o *operator) writeGrants(ctx context.Context, runner *v1alpha1.ToolRunner, served []compile.Served, from inputHash) error {
	encoded, name := o.grants.of(runner), v1alpha1.SlotConfigMapName(runner.Name, snapshot.GrantsSlot)
	if encoded.from != from {
		fitted := encoded.tooLarge == nil
		if err := o.encodeGrants(ctx, runner, compile.Grants(runner.Name, served), encoded); err != nil {
			return err
		}
		encoded.from = from
		if fitted && encoded.tooLarge != nil {
			// One policy's edit can cost the others their tools. Each then looks again by itself, until the grants fit.
			for _, s := range served {
				notify(ctx, o.grantsTooLarge, s.Policy)
			}
		}
	}
	if err := o.writeParts(ctx, runner, encoded.files); err != nil {
		return err
	}
	index := snapshot.Files{snapshot.GrantsFile: encoded.files[snapshot.GrantsFile]}
	if err := o.store.ConfigMaps.WriteAnnotated(ctx, runner, name, index, map[string]string{v1alpha1.ToolsAnnotation: strconv.Itoa(encoded.tools)}); err != nil {
		return err
	}
	if err := o.clearSlots(ctx, runner, encoded.files, snapshot.GrantSeries); err != nil {
		return err
	}
	return encoded.tooLarge
}

// encodeGrants encodes a runner's grants. If they do not fit, it keeps those that
// the runner already has, without any that have been revoked.
func (o *operator) encodeGrants(ctx context.Context, runner *v1alpha1.ToolRunner, grants snapshot.Grants, encoded *runnerGrants) error {
	files, err := snapshot.EncodeGrants(grants, &encoded.packer)
	var tooLarge error
	if errors.Is(err, snapshot.ErrTooLarge) {
		tooLarge = err
		slots := append(owned.SlotNames(runner.Name, snapshot.GrantSeries), v1alpha1.SlotConfigMapName(runner.Name, snapshot.GrantsSlot))
		if files, err = o.store.ConfigMaps.Read(ctx, runner.Namespace, slots...); err != nil {
			return err
		}
		var published []snapshot.Grant
		// Grants that cannot be verified grant nothing.
		if current, err := snapshot.DecodeGrants(files.Read); err == nil {
			published = current.Tools
		}
		grants.Tools = stillGranted(published, grants.Tools)
		files, err = snapshot.EncodeGrants(grants, &encoded.packer)
	}
	if errors.Is(err, snapshot.ErrTooLarge) {
		// The runner must not go on with older rules, so the policies that have any lose their tools.
		maps.DeleteFunc(grants.Policies, func(_ string, access snapshot.Access) bool { return access.HasRules() || access.Users != nil })
		files, err = snapshot.EncodeGrants(grants, &encoded.packer)
	}
	if err != nil {
		return err
	}
	encoded.files, encoded.tools, encoded.tooLarge = files, len(grants.Tools), tooLarge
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
