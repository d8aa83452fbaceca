package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/lint"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

func newLintCommand() *cobra.Command {
	var (
		src    source
		out    output
		strict bool
	)
	cmd := &cobra.Command{
		Use:   "lint",
		Short: "Say what the API server and the compiler would, with file and line",
		Long: `Check resources by the API server's own rules and by the compiler's, find what
YAML would misread, and show the budget of each model that a policy lists. The
exit code is 1 if there is an error. Of the API server's objections to one
resource, the first 100 are shown.`,
		Example: `  toolcrib lint -f examples/coding
  helm template ./chart | toolcrib lint -f - --strict
  toolcrib lint -f tools/ --model qwen3.5:2b --context-window 4096 -o json`,
		Args: filesNeedTheirFlag,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Kubernetes' validators make much garbage, so a larger heap saves much of the collector's time.
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(200)
			}
			report, err := src.lint(cmd)
			if err != nil {
				return err
			}
			err = show(cmd, out, report, printLintReport)
			if err == nil && (report.Count(lint.Error) > 0 || strict && len(report.Findings) > 0) {
				return errReported
			}
			return err
		},
	}
	src.addFlags(cmd)
	out.addFlag(cmd)
	cmd.Flags().BoolVar(&strict, "strict", false, "exit with 1 on a warning too")
	return cmd
}

func (s *source) lint(cmd *cobra.Command) (*lint.Report, error) {
	if err := s.checkRequest(); err != nil {
		return nil, err
	}
	options := lint.Options{Namespace: s.namespace, Policy: s.policyName, Request: s.request}
	report, err := s.lintAll(cmd, options)
	switch {
	case err != nil || report.Count(lint.Error) > 0:
		return report, err
	case report.Resources == 0:
		return nil, errors.New("the namespace has nothing to check: choose another with --namespace")
	case s.policyName != "" && !slices.ContainsFunc(report.Budgets, func(b lint.Budget) bool { return b.Policy == s.policyName }):
		return nil, fmt.Errorf("there is no policy %q", s.policyName)
	}
	return report, nil
}

func (s *source) lintAll(cmd *cobra.Command, options lint.Options) (*lint.Report, error) {
	if len(s.paths) == 0 {
		resources, err := s.load(cmd)
		if err != nil {
			return nil, err
		}
		return lint.Cluster(resources, options), nil
	}
	documents, unreadable, err := manifest.Read(s.paths, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	if len(documents)+len(unreadable) == 0 {
		return nil, manifest.ErrNone
	}
	options.Import = func(r *manifest.Resources) error { return s.addImports(cmd, r) }
	return lint.Documents(documents, unreadable, options)
}

func printLintReport(w io.Writer, report *lint.Report) error {
	colours := newPalette(w)
	for _, f := range report.Findings {
		line := colours.paint(map[lint.Severity]string{lint.Error: red, lint.Warning: yellow}[f.Severity], string(f.Severity))
		if f.File != "" {
			line = colours.paint(bold, printable(f.String())) + ": " + line
		}
		for _, part := range []string{f.Resource, f.Field, f.Message} {
			if part != "" {
				line += ": " + printable(part)
			}
		}
		fmt.Fprintln(w, line)
	}
	if len(report.Findings) > 0 {
		fmt.Fprintln(w)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for i, b := range report.Budgets {
		if i == 0 {
			fmt.Fprintln(table, "POLICY\tMODEL\tWINDOW\tTIER\tTOKENS\tBUDGET\tADVERTISED\tHIDDEN\tDEMOTED")
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%d\t%d\t%d\t%d\t%d\n", b.Policy, cmp.Or(b.Model, "(none)"),
			b.ContextWindow, printable(b.Tier), b.Tokens, b.Budget, b.Advertised, b.Hidden, b.Demoted)
		if i == len(report.Budgets)-1 {
			fmt.Fprintln(table)
		}
	}
	fmt.Fprintf(table, "%s checked: %s, %s\n", counted(report.Resources, "resource"), counted(report.Count(lint.Error), "error"), counted(report.Count(lint.Warning), "warning"))
	return table.Flush()
}
