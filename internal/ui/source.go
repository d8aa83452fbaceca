package ui

import (
	"context"
	"encoding/json"
	"time"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/report"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// Source answers as the commands do, so that the page and a terminal never disagree.
// It is called from several goroutines, and must not change its arguments.
type Source interface {
	// Compile fits a policy to its models. The name is empty for files that hold no policy.
	Compile(ctx context.Context, r *manifest.Resources, policy string) (Policy, error)
	// History returns a policy's revisions, the oldest first.
	History(ctx context.Context, policy *v1alpha1.ToolTierPolicy) ([]Revision, error)
	// Diff compares two revisions. The number 0 stands for no tools at all.
	Diff(ctx context.Context, policy *v1alpha1.ToolTierPolicy, from, to int64) (diff.Report, error)
	// Review returns the changes that a runner's import holds.
	Review(ctx context.Context, r *manifest.Resources, runner *v1alpha1.ToolRunner) (admin.Review, error)
}

// Policy is one state of a policy, compiled.
type Policy interface {
	Report() report.Input
	// Explain returns a tool as a model gets it.
	Explain(model compile.ViewRequest, tool string) (Tool, error)
	// Search returns what discover_tools would give a model.
	Search(ctx context.Context, model compile.ViewRequest, query string) (selector.Discovery, error)
}

// Tool is a tool in one view.
type Tool struct {
	Manifest snapshot.Manifest
	Level    catalog.Level
	Costs    tier.Cost
	// Reason is why it has that level, and Note how to raise it.
	Reason, Note string
	// Traits and Runs say in words what kind of tool it is, and where it runs.
	Traits, Runs string
	Rules        []snapshot.Rule
	RateLimits   []string
	// Definition is what the model is sent. For a tool that it is not sent, AtFull is what it would be.
	Definition, AtFull json.RawMessage
}

// Revision is a row of a policy's history.
type Revision struct {
	diff.Totals
	Created        time.Time
	Served, Pinned bool
	// Changes sums up those since the row before.
	Changes string
}
