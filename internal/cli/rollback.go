package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/store"
)

func newRollbackCommand() *cobra.Command {
	var (
		src   source
		unpin bool
	)
	cmd := &cobra.Command{
		Use:   "rollback REVISION | --unpin",
		Short: "Hold a policy at an earlier revision",
		Long: `Pin a policy to a revision, by its number or digest. Agents get that revision's
definitions and runners its commands, until the pin is removed. The Tools are
not changed, and one that has been deleted or deselected does not come back.

Where Git owns the policy, use git revert instead.`,
		Example: `  toolcrib rollback 7 --policy coding
  toolcrib rollback --unpin --policy coding`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 || unpin == (len(args) == 1) {
				return errors.New("name one revision, which toolcrib history lists, or give --unpin")
			}
			return nil
		},
		ValidArgsFunction: src.completeRevision,
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := src.openRevisions(cmd.Context())
			if err != nil {
				return err
			}
			if !unpin {
				return r.rollBack(cmd, args[0])
			}
			if err := r.setPin(cmd.Context(), ""); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Policy %s follows its Tools again, from revision %d.\n", r.policy.Name, r.history.Latest().Number)
			return nil
		},
	}
	src.addClusterFlags(cmd)
	src.addPolicyFlags(cmd)
	cmd.Flags().BoolVar(&unpin, "unpin", false, "remove the pin, and serve the latest revision again")
	return cmd
}

func (r *revisions) rollBack(cmd *cobra.Command, reference string) error {
	record, err := r.history.Find(reference)
	if err != nil {
		return err
	}
	revision, err := r.reader.Read(cmd.Context(), record)
	if err != nil {
		return err
	}
	pin := fmt.Sprint(record.Number)
	if strings.HasPrefix(record.Digest, reference) {
		pin = reference
	}
	if err := r.setPin(cmd.Context(), pin); err != nil {
		return err
	}
	// The pin may be urgent, and listing thousands of Tools takes seconds, so this comes second.
	if resources, err := r.list(cmd.Context(), manifest.ToolKind); err != nil {
		warn(cmd.ErrOrStderr(), "cannot tell whether the revision's Tools still exist: "+err.Error())
	} else if gone := revoked(revision, revision.Restrict(r.policy, resources.Tools)); len(gone) > 0 {
		warn(cmd.ErrOrStderr(), fmt.Sprintf("this leaves out %s, deleted or no longer selected: %.400s",
			counted(len(gone), "tool"), strings.Join(gone, ", ")))
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Policy %s is pinned to revision %d (%s). Edits are recorded, but not served, until you run:\n"+
		"  toolcrib rollback --unpin --policy %[1]s -n %[4]s\n", r.policy.Name, record.Number, store.ShortDigest(record.Digest), r.policy.Namespace)
	return nil
}

// revoked names the tools of whole that restricted lacks. Both are in the same order.
func revoked(whole, restricted *compile.Revision) (names []string) {
	kept := restricted.Tools
	for _, member := range whole.Tools {
		if len(kept) > 0 && kept[0] == member {
			kept = kept[1:]
		} else {
			names = append(names, member.Definition.Name)
		}
	}
	return names
}

func (r *revisions) setPin(ctx context.Context, pin string) error {
	patch := client.MergeFrom(r.policy.DeepCopy())
	r.policy.Spec.PinnedRevision = pin
	if err := r.kube.Patch(ctx, r.policy, patch); err != nil {
		return fmt.Errorf("set the policy's pinnedRevision: %w", err)
	}
	return nil
}
