package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/store"
)

func newDiffCommand() *cobra.Command {
	var (
		src      source
		out      output
		exitCode bool
	)
	cmd := &cobra.Command{
		Use:   "diff [A [B]]",
		Short: "Compare two revisions, or files with the cluster",
		Long: `Show which tools were added, removed and changed, field by field, and what that
does to the chosen model's tokens. A and B are numbers or digests. B defaults to
the latest revision, and A to the one before it.

With -f, compare the cluster's latest revision, or A, with the files. They are
taken to hold all of the policy's Tools.`,
		Example: `  toolcrib diff
  toolcrib diff 6 9 --model qwen3.5:2b
  toolcrib diff -f deploy/tools --exit-code`,
		Args:              takes(0, 2),
		ValidArgsFunction: src.completeRevision,
		RunE: func(cmd *cobra.Command, args []string) error {
			compare := src.diffRevisions
			if len(src.paths) > 0 {
				compare = src.diffFiles
			}
			report, err := compare(cmd, args)
			if err != nil {
				return err
			}
			err = show(cmd, out, report, printDiff)
			if err == nil && exitCode && report.From.Digest != report.To.Digest {
				return errReported
			}
			return err
		},
	}
	src.addFileFlag(cmd, "compare this file or folder with the cluster")
	src.addClusterFlags(cmd)
	src.addPolicyFlags(cmd)
	src.addViewFlags(cmd)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit 1 if there is a difference")
	out.addFlag(cmd)
	return cmd
}

func (s *source) diffRevisions(cmd *cobra.Command, args []string) (diff.Report, error) {
	r, err := s.openRevisions(cmd.Context())
	if err != nil {
		return diff.Report{}, err
	}
	if len(r.history) == 0 {
		return diff.Report{}, r.errEmpty()
	}
	from, err := r.chosenSide(cmd.Context(), args, 0, r.history[:len(r.history)-1].Latest())
	if err != nil {
		return diff.Report{}, err
	}
	to, err := r.chosenSide(cmd.Context(), args, 1, r.history.Latest())
	return diff.Compare(from, to), err
}

// chosenSide returns the revision that an argument names, if it was given.
func (r *revisions) chosenSide(ctx context.Context, args []string, index int, record store.Record) (_ diff.Side, err error) {
	if index < len(args) {
		if record, err = r.history.Find(args[index]); err != nil {
			return diff.Side{}, err
		}
	}
	return r.side(ctx, record)
}

func (s *source) diffFiles(cmd *cobra.Command, args []string) (diff.Report, error) {
	if len(args) > 1 {
		return diff.Report{}, errors.New("with -f, name at most one revision: the files are the other side")
	}
	files, err := s.load(cmd)
	if err != nil {
		return diff.Report{}, err
	}
	r, policy, err := s.matchPolicy(cmd.Context(), files)
	if err != nil {
		return diff.Report{}, err
	}
	from, err := r.chosenSide(cmd.Context(), args, 0, r.history.Latest())
	if err != nil {
		return diff.Report{}, err
	}
	revision, problems, err := r.compiler().Revise(policy, files.Tools, from.Revision)
	if err != nil {
		return diff.Report{}, policyError(files, policy, err)
	}
	for _, problem := range problems {
		warn(cmd.ErrOrStderr(), toolProblem(files, problem))
	}
	to, err := r.fit(policy, revision.WithInstructions(files.Runners), 0)
	return diff.Compare(from, to), err
}

// matchPolicy returns the policy that the files would be served under, which
// is the cluster's if they hold none, and its history, if the cluster has it.
func (s *source) matchPolicy(ctx context.Context, files *manifest.Resources) (*revisions, *v1alpha1.ToolTierPolicy, error) {
	inCluster := &source{cluster: s.clusterOf(files), policyName: s.policyName, request: s.request}
	if len(files.Policies) == 0 {
		r, err := inCluster.openRevisions(ctx)
		if err != nil {
			return nil, nil, err
		}
		policy := r.policy.DeepCopy()
		policy.Namespace = files.Namespace
		return r, policy, nil
	}
	policy, err := s.choosePolicy(files)
	if err = cmp.Or(err, s.checkRequest()); err != nil {
		return nil, nil, err
	}
	existing, err := inCluster.list(ctx, manifest.PolicyKind)
	if err != nil {
		return nil, nil, err
	}
	if i := slices.IndexFunc(existing.Policies, func(p v1alpha1.ToolTierPolicy) bool { return p.Name == policy.Name }); i >= 0 {
		r, err := inCluster.revisionsOf(ctx, &existing.Policies[i])
		return r, policy, err
	}
	return &revisions{source: inCluster}, policy, nil
}
