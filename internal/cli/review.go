package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/importer/review"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/store"
)

// whateverIsListed is the value of a bare --accept.
const whateverIsListed = "latest"

type reviewCommand struct {
	src      source
	out      output
	accept   string
	exitCode bool
}

func newReviewCommand() *cobra.Command {
	var c reviewCommand
	cmd := &cobra.Command{
		Use:   "review RUNNER",
		Short: "Show what a runner's server has changed, and accept it",
		Long: `Show the changes that a runner's import holds, field by field, and what they
would cost each policy in tokens. --accept sets the runner's spec.import.accept,
and agents then get them. With a digest, it refuses if the server has changed
again since you looked.

Where Git owns the runner, commit the digest as spec.import.accept instead.`,
		Example: `  toolcrib review github
  toolcrib review github --model qwen3.5:2b
  toolcrib review github --accept=sha256:3f1c9a27be04`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one ToolRunner; a digest to accept goes after --accept=")
			}
			return nil
		},
		RunE: c.run,
	}
	c.src.addClusterFlags(cmd)
	c.src.addNamespaceFlag(cmd)
	c.src.addViewFlags(cmd)
	c.out.addFlag(cmd)
	cmd.Flags().StringVar(&c.accept, "accept", "", "accept the changes, if the listing has this `digest`")
	cmd.Flags().Lookup("accept").NoOptDefVal = whateverIsListed
	cmd.Flags().BoolVar(&c.exitCode, "exit-code", false, "exit 1 if any change is held")
	cmd.MarkFlagsMutuallyExclusive("accept", "exit-code")
	return cmd
}

func (c *reviewCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.src.checkRequest(); err != nil {
		return err
	}
	resources, err := c.src.list(cmd.Context(), manifest.RunnerKind, manifest.PolicyKind, manifest.ToolKind)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(resources.Runners, func(r v1alpha1.ToolRunner) bool { return r.Name == args[0] })
	if i < 0 || resources.Runners[i].Spec.Import == nil {
		return fmt.Errorf("namespace %q has no ToolRunner %q with an import", resources.Namespace, args[0])
	}
	runner := &resources.Runners[i]
	namespace, err := c.src.openNamespace()
	if err != nil {
		return err
	}
	report, err := c.review(cmd.Context(), namespace, resources, runner)
	if err != nil {
		return err
	}
	if err := show(cmd, c.out, report, printReview); err != nil {
		return err
	}
	switch {
	case c.accept != "":
		return c.setAccept(cmd, namespace, runner, report)
	case report.Held == 0:
		return nil
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "\nTo accept this, run:\n  toolcrib review %s -n %s --accept=%s\n", runner.Name, runner.Namespace, store.ShortDigest(report.Listed))
	if c.exitCode {
		return errReported
	}
	return nil
}

func (c *reviewCommand) setAccept(cmd *cobra.Command, namespace *admin.Namespace, runner *v1alpha1.ToolRunner, report admin.Review) error {
	switch {
	case c.accept == whateverIsListed:
	case len(c.accept) < len(store.ShortDigest(report.Listed)):
		return errors.New("write the digest as sha256: and at least 12 digits")
	case !strings.HasPrefix(report.Listed, c.accept):
		return fmt.Errorf("nothing was accepted: the server lists %s now, which is shown above", store.ShortDigest(report.Listed))
	}
	if report.Held == 0 {
		return nil
	}
	if err := namespace.Accept(cmd.Context(), runner.Name, runner.UID, report.Listed); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "\nAccepted %s. To undo that, set spec.import.accept back, or run toolcrib rollback.\n", store.ShortDigest(report.Listed))
	return nil
}

// withListing returns the resources as they are while a listing is the accepted one, and the import's plan.
func withListing(r *manifest.Resources, runner *v1alpha1.ToolRunner, accepted, latest *review.Listing) (*manifest.Resources, review.Plan) {
	accepted = cmp.Or(accepted, &review.Listing{})
	plan, changed := review.Make(runner, accepted, latest, r.Tools), *runner
	changed.Status.Import = &v1alpha1.ImportStatus{Instructions: accepted.Instructions}
	tools := slices.DeleteFunc(slices.Clone(r.Tools), func(tool v1alpha1.Tool) bool { return review.IsImported(runner, &tool) })
	runners := slices.DeleteFunc(slices.Clone(r.Runners), func(other v1alpha1.ToolRunner) bool { return other.Name == runner.Name })
	return &manifest.Resources{Namespace: r.Namespace, Tools: append(tools, plan.Tools...), Runners: append(runners, changed)}, plan
}

// review works out what accepting a runner's latest listing would change.
func (c *reviewCommand) review(ctx context.Context, namespace *admin.Namespace, r *manifest.Resources, runner *v1alpha1.ToolRunner) (admin.Review, error) {
	state, err := namespace.Listings(ctx, runner)
	if err != nil {
		return admin.Review{}, err
	}
	report := admin.Review{
		Runner: runner.Name, Accepted: state.Record.Accepted(), Listed: state.Latest.Digest, Tools: []diff.Tool{}, Policies: []admin.PolicyCost{},
		Held: review.Compare(runner.Spec.Import, state.Accepted, state.Latest).Held(),
	}
	if report.Held == 0 {
		return report, nil
	}
	before, was := withListing(r, runner, state.Accepted, state.Latest)
	after, is := withListing(r, runner, state.Latest, state.Latest)
	report.Skipped = is.Skipped
	report.Instructions = diff.Text("instructions", cmp.Or(state.Accepted, &review.Listing{}).Instructions, state.Latest.Instructions)

	// Every imported tool is shown, whether or not a policy selects it today.
	every := manifest.EveryTool(r.Namespace)
	from, to, err := c.sides(every, &manifest.Resources{Tools: was.Tools}, &manifest.Resources{Tools: is.Tools})
	if err != nil {
		return report, err
	}
	report.Tools = slices.DeleteFunc(diff.InFull(from, to).Tools, func(tool diff.Tool) bool { return tool.Change == diff.Moved })
	for i := range is.Tools {
		if _, err := c.src.compiler().Define(&is.Tools[i]); err != nil {
			report.Skipped = append(report.Skipped, fmt.Sprintf("%s: its Tool would be invalid: %v", is.Tools[i].ToolName(), err))
		}
	}
	for i := range r.Policies {
		// A policy that is invalid says so in its own status.
		if from, to, err := c.sides(&r.Policies[i], before, after); err == nil && from.Revision.Digest != to.Revision.Digest {
			totals := diff.Compare(from, to)
			report.Policies = append(report.Policies, admin.PolicyCost{Policy: r.Policies[i].Name, From: totals.From, To: totals.To})
		}
	}
	return report, nil
}

// sides fits two states of a namespace to the model that the flags choose.
func (c *reviewCommand) sides(policy *v1alpha1.ToolTierPolicy, before, after *manifest.Resources) (from, to diff.Side, err error) {
	side := func(r *manifest.Resources) (diff.Side, error) {
		revision, _, err := c.src.compiler().Revise(policy, r.Tools, nil)
		if err != nil {
			return diff.Side{}, err
		}
		return (&revisions{source: &c.src}).fit(policy, revision.WithInstructions(r.Runners), 0)
	}
	if from, err = side(before); err == nil {
		to, err = side(after)
	}
	return from, to, err
}
