package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// compiled is one view of one policy, with all that it was made from.
type compiled struct {
	*manifest.Resources
	Policy   *v1alpha1.ToolTierPolicy
	Revision *compile.Revision
	// Problems are the selected Tools that are not served as they are written.
	Problems []compile.Problem
	View     compile.View
	Snapshot *snapshot.Snapshot
	// Files are what a pod would find mounted.
	Files    snapshot.Files
	Warnings []string
}

// compile returns the view that the flags choose, and prints its warnings on the standard error.
func (s *source) compile(cmd *cobra.Command) (*compiled, error) {
	return s.compileWith(cmd, func(*v1alpha1.ToolTierPolicy) []compile.ViewRequest { return nil })
}

// compileWith is compile, with the views of the other models that it chooses for the policy.
func (s *source) compileWith(cmd *cobra.Command, otherModels func(*v1alpha1.ToolTierPolicy) []compile.ViewRequest) (*compiled, error) {
	if err := s.checkRequest(); err != nil {
		return nil, err
	}
	resources, err := s.load(cmd)
	if err != nil {
		return nil, err
	}
	c := &compiled{Resources: resources}
	if c.Policy, err = s.choosePolicy(resources); err != nil {
		return nil, err
	}
	number, err := s.revise(cmd, c)
	if err != nil {
		return nil, err
	}
	others := otherModels(c.Policy)
	out, err := s.compiler().Publish(compile.Input{
		Policy: c.Policy, Revision: c.Revision, Number: number, Requests: append([]compile.ViewRequest{s.request}, others...), Runners: c.Runners,
	})
	if err != nil {
		return nil, err
	}
	c.View, c.Files = out.Views[0], maps.Clone(out.Parts)
	c.Snapshot = &snapshot.Snapshot{View: c.View.View, Catalogue: out.Catalogue}
	maps.Copy(c.Files, c.View.Files)
	for _, view := range out.Views {
		if !slices.Contains(others, view.Request) {
			continue
		}
		c.Snapshot.Others = append(c.Snapshot.Others, view.View)
		for file, data := range view.Files {
			c.Files[snapshot.ModelFile(view.Request.Model, file)] = data
		}
	}
	for _, notice := range out.Notices {
		// Files often leave the runner to the cluster. Only lint warns of that.
		if notice.Field != compile.RunnerField || len(s.paths) == 0 {
			c.Warnings = append(c.Warnings, notice.Message)
		}
	}
	for _, warning := range c.Warnings {
		warn(cmd.ErrOrStderr(), warning)
	}
	return c, nil
}

// revise sets the revision that c's policy serves, and returns its number, which is 0 outside a cluster's history.
func (s *source) revise(cmd *cobra.Command, c *compiled) (number int64, err error) {
	if c.Revision, c.Problems, err = s.compiler().Revise(c.Policy, c.Tools, nil); err != nil {
		return 0, policyError(c.Resources, c.Policy, err)
	}
	c.Revision = c.Revision.WithInstructions(c.Runners)
	if pin := c.Policy.Spec.PinnedRevision; len(s.paths) == 0 {
		if number, err = s.followCluster(cmd.Context(), c); err != nil {
			return 0, err
		}
	} else if pin != "" && !strings.HasPrefix(c.Revision.Digest, pin) {
		c.Warnings = append(c.Warnings, fmt.Sprintf("policy %q is pinned to revision %s, which only a cluster has: the files are shown instead", c.Policy.Name, pin))
	}
	for _, problem := range c.Problems {
		message := toolProblem(c.Resources, problem)
		// In a cluster the older Tool keeps the name, but files have no age.
		if problem.Reason == compile.ReasonNameConflict && len(s.paths) > 0 {
			return 0, errors.New(message)
		}
		c.Warnings = append(c.Warnings, message)
	}
	return number, nil
}

// toolProblem and policyError say which resource the compiler speaks of, and where in a file.
func toolProblem(r *manifest.Resources, problem compile.Problem) string {
	return locate(r, manifest.ToolKind, problem.Resource, problem.Field) + problem.Message
}

func policyError(r *manifest.Resources, policy *v1alpha1.ToolTierPolicy, err error) error {
	return fmt.Errorf("%s%w", locate(r, manifest.PolicyKind, policy.Name, compile.FieldOf(err)), err)
}

// locate returns the start of a message about a field below a resource's spec.
func locate(r *manifest.Resources, kind, name, field string) string {
	if origin := r.Origin(kind, name); origin != nil {
		return fmt.Sprintf("%s: %s %s: ", origin.Position("spec."+field), kind, name)
	}
	return fmt.Sprintf("%s %s: ", kind, name)
}
