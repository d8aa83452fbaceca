package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// source is where a command finds its resources, files or else the cluster,
// and which policy and view it means. Each call reads them anew, and compiles
// only what changed.
type source struct {
	cluster
	paths      []string
	policyName string
	request    compile.ViewRequest

	compiler *compile.Compiler
	// stdin can be read only once.
	stdin []byte
}

// load returns the resources of one namespace.
func (s *source) load(cmd *cobra.Command) (*manifest.Resources, error) {
	if len(s.paths) == 0 {
		return s.list(cmd.Context())
	}
	if s.stdin == nil && slices.Contains(s.paths, manifest.Stdin) {
		var err error
		if s.stdin, err = manifest.ReadFile(manifest.Stdin, cmd.InOrStdin()); err != nil {
			return nil, err
		}
	}
	documents, faults, err := manifest.Read(s.paths, bytes.NewReader(s.stdin))
	switch {
	case err != nil:
		return nil, err
	case len(faults) > 0:
		return nil, faults[0]
	case len(documents) == 0:
		return nil, manifest.ErrNone
	}
	resources, err := manifest.Load(documents, s.namespace)
	if err == nil && s.namespace == "" && resources.Namespace != "default" {
		if i := slices.IndexFunc(documents, func(d *manifest.Document) bool { return d.Namespace == "" }); i >= 0 {
			warn(cmd.ErrOrStderr(), documents[i].Fault("metadata", fmt.Sprintf(
				"resources with no namespace are taken to be in %q, like the others: confirm it with --namespace", resources.Namespace)).Error())
		}
	}
	return resources, err
}

// choosePolicy returns the policy that --policy names, or else the only one.
// For files with no policy, it returns one that selects every Tool.
func (s *source) choosePolicy(r *manifest.Resources) (*v1alpha1.ToolTierPolicy, error) {
	var names []string
	for i, policy := range r.Policies {
		if policy.Name == s.policyName || s.policyName == "" && len(r.Policies) == 1 {
			return &r.Policies[i], nil
		}
		names = append(names, policy.Name)
	}
	where := "the files"
	if len(s.paths) == 0 {
		where = fmt.Sprintf("namespace %q", r.Namespace)
	}
	switch {
	case len(names) == 0 && s.policyName == "" && len(s.paths) > 0:
		return manifest.EveryTool(r.Namespace), nil
	case len(names) == 0:
		return nil, fmt.Errorf("there is no ToolTierPolicy in %s", where)
	case s.policyName == "":
		return nil, fmt.Errorf("there are several policies in %s: choose one of %s with --policy", where, strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("there is no policy %q in %s: choose one of %s", s.policyName, where, strings.Join(names, ", "))
}

func (s *source) checkRequest() error {
	return s.request.Check("--model", "--context-window", "--format")
}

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
	if s.compiler == nil {
		s.compiler = compile.New()
	}
	number, err := s.revise(cmd, c)
	if err != nil {
		return nil, err
	}
	out, err := s.compiler.Publish(compile.Input{
		Policy: c.Policy, Revision: c.Revision, Number: number, Requests: []compile.ViewRequest{s.request}, Runners: c.Runners,
	})
	if err != nil {
		return nil, err
	}
	c.View, c.Files = out.Views[0], maps.Clone(out.Parts)
	c.Snapshot = &snapshot.Snapshot{View: c.View.View, Catalogue: out.Catalogue}
	maps.Copy(c.Files, c.View.Files)
	for _, notice := range out.Notices {
		// Files often leave the runner to the cluster. It is for lint to say so.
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
	if c.Revision, c.Problems, err = s.compiler.Revise(c.Policy, c.Tools, nil); err != nil {
		return 0, errors.New(c.locate(manifest.PolicyKind, c.Policy.Name, err.Error()))
	}
	if pin := c.Policy.Spec.PinnedRevision; len(s.paths) == 0 {
		if number, err = s.followCluster(cmd.Context(), c); err != nil {
			return 0, err
		}
	} else if pin != "" && !strings.HasPrefix(c.Revision.Digest, pin) {
		c.Warnings = append(c.Warnings, fmt.Sprintf("policy %q is pinned to revision %s, which only a cluster has: the files are shown instead", c.Policy.Name, pin))
	}
	for _, problem := range c.Problems {
		message := c.locate(manifest.ToolKind, problem.Resource, problem.Message)
		// Files have no age by which to settle a name.
		if problem.Reason == compile.ReasonNameConflict && len(s.paths) > 0 {
			return 0, errors.New(message)
		}
		c.Warnings = append(c.Warnings, message)
	}
	return number, nil
}

// locate says which resource a message of the compiler is about, and where in a file.
func (c *compiled) locate(kind, name, message string) string {
	located := fmt.Sprintf("%s %s: %s", kind, name, message)
	if origin := c.Origin(kind, name); origin != nil {
		field, _, _ := strings.Cut(message, ": ")
		return fmt.Sprintf("%s: %s", origin.Position(field), located)
	}
	return located
}

func warn(w io.Writer, message string) { fmt.Fprintln(w, "warning:", printable(message)) }
