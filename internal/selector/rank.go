package selector

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/selector/remote"
)

const defaultCandidates = 32

// hit is a tool that matches a query.
type hit struct {
	tool  int
	score float32
}

// search is a validated request for a ranking.
type search struct {
	query string
	// group is empty for the whole catalogue.
	group string
	limit int
}

func (q search) isEmpty() bool { return q.query == "" && q.group == "" }

// Rank returns the names of the best matches, best first. The query may be as long as Select allows.
func (s *Selector) Rank(ctx context.Context, query string, limit int) ([]string, Report, error) {
	q, err := newSearch(query, "", limit, maxSelectQuery)
	if err != nil {
		return nil, Report{}, err
	}
	hits, report, err := s.rank(ctx, q)
	return s.namesOf(hits), report, err
}

func (s *Selector) namesOf(hits []hit) []string {
	names := make([]string, len(hits))
	for i, h := range hits {
		names[i] = s.tools[h.tool].Name
	}
	return names
}

// rank returns the best matches that may be shown, best first.
func (s *Selector) rank(ctx context.Context, q search) ([]hit, Report, error) {
	var report Report
	members := s.members(q.group)
	if len(members) == 0 {
		return nil, report, nil
	}
	if q.query == "" {
		return s.pad(nil, members, q.limit), report, nil
	}
	scores := make([]float32, len(s.view.Plan.Tools))
	s.index.Score(q.query, scores)
	if s.discovery.Embeddings != nil {
		if err := s.fuseEmbeddings(ctx, q.query, scores, &report); err != nil {
			return nil, report, err
		}
	}
	s.restrict(scores, q.group, members)

	var hits []hit
	if model := s.discovery.DecisionModel; model == nil {
		hits = s.best(ctx, scores, q.limit)
	} else {
		// Tools that share no word with the query may still be what it means.
		count := cmp.Or(model.Candidates, defaultCandidates)
		var err error
		if hits, err = s.decide(ctx, q, s.pad(s.best(ctx, scores, count), members, count), &report); err != nil {
			if err := s.applyOnError(ctx, DecisionModel, err, &report); err != nil {
				return nil, report, err
			}
			hits = s.best(ctx, scores, q.limit)
		}
	}
	hits = s.namedFirst(hits, q.query, members)
	return hits[:min(len(hits), q.limit)], report, nil
}

// restrict moves the scores of folded tools to their targets, and zeroes those of tools that may not be shown or
// are outside the group.
func (s *Selector) restrict(scores []float32, group string, members []int) {
	for _, i := range s.unshown {
		if target := s.tools[i].shownAs; target != noTool && (group == "" ||
			strings.EqualFold(s.tools[i].Group, group) || strings.EqualFold(s.tools[target].Group, group)) {
			scores[target] = max(scores[target], scores[i])
		}
		scores[i] = 0
	}
	if group == "" {
		return
	}
	from := 0
	for _, member := range members {
		clear(scores[from:member])
		from = member + 1
	}
	clear(scores[from:])
}

// best returns the highest positive scores after the usage boost. Tools are
// in the order of their names, so of two equal scores the earlier wins.
func (s *Selector) best(ctx context.Context, scores []float32, limit int) []hit {
	var uses useCounts
	if !s.discovery.NoUsageBoost {
		uses = s.options.Memory.useCounts(call.UserOf(ctx).ID)
	}
	hits := make([]hit, 0, limit+1)
	// A score at or under floor cannot enter hits, whatever its boost.
	var floor float32
	for i, score := range scores {
		if score <= floor {
			continue
		}
		score *= uses.boost(s.tools[i].Name)
		at := sort.Search(len(hits), func(at int) bool { return hits[at].score < score })
		hits = slices.Insert(hits, at, hit{i, score})
		if len(hits) >= limit {
			hits = hits[:limit]
			floor = hits[limit-1].score / (1 + maxBoost)
		}
	}
	return hits
}

// pad appends group members that have no score, the higher priorities first, until there are count hits.
func (s *Selector) pad(hits []hit, members []int, count int) []hit {
	for priority := range priorities {
		for _, member := range members {
			if len(hits) >= count {
				return hits
			}
			if s.tools[member].priority == priority && indexOf(hits, member) < 0 {
				hits = append(hits, hit{tool: member})
			}
		}
	}
	return hits
}

// decide keeps the candidates that the decision model finds relevant, with their probabilities as scores.
func (s *Selector) decide(ctx context.Context, q search, candidates []hit, report *Report) ([]hit, error) {
	model := *s.discovery.DecisionModel
	question := remote.Question{Query: remote.CutTokens(q.query, maxServiceQuery), Group: q.group}
	for _, candidate := range candidates {
		tool := s.tools[candidate.tool].Tool
		question.Candidates = append(question.Candidates, remote.Candidate{
			Name: tool.Name, Description: tool.Description, Group: tool.Group, Text: passage(*tool),
		})
	}
	var probabilities []float64
	err := s.callService(DecisionModel, model.Service, func(to remote.Endpoint) (err error) {
		probabilities, report.Usage.DecisionModel, err = remote.Decide(ctx, to, model, question)
		return err
	})
	var kept []hit
	for i, probability := range probabilities {
		if probability >= model.Threshold {
			kept = append(kept, hit{candidates[i].tool, float32(probability)})
		}
	}
	slices.SortFunc(kept, func(a, b hit) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.tool, b.tool)) })
	return kept, err
}

// namedFirst puts the tool whose name is the query before the others, with the score that it had.
func (s *Selector) namedFirst(hits []hit, query string, members []int) []hit {
	named := hit{tool: s.named(query)}
	if _, isMember := slices.BinarySearch(members, named.tool); !isMember {
		return hits
	}
	if at := indexOf(hits, named.tool); at >= 0 {
		named = hits[at]
		hits = slices.Delete(hits, at, at+1)
	}
	return slices.Insert(hits, 0, named)
}

func indexOf(hits []hit, tool int) int {
	return slices.IndexFunc(hits, func(h hit) bool { return h.tool == tool })
}

// rounded is a score as replies give it.
func (h hit) rounded() float64 { return math.Round(float64(h.score)*1e4) / 1e4 }
