package admin

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/importer/review"
	"github.com/toolcrib/toolcrib/internal/store"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// Review is what accepting a runner's latest listing would change.
type Review struct {
	Runner   string `json:"runner"`
	Accepted string `json:"accepted"`
	Listed   string `json:"listed"`
	Held     int    `json:"held"`
	// Instructions is set if they changed.
	Instructions *diff.Field `json:"instructions,omitempty"`
	// Tools are those that change, with their cost at Full. A new one has all its fields.
	Tools    []diff.Tool  `json:"tools"`
	Policies []PolicyCost `json:"policies"`
	Skipped  []string     `json:"skipped,omitempty"`
}

// PolicyCost is one model's view of a policy, before and after.
type PolicyCost struct {
	Policy string      `json:"policy"`
	From   diff.Totals `json:"from"`
	To     diff.Totals `json:"to"`
}

// Listings returns what the operator has stored of a runner's import. It has a latest listing.
func (n *Namespace) Listings(ctx context.Context, runner *v1alpha1.ToolRunner) (review.State, error) {
	state, err := review.Store{ConfigMaps: owned.ConfigMaps{Client: n.Client, Live: n.Client}}.Load(ctx, runner)
	if err == nil && state.Latest == nil {
		err = fmt.Errorf("runner %q has not been listed yet: its status says why", runner.Name)
	}
	return state, err
}

// Accept accepts the listing that a person has reviewed, unless the source has changed since.
func (n *Namespace) Accept(ctx context.Context, name string, uid types.UID, digest string) error {
	runner := &v1alpha1.ToolRunner{}
	if err := n.get(ctx, name, uid, runner); err != nil {
		return err
	}
	if runner.Spec.Import == nil {
		return fmt.Errorf("runner %q no longer has an import", name)
	}
	state, err := n.Listings(ctx, runner)
	if err != nil {
		return err
	}
	if state.Latest.Digest != digest {
		return fmt.Errorf("nothing was accepted: the server lists %s now, so review it again", store.ShortDigest(state.Latest.Digest))
	}
	patch := client.MergeFrom(runner.DeepCopy())
	runner.Spec.Import.Accept = digest
	if err := n.Client.Patch(ctx, runner, patch); err != nil {
		return fmt.Errorf("set the runner's import.accept: %w", err)
	}
	return nil
}
