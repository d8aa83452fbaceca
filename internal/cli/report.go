package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/report"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store"
	"github.com/toolcrib/toolcrib/internal/tier"
)

const defaultReportFile = "toolcrib-report.html"

type reportCommand struct {
	src            source
	logs           callLogs
	out            string
	against        []string
	againstCluster bool
}

func newReportCommand() *cobra.Command {
	var r reportCommand
	cmd := &cobra.Command{
		Use:   "report [LOG...]",
		Short: "Write an HTML page about a policy",
		Long: `Write one HTML file that needs no network: each model's budget, the costliest
tools, and each tool's level for each model. From a cluster, it also shows what
changed since the revision before. With call logs, or --pods, it shows usage.

The models are the policy's, those of its running pods, and one window for each
tier that none of them reaches. --model puts another first.`,
		Example: `  toolcrib report -f examples/coding --out coding.html
  toolcrib report --policy coding --pods --days 7
  toolcrib report calls.log -f deploy/tools --against-cluster > review.html`,
		RunE: func(cmd *cobra.Command, args []string) error {
			r.logs.files = args
			return r.run(cmd)
		},
	}
	r.src.addFlags(cmd)
	r.logs.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&r.out, "out", "", "the file to write; by default the standard output, or "+defaultReportFile+" if that is a terminal")
	flags.StringArrayVar(&r.against, "against", nil, "show the changes since this file or folder; repeatable")
	flags.BoolVar(&r.againstCluster, "against-cluster", false, "with -f, show the changes since the cluster's latest revision")
	cmd.MarkFlagsMutuallyExclusive("against", "against-cluster")
	_ = cmd.MarkFlagFilename("out", "html")
	return cmd
}

func (r *reportCommand) run(cmd *cobra.Command) error {
	if r.againstCluster && len(r.src.paths) == 0 {
		return errors.New("--against-cluster needs -f: without it, the report shows the changes since the revision before")
	}
	if err := r.logs.check(&r.src); err != nil {
		return err
	}
	c, err := r.src.compile(cmd)
	if err != nil {
		return err
	}
	in, _, err := r.fit(cmd, c, c.View.Manifest.Revision)
	if err != nil {
		return err
	}
	if in.Changes, err = r.changes(cmd, c, in.Views[0]); err != nil {
		return err
	}
	if len(r.logs.files) > 0 || r.logs.pods {
		log, suggestion, err := r.logs.suggest(cmd, &r.src, c)
		if err != nil {
			return err
		}
		in.Usage = &report.Usage{Totals: log.Totals(), Tools: log.Used(), Evidence: suggestion.Evidence}
	}
	var page bytes.Buffer
	if err := report.Write(&page, in); err != nil {
		return err
	}
	return r.save(cmd, page.Bytes())
}

// fit makes a view for each model of the report. number is that of c's revision.
func (r *reportCommand) fit(cmd *cobra.Command, c *compiled, number int64) (report.Input, snapshot.Catalogue, error) {
	requests := r.requests(c)
	stop := showProgress(cmd.ErrOrStderr(), func() string {
		return fmt.Sprintf("Fitting %s to %s", counted(len(c.Revision.Tools), "tool"), counted(len(requests), "model"))
	})
	out, err := r.src.compiler().Publish(compile.Input{Policy: c.Policy, Revision: c.Revision, Number: number, Requests: requests, Runners: c.Runners})
	stop()
	if err != nil {
		return report.Input{}, snapshot.Catalogue{}, err
	}
	warnings := slices.Clone(c.Warnings)
	for _, notice := range out.Notices {
		if (notice.Field != compile.RunnerField || len(r.src.paths) == 0) && !slices.Contains(warnings, notice.Message) {
			warnings = append(warnings, notice.Message)
		}
	}
	return report.Input{Namespace: c.Namespace, Created: time.Now(), Tools: out.Catalogue.Tools, Views: out.Views, Warnings: warnings}, out.Catalogue, nil
}

