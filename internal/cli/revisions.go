package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/store"
)

// revisions is a policy's history in a cluster. Its source chooses the view whose cost is shown.
type revisions struct {
	*source
	kube    client.Client
	policy  *v1alpha1.ToolTierPolicy
	history store.History
	reader  *store.Reader
}

// openRevisions reads the history of the policy that the flags choose.
func (s *source) openRevisions(ctx context.Context) (*revisions, error) {
	if err := s.checkRequest(); err != nil {
		return nil, err
	}
	resources, err := s.list(ctx, manifest.PolicyKind)
	if err != nil {
		return nil, err
	}
	policy, err := s.choosePolicy(resources)
	if err != nil {
		return nil, err
	}
	return s.revisionsOf(ctx, policy)
}

func (s *source) revisionsOf(ctx context.Context, policy *v1alpha1.ToolTierPolicy) (*revisions, error) {
	kube, _, err := s.connect()
	if err != nil {
		return nil, err
	}
	stored := store.New(kube, kube)
	history, err := stored.History(ctx, policy)
	return &revisions{source: s, kube: kube, policy: policy, history: history, reader: stored.Reader(policy)}, err
}

func (r *revisions) errEmpty() error {
	return fmt.Errorf("policy %q has no revision yet: is the operator running?", r.policy.Name)
}

// side returns a stored revision with its view. The zero record gives the empty side.
func (r *revisions) side(ctx context.Context, record store.Record) (diff.Side, error) {
	if record.Number == 0 {
		return diff.Side{}, nil
	}
	revision, err := r.reader.Read(ctx, record)
	if err != nil {
		return diff.Side{}, err
	}
	return r.fit(r.policy, revision, record.Number)
}

func (r *revisions) fit(policy *v1alpha1.ToolTierPolicy, revision *compile.Revision, number int64) (diff.Side, error) {
	out, err := r.compiler().Publish(compile.Input{Policy: policy, Revision: revision, Number: number, Requests: []compile.ViewRequest{r.request}, OnlyViews: true})
	if err != nil {
		return diff.Side{}, err
	}
	return diff.Side{Revision: revision, View: out.Views[0].View}, nil
}

// completeRevision has the shell offer the revisions' numbers.
func (s *source) completeRevision(cmd *cobra.Command, _ []string, _ string) (numbers []string, _ cobra.ShellCompDirective) {
	if r, err := s.openRevisions(cmd.Context()); err == nil {
		for _, record := range r.history {
			numbers = append(numbers, fmt.Sprint(record.Number))
		}
	}
	return numbers, cobra.ShellCompDirectiveNoFileComp
}
