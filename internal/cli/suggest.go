package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/usage"
)

type suggestCommand struct {
	src   source
	logs  callLogs
	out   output
	apply bool
}

func newSuggestCommand() *cobra.Command {
	var s suggestCommand
	cmd := &cobra.Command{
		Use:   "suggest [LOG...]",
		Short: "Suggest a policy's tiers from what its agents call",
		Long: `Read the gateways' call logs, and print the policy with tiers that suit them. In
each tier, a tool used in half of the sessions or more is Full, and in a fifth
or more Compact, as far as the budget allows. The evidence goes to the standard
error, and a tier with too little is left alone.

A LOG is a file, or - for the standard input. With none, a pipe is read if there
is one, and otherwise the logs of the policy's pods.`,
		Example: `  toolcrib suggest --policy coding --days 7
  toolcrib suggest calls.log -f examples/coding > suggested.yaml
  kubectl logs job/nightly -c toolcrib-gateway | toolcrib suggest --context-window-max 16383
  toolcrib suggest --policy coding --apply`,
		RunE: func(cmd *cobra.Command, args []string) error {
			s.logs.files = args
			return s.run(cmd)
		},
	}
	s.src.addFileFlag(cmd, filesForCluster)
	s.src.addClusterFlags(cmd)
	s.src.addPolicyFlags(cmd)
	s.logs.addFlags(cmd)
	s.out.addFlag(cmd)
	cmd.Flags().BoolVar(&s.apply, "apply", false, "write the tiers to the policy in the cluster, instead of printing it")
	return cmd
}

// suggestResult is the JSON output of suggest.
type suggestResult struct {
	Policy   *v1alpha1.ToolTierPolicy `json:"policy"`
	Changed  bool                     `json:"changed"`
	Log      usage.Totals             `json:"log"`
	Evidence []usage.Evidence         `json:"evidence"`
}

func (s *suggestCommand) run(cmd *cobra.Command) error {
	if s.apply && len(s.src.paths) > 0 {
		return errors.New("--apply changes the cluster's policy, so it takes no -f: for files, save what suggest prints")
	}
	if len(s.logs.files) == 0 && !s.logs.pods {
		s.logs.podsIfEmpty = true
		if isPiped(cmd.InOrStdin()) && !slices.Contains(s.src.paths, manifest.Stdin) {
			s.logs.files = []string{manifest.Stdin}
		}
	}
	if err := s.logs.check(&s.src); err != nil {
		return err
	}
	c, err := s.load(cmd)
	if err != nil {
		return err
	}
	log, suggestion, err := s.logs.suggest(cmd, &s.src, c)
	if err != nil {
		return err
	}
	printEvidence(cmd.ErrOrStderr(), log.Totals(), suggestion.Evidence, s.logs.minSessions)
	if pin := c.Policy.Spec.PinnedRevision; pin != "" && suggestion.Changed {
		warn(cmd.ErrOrStderr(), fmt.Sprintf("policy %q is pinned to revision %s, so new tiers are served only once it is unpinned", c.Policy.Name, pin))
	}
	if s.apply && suggestion.Changed {
		if err := s.patchTiers(cmd.Context(), c.Policy, suggestion.Tiers); err != nil {
			return err
		}
	}
	return s.print(cmd.OutOrStdout(), c, log, suggestion)
}

func isPiped(stdin io.Reader) bool {
	file, ok := stdin.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && (info.Mode()&fs.ModeNamedPipe != 0 || info.Mode().IsRegular())
}

// load reads the policy and the Tools. Of a cluster it reads nothing else, so that a CronJob needs few rights.
func (s *suggestCommand) load(cmd *cobra.Command) (c *compiled, err error) {
	c = &compiled{}
	if len(s.src.paths) > 0 {
		c.Resources, err = s.src.load(cmd)
	} else {
		c.Resources, err = s.src.list(cmd.Context(), manifest.PolicyKind, manifest.ToolKind)
	}
	if err != nil {
		return nil, err
	}
	if c.Policy, err = s.src.choosePolicy(c.Resources); err != nil {
		return nil, err
	}
	stop := showProgress(cmd.ErrOrStderr(), func() string { return "Checking " + counted(len(c.Tools), "Tool") })
	// The policy's own faults are reported when the logs are read.
	_, problems, _ := s.src.compiler().Revise(c.Policy, c.Tools, nil)
	stop()
	for _, problem := range problems {
		warn(cmd.ErrOrStderr(), toolProblem(c.Resources, problem))
	}
	return c, nil
}

// patchTiers writes nothing but the tiers, and only over the spec from which they were worked out.
func (s *suggestCommand) patchTiers(ctx context.Context, policy *v1alpha1.ToolTierPolicy, tiers []v1alpha1.Tier) error {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	// A resourceVersion would also move with each status that the operator writes.
	patch, err := json.Marshal([]operation{
		{"test", "/metadata/uid", policy.UID},
		{"test", "/metadata/generation", policy.Generation},
		{"add", "/spec/tiers", tiers},
	})
	if err != nil {
		return err
	}
	kube, _, err := s.src.connect()
	if err != nil {
		return err
	}
	err = kube.Patch(ctx, policy.DeepCopy(), client.RawPatch(types.JSONPatchType, patch), client.FieldOwner("toolcrib-suggest"))
	if _, aboutAField := apierrors.StatusCause(err, "FieldValueInvalid"); apierrors.IsInvalid(err) && !aboutAField {
		return fmt.Errorf("policy %q was not changed, most likely because it was edited meanwhile: run this again (%w)", policy.Name, err)
	}
	return err
}

func (s *suggestCommand) print(w io.Writer, c *compiled, log *usage.Log, suggestion *usage.Suggestion) error {
	origin := c.Origin(manifest.PolicyKind, c.Policy.Name)
	policy := portable(c.Policy, suggestion.Tiers)
	if origin != nil {
		policy.Namespace = origin.Namespace
	} else if len(s.src.paths) > 0 {
		policy.Namespace = ""
	}
	switch {
	case s.out.json:
		return printJSON(w, suggestResult{Policy: policy, Changed: suggestion.Changed, Log: log.Totals(), Evidence: suggestion.Evidence})
	case !s.apply:
		return printPolicy(w, policy, origin, suggestion.Evidence)
	}
	outcome := "unchanged"
	if suggestion.Changed {
		outcome = "configured"
	}
	_, err := fmt.Fprintf(w, "tooltierpolicy.%s/%s %s\n", v1alpha1.GroupVersion.Group, policy.Name, outcome)
	return err
}
