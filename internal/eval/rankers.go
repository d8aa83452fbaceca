package eval

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Subject is the snapshot and settings that are evaluated.
type Subject struct {
	Snapshot *snapshot.Snapshot
	KeyDir   string
	// K is how many of the top matches are scored and selected.
	K int
}

// selector returns a new selector, with no cached vectors or past use.
func (s Subject) selector(discovery snapshot.Discovery) (*selector.Selector, error) {
	snap := *s.Snapshot
	snap.Catalogue.Settings.Discovery = discovery
	return selector.New(&snap, selector.Options{KeyDir: s.KeyDir})
}

// Offer is what one way of choosing tools sends to the model, averaged over the queries.
type Offer struct {
	Name string `json:"name"`
	// Offered is the share of the relevant tools that the model is sent, within the budget.
	Offered float64 `json:"offered"`
	Tokens  int     `json:"tokens"`
}

// Ranker is how one ranker did. Shares are from 0 to 1, and are means over the queries.
type Ranker struct {
	Offer
	RecallAt1 float64 `json:"recallAt1"`
	Recall    float64 `json:"recallAtK"`
	NDCG      float64 `json:"ndcgAtK"`
	// Matches is the mean number of matches, which a decision model's threshold lowers.
	Matches  float64 `json:"matches"`
	MedianMs float64 `json:"medianMs"`
	P99Ms    float64 `json:"p99Ms"`
	// Degraded counts the answers made without a service. DegradedReason is the reason for the first of them.
	Degraded       int    `json:"degraded"`
	DegradedReason string `json:"degradedReason,omitempty"`
	// ServiceTokens is what the services charged for all the queries.
	ServiceTokens int `json:"serviceTokens"`
}

// Controls returns two baselines that use no ranking: every tool at Full, whatever the budget, and the view's
// fixed list.
func (s Subject) Controls(queries []Query) []Offer {
	view := &s.Snapshot.View
	var all []string
	tokens := view.Plan.Overhead
	for _, p := range view.Plan.Tools {
		if p.Level != catalog.Folded && !p.Unsupported {
			all, tokens = append(all, p.Name), tokens+p.Tokens.Full
		}
	}
	offer := func(name string, tools []string, tokens int) Offer {
		var sum float64
		for _, query := range queries {
			sum += query.recall(tools)
		}
		return Offer{Name: name, Offered: sum / float64(len(queries)), Tokens: tokens}
	}
	return []Offer{offer("whole catalogue", all, tokens), offer("fixed view", s.fixed().Names, view.Manifest.Tokens)}
}

// fixed is the view's own list, as a selection.
func (s Subject) fixed() selector.Selection {
	view := &s.Snapshot.View
	selection := selector.Selection{Tools: view.Tools, Tokens: view.Manifest.Tokens}
	for _, tool := range view.Manifest.Tools {
		selection.Names, selection.Levels = append(selection.Names, tool.Name), append(selection.Levels, tool.Level)
	}
	return selection
}

// Rankers measures keywords alone, and then with each of the snapshot's services added in turn.
func (s Subject) Rankers(ctx context.Context, queries []Query) ([]Ranker, error) {
	full := s.Snapshot.Catalogue.Settings.Discovery
	names, stages := []string{"keywords"}, []snapshot.Discovery{{}}
	if full.Embeddings != nil {
		withoutModel := full
		withoutModel.DecisionModel = nil
		names, stages = append(names, "+ embeddings"), append(stages, withoutModel)
	}
	if full.DecisionModel != nil {
		names, stages = append(names, "+ decision model"), append(stages, full)
	}
	rankers := make([]Ranker, len(stages))
	for i, discovery := range stages {
		sel, err := s.selector(discovery)
		if err != nil {
			return nil, err
		}
		if rankers[i], err = s.measure(ctx, sel, queries); err != nil {
			return nil, err
		}
		rankers[i].Name = names[i]
	}
	return rankers, nil
}

func (s Subject) measure(ctx context.Context, sel *selector.Selector, queries []Query) (Ranker, error) {
	var r Ranker
	times := make([]time.Duration, len(queries))
	for i, query := range queries {
		start := time.Now()
		names, report, err := sel.Rank(ctx, query.Text, s.K)
		times[i] = time.Since(start)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return r, fmt.Errorf("query %.60q: %w", query.Text, err)
		}
		selection, err := sel.Select(ctx, selector.SelectRequest{Discovered: names})
		if err != nil {
			return r, err
		}
		r.RecallAt1 += query.recall(names[:min(1, len(names))])
		r.Recall += query.recall(names)
		r.NDCG += query.ndcg(names, s.K)
		r.Matches += float64(len(names))
		r.Offered += query.recall(selection.Names)
		r.Tokens += selection.Tokens
		used := report.Usage
		r.ServiceTokens += used.Embeddings.InputTokens + used.DecisionModel.InputTokens + used.DecisionModel.OutputTokens
		if report.Degraded {
			r.Degraded, r.DegradedReason = r.Degraded+1, cmp.Or(r.DegradedReason, report.DegradedReason)
		}
	}
	for _, sum := range []*float64{&r.RecallAt1, &r.Recall, &r.NDCG, &r.Matches, &r.Offered} {
		*sum /= float64(len(queries))
	}
	r.Tokens = (r.Tokens + len(queries)/2) / len(queries)
	slices.Sort(times)
	r.MedianMs, r.P99Ms = milliseconds(times[len(times)/2]), milliseconds(times[len(times)*99/100])
	return r, nil
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// recall is the share of the relevant tools that are among names, which are distinct.
func (q Query) recall(names []string) float64 {
	found := 0
	for name := range q.Grades {
		if slices.Contains(names, name) {
			found++
		}
	}
	return float64(found) / float64(len(q.Grades))
}

// ndcg is the discounted gain of a ranking, as a share of the best possible with k places. A tool's gain is its
// grade.
func (q Query) ndcg(names []string, k int) float64 {
	best := slices.Sorted(maps.Values(q.Grades))
	slices.Reverse(best)
	var gain, ideal float64
	for place := range k {
		discount := math.Log2(float64(place + 2))
		if place < len(names) {
			gain += q.Grades[names[place]] / discount
		}
		if place < len(best) {
			ideal += best[place] / discount
		}
	}
	return gain / ideal
}
