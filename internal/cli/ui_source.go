package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/report"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/ui"
)

// pageSource is a ui.Source. It answers with the code of report, explain, search, history, diff and review.
type pageSource struct {
	*uiCommand
	cmd *cobra.Command
	// namespace is nil for files.
	namespace *admin.Namespace
	// compiling guards the files' documents, which parse their positions on first use. searching guards rank.
	compiling, searching sync.Mutex
}

// collectWarnings returns a copy of a command whose warnings are kept for the page, and a way to read them.
func collectWarnings(ctx context.Context, cmd *cobra.Command) (*cobra.Command, func() []string) {
	var printed strings.Builder
	quiet := *cmd
	quiet.SetContext(ctx)
	quiet.SetErr(&printed)
	return &quiet, func() (warnings []string) {
		for line := range strings.Lines(printed.String()) {
			warnings = append(warnings, strings.TrimSpace(strings.TrimPrefix(line, warningPrefix)))
		}
		return warnings
	}
}

// sourceFor returns a source for one goroutine's use.
func (p *pageSource) sourceFor(policy string) source {
	return source{cluster: p.src.cluster, paths: p.src.paths, policyName: policy, request: p.src.request, shared: p.src.shared}
}

func (p *pageSource) Compile(ctx context.Context, r *manifest.Resources, policy string) (_ ui.Policy, err error) {
	p.compiling.Lock()
	defer p.compiling.Unlock()
	p.src.shared.Retain(r.Namespace, r.Tools)
	cmd, _ := collectWarnings(ctx, p.cmd)
	models, c := reportCommand{src: p.sourceFor(policy)}, &compiled{Resources: r}
	if c.Policy, err = models.src.choosePolicy(r); err != nil {
		return nil, err
	}
	number, err := models.src.revise(cmd, c)
	if err != nil {
		return nil, err
	}
	in, catalogue, err := models.fit(cmd, c, number)
	return &pagePolicy{source: p, compiled: *c, report: in, catalogue: catalogue}, err
}

func (p *pageSource) History(ctx context.Context, policy *v1alpha1.ToolTierPolicy) ([]ui.Revision, error) {
	r, err := new(p.sourceFor(policy.Name)).revisionsOf(ctx, policy)
	if err != nil {
		return nil, err
	}
	rows, err := r.rows(ctx)
	history := make([]ui.Revision, len(rows))
	for i, row := range rows {
		history[i] = ui.Revision{Totals: row.Totals, Created: row.Created, Served: row.Served, Pinned: row.Pinned, Changes: row.summary()}
	}
	return history, err
}

func (p *pageSource) Diff(ctx context.Context, policy *v1alpha1.ToolTierPolicy, from, to int64) (diff.Report, error) {
	r, err := new(p.sourceFor(policy.Name)).revisionsOf(ctx, policy)
	if err != nil {
		return diff.Report{}, err
	}
	var sides [2]diff.Side
	for i, number := range []int64{from, to} {
		record, kept := r.history.Number(number)
		if !kept && number != 0 {
			return diff.Report{}, fmt.Errorf("revision %d is no longer kept", number)
		}
		if sides[i], err = r.side(ctx, record); err != nil {
			return diff.Report{}, err
		}
	}
	return diff.Compare(sides[0], sides[1]), nil
}

func (p *pageSource) Review(ctx context.Context, r *manifest.Resources, runner *v1alpha1.ToolRunner) (admin.Review, error) {
	return (&reviewCommand{src: p.sourceFor("")}).review(ctx, p.namespace, r, runner)
}

// pagePolicy is a ui.Policy.
type pagePolicy struct {
	source    *pageSource
	compiled  compiled
	report    report.Input
	catalogue snapshot.Catalogue

	// others holds the views of the models that the report does not have, by their requests.
	others sync.Map
	// ranker is made at the first search, and lacks says which service it does without. source.searching guards both.
	ranker *selector.Selector
	lacks  string
}

func (p *pagePolicy) Report() report.Input { return p.report }

// in returns the policy with one model's view.
func (p *pagePolicy) in(model compile.ViewRequest) (*compiled, error) {
	c := p.compiled
	if i := slices.IndexFunc(p.report.Views, func(v compile.View) bool { return v.Request == model }); i >= 0 {
		c.View = p.report.Views[i]
	} else if view, known := p.others.Load(model); known {
		c.View = view.(compile.View)
	} else {
		out, err := p.source.src.shared.Publish(compile.Input{
			Policy: c.Policy, Revision: c.Revision, Number: p.report.Views[0].Manifest.Revision, Requests: []compile.ViewRequest{model}, Runners: c.Runners,
		})
		if err != nil {
			return nil, err
		}
		c.View = out.Views[0]
		p.others.Store(model, c.View)
	}
	c.Snapshot = &snapshot.Snapshot{View: c.View.View, Catalogue: p.catalogue}
	return &c, nil
}

func (p *pagePolicy) Explain(model compile.ViewRequest, name string) (ui.Tool, error) {
	c, err := p.in(model)
	if err != nil {
		return ui.Tool{}, err
	}
	e, err := c.explain(name)
	if err != nil {
		return ui.Tool{}, err
	}
	tool := ui.Tool{
		Manifest: c.View.Manifest, Level: e.Level, Costs: e.Costs, Reason: e.Reason, Note: e.Note, Traits: e.traits(), Runs: e.runs(),
		Rules: e.Rules, RateLimits: e.RateLimits, Definition: e.Definition,
	}
	if entry, _ := c.findEntry(name); e.Definition == nil {
		// A format that cannot express the tool is then the reason that is shown.
		if rendered, err := tool.Manifest.Format.Render(entry.Tool, catalog.Full); err == nil {
			tool.AtFull = rendered.JSON
		}
	}
	return tool, nil
}

func (p *pagePolicy) Search(ctx context.Context, model compile.ViewRequest, query string) (selector.Discovery, error) {
	c, err := p.in(model)
	if err != nil {
		return selector.Discovery{}, err
	}
	ranker, lacks, err := p.rankerFor(ctx, c.Snapshot)
	if err != nil {
		return selector.Discovery{}, err
	}
	found, err := ranker.Discover(ctx, selector.DiscoverRequest{Query: query})
	found.DegradedReason = cmp.Or(lacks, found.DegradedReason)
	return found, err
}

// rankerFor indexes and embeds the catalogue once, for all its views.
func (p *pagePolicy) rankerFor(ctx context.Context, snap *snapshot.Snapshot) (_ *selector.Selector, lacks string, err error) {
	p.source.searching.Lock()
	defer p.source.searching.Unlock()
	if p.ranker != nil {
		ranker, err := p.ranker.ForView(&snap.View)
		return ranker, p.lacks, err
	}
	cmd, warnings := collectWarnings(ctx, p.source.cmd)
	if p.ranker, err = p.source.rank.newSelector(cmd, snap); err != nil {
		return nil, "", err
	}
	p.lacks = strings.Join(warnings(), "; ")
	return p.ranker, p.lacks, nil
}