// requests returns the view that the flags ask for, if any, and then the others by window.
func (r *reportCommand) requests(c *compiled) (requests []compile.ViewRequest) {
	target := func(request compile.ViewRequest) compile.Target {
		resolved, _ := compile.Resolve(c.Policy, request)
		return resolved
	}
	add := func(request compile.ViewRequest) {
		if !slices.ContainsFunc(requests, func(known compile.ViewRequest) bool { return target(known) == target(request) }) {
			requests = append(requests, request)
		}
	}
	if r.src.request != (compile.ViewRequest{}) {
		add(r.src.request)
	}
	asked := len(requests)
	for _, model := range c.Policy.Spec.Models {
		add(compile.ViewRequest{Model: model.Name})
	}
	for _, view := range c.Policy.Status.Views {
		add(compile.ViewRequest{Model: view.Model, ContextWindow: int(view.ContextWindow), Format: provider.Format(view.Format)})
	}
	tiers := c.Revision.Rules.Tiers
	if len(tiers) == 0 {
		tiers = tier.Defaults()
	}
	for i, t := range tiers {
		reaches := func(request compile.ViewRequest) bool {
			return tier.Choose(tiers, target(request).ContextWindow).MinContextWindow == t.MinContextWindow
		}
		standIn := compile.ViewRequest{ContextWindow: t.MinContextWindow}
		if (i == 0 || standIn.Check("", "", "") != nil) && reaches(compile.ViewRequest{}) {
			standIn.ContextWindow = 0
		} else if i == 0 && len(tiers) > 1 {
			standIn.ContextWindow = tiers[1].MinContextWindow - 1
		}
		if !slices.ContainsFunc(requests, reaches) && standIn.Check("", "", "") == nil {
			add(standIn)
		}
	}
	slices.SortStableFunc(requests[asked:], func(a, b compile.ViewRequest) int {
		return cmp.Compare(target(a).ContextWindow, target(b).ContextWindow)
	})
	return requests
}

// changes compares a view with the state before, and returns nil if there is none.
func (r *reportCommand) changes(cmd *cobra.Command, c *compiled, view compile.View) (*report.Changes, error) {
	earlier := source{cluster: r.src.clusterOf(c.Resources), request: view.Request, shared: r.src.compiler()}
	if c.Origin(manifest.PolicyKind, c.Policy.Name) != nil || len(r.src.paths) == 0 {
		earlier.policyName = c.Policy.Name
	}
	var from diff.Side
	var since string
	switch {
	case len(r.against) > 0:
		earlier.paths, since = r.against, strings.Join(r.against, ", ")
		earlier.imports = r.src.imports
		before, err := earlier.compile(cmd)
		if err != nil {
			return nil, fmt.Errorf("--against: %w", err)
		}
		from = diff.Side{Revision: before.Revision, View: before.View.View}
	case r.againstCluster || len(r.src.paths) == 0:
		var err error
		if from, err = revisionBefore(cmd.Context(), &earlier, view.Manifest.Revision); err != nil && r.againstCluster {
			return nil, err
		} else if err != nil {
			warn(cmd.ErrOrStderr(), "the report leaves out the changes: "+err.Error())
		}
		since = fmt.Sprint("revision ", from.View.Manifest.Revision)
	}
	if from.Revision == nil {
		return nil, nil
	}
	return &report.Changes{Title: "Changes since " + since, Model: "The first model", Report: diff.Compare(from, diff.Side{Revision: c.Revision, View: view.View})}, nil
}

// revisionBefore returns the last stored revision before number, which is 0 for one that is not stored.
func revisionBefore(ctx context.Context, src *source, number int64) (diff.Side, error) {
	r, err := src.openRevisions(ctx)
	if err != nil {
		return diff.Side{}, err
	}
	earlier := slices.DeleteFunc(r.history, func(record store.Record) bool { return number != 0 && record.Number >= number })
	return r.side(ctx, earlier.Latest())
}

func (r *reportCommand) save(cmd *cobra.Command, page []byte) error {
	if r.out == "" && isTerminal(cmd.OutOrStdout()) {
		r.out = defaultReportFile
	}
	if r.out == "" || r.out == "-" {
		_, err := cmd.OutOrStdout().Write(page)
		return err
	}
	if err := os.WriteFile(r.out, page, 0o666); err != nil {
		return err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Wrote", printable(r.out))
	return nil
}
