package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

// source is where a command finds its resources, files or else the cluster,
// and which policy and view it means. Each call reads them anew, and compiles
// only what changed.
type source struct {
	cluster
	imports
	paths      []string
	policyName string
	request    compile.ViewRequest

	// shared is made on first use, unless it is another source's.
	shared *compile.Compiler
	files  manifest.Reader
}

func (s *source) compiler() *compile.Compiler {
	if s.shared == nil {
		s.shared = compile.New()
	}
	return s.shared
}

// load returns the resources of one namespace, with the Tools that the runners in files import.
func (s *source) load(cmd *cobra.Command) (*manifest.Resources, error) {
	resources, err := s.read(cmd)
	if err == nil && len(s.paths) > 0 {
		err = s.addImports(cmd, resources)
	}
	return resources, err
}

// read returns the resources as they are written. It starts no server, and so suits a shell's completion.
func (s *source) read(cmd *cobra.Command) (*manifest.Resources, error) {
	if len(s.paths) == 0 {
		resources, err := s.list(cmd.Context(), manifest.PolicyKind, manifest.ToolKind, manifest.RunnerKind)
		return resources, orFiles(err)
	}
	documents, faults, err := s.files.Read(s.paths, cmd.InOrStdin())
	switch {
	case err != nil:
		return nil, err
	case len(faults) > 0:
		return nil, faults[0]
	case len(documents) == 0:
		return nil, manifest.ErrNone
	}
	resources, err := manifest.Load(documents, s.namespace)
	if err == nil && s.namespace == "" && resources.Namespace != metav1.NamespaceDefault {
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
