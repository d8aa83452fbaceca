package ui

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/report"
)

type revisionsTab struct {
	At       place
	Policies result[[]v1alpha1.ToolTierPolicy]
	Policy   policyChoice
	// Model names the view whose tokens are counted.
	Model string
	// History has the newest first.
	History  result[[]Revision]
	From, To int64
	Changes  result[*report.Changes]
}

type revisionPair struct {
	policy   types.UID
	from, to int64
}

func (s *Server) revisionsTab(at place) *revisionsTab {
	t := &revisionsTab{At: at, Model: cmp.Or(s.options.Model.Model, "A pod that names no model")}
	version := s.cluster.policies.state().Value
	t.Policies = s.cluster.policies.list()
	var policy *v1alpha1.ToolTierPolicy
	if t.Policy, policy = s.choosePolicy(at, t.Policies.Value); policy == nil {
		return t
	}
	// The operator names each new revision in the policy's status, so ConfigMaps need no watch.
	t.History = s.histories.get(policy.UID, version, func(ctx context.Context) ([]Revision, error) {
		rows, err := s.options.Source.History(ctx, policy)
		slices.Reverse(rows)
		return rows, err
	})
	rows := t.History.Value
	if len(rows) == 0 {
		return t
	}
	find := func(name string) int {
		return slices.IndexFunc(rows, func(r Revision) bool { return fmt.Sprint(r.Revision) == at.Get(name) })
	}
	to, from := max(find("to"), 0), find("from")
	if from < 0 || from == to {
		from = to + 1
	}
	t.To = rows[to].Revision
	title := fmt.Sprintf("All of revision %d", t.To)
	if from < len(rows) {
		t.From = rows[from].Revision
		title = fmt.Sprintf("From revision %d to %d", t.From, t.To)
	}
	pair := revisionPair{policy.UID, t.From, t.To}
	changes := s.diffs.get(pair, policy.Generation, func(ctx context.Context) (diff.Report, error) {
		return s.options.Source.Diff(ctx, policy, pair.from, pair.to)
	})
	t.Changes = result[*report.Changes]{Value: &report.Changes{Title: title, Model: t.Model, Report: changes.Value}, Ready: changes.Ready, Err: changes.Err}
	return t
}

// maxReviews are shown at a time. The others follow as these are accepted.
const maxReviews = 10

type sourcesTab struct {
	Runners result[[]v1alpha1.ToolRunner]
	// Sources are the runners that have an import.
	Sources []source
	Held    []source
}

type source struct {
	*v1alpha1.ToolRunner
	Tools, Held int
	// Problem says why it is not ready.
	Problem string
	Review  result[admin.Review]
}

func heldBy(runner *v1alpha1.ToolRunner) int {
	if runner.Spec.Import == nil || runner.Status.Import == nil {
		return 0
	}
	return int(runner.Status.Import.Held)
}

func (s *Server) sourcesTab() *sourcesTab {
	defined := s.definitions()
	t := &sourcesTab{Runners: s.cluster.runners.list()}
	for _, runner := range t.Runners.Value {
		if runner.Spec.Import == nil {
			continue
		}
		row := source{ToolRunner: &runner, Held: heldBy(&runner), Problem: "The operator has not listed it yet."}
		if runner.Status.Import != nil {
			row.Tools = int(runner.Status.Import.Tools)
		}
		if ready := meta.FindStatusCondition(runner.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
			if row.Problem = ""; ready.Status != metav1.ConditionTrue {
				row.Problem = cmp.Or(ready.Message, ready.Reason)
			}
		}
		t.Sources = append(t.Sources, row)
		if row.Held == 0 || len(t.Held) == maxReviews {
			continue
		}
		if row.Review.Err = defined.Err; defined.Ready {
			row.Review = s.reviews.get(runner.UID, defined.Value.version, func(ctx context.Context) (admin.Review, error) {
				return s.options.Source.Review(ctx, defined.Value.resources(), &runner)
			})
		}
		t.Held = append(t.Held, row)
	}
	return t
}
