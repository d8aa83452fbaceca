package eval

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/selector"
)

// Strategy is a way of sending tools from turn to turn.
type Strategy string

// The strategies.
const (
	// Fixed sends the view's tools.json in every turn.
	Fixed Strategy = "fixed"
	// Ranked selects for each turn, and sends the subset.
	Ranked Strategy = "ranked"
	// Stable selects for each turn, and sends the whole catalogue in the same bytes.
	Stable Strategy = "stable"
)

// Strategies lists every strategy.
func Strategies() []Strategy { return []Strategy{Fixed, Ranked, Stable} }

// patterns are sequences of turns. Each letter stands for a query, and different letters select different tools.
var patterns = []string{"AAAA", "ABCA"}

// Sequence is what a strategy sends over some turns. Tokens are sums over the turns.
type Sequence struct {
	Pattern  string   `json:"pattern"`
	Strategy Strategy `json:"strategy"`
	// Refused says why the strategy cannot be used with this view.
	Refused string `json:"refused,omitempty"`
	// Sent is the tokens of each turn's tools, and of the availability messages up to that turn.
	Sent int `json:"tokensSent"`
	// ReusableFromLast is the tokens that a cache of the previous prompt could reuse, because the tools start the
	// same. ReusableFromAny is the same for a cache of all earlier prompts.
	ReusableFromLast int `json:"reusableFromLast"`
	ReusableFromAny  int `json:"reusableFromAny"`
	// Changes counts the turns whose tools differ from the previous turn's. Each one invalidates the cached
	// conversation.
	Changes int `json:"changes"`
}

// Sequences plays each pattern with each strategy. It leaves out a pattern for
// which too few of the queries select different tools.
func (s Subject) Sequences(ctx context.Context, queries []Query) ([]Sequence, error) {
	sel, err := s.selector(s.Snapshot.Catalogue.Settings.Discovery)
	if err != nil {
		return nil, err
	}
	shortlists, err := s.distinctShortlists(ctx, sel, queries)
	if err != nil {
		return nil, err
	}
	sequences := []Sequence{}
	for _, pattern := range patterns {
		if int(slices.Max([]byte(pattern))-'A') >= len(shortlists) {
			continue
		}
		for _, strategy := range Strategies() {
			sequence := Sequence{Pattern: pattern, Strategy: strategy}
			if sequence.Refused, err = refusal(s.play(ctx, sel, &sequence, shortlists)); err != nil {
				return nil, err
			}
			sequences = append(sequences, sequence)
		}
	}
	return sequences, nil
}

// refusal returns the message of an over-budget error, which is a result here, and passes on any other error.
func refusal(err error) (string, error) {
	if e, ok := errors.AsType[*call.Error](err); ok && e.Code == call.OverBudget {
		return e.Message, nil
	}
	return "", err
}

// distinctShortlists returns the matches of the first three queries that select different tools.
func (s Subject) distinctShortlists(ctx context.Context, sel *selector.Selector, queries []Query) ([][]string, error) {
	var shortlists, selected [][]string
	for _, query := range queries {
		names, _, err := sel.Rank(ctx, query.Text, s.K)
		if err != nil {
			return nil, err
		}
		selection, err := sel.Select(ctx, selector.SelectRequest{Discovered: names})
		if err != nil {
			return nil, err
		}
		if len(names) > 0 && !slices.ContainsFunc(selected, func(other []string) bool { return slices.Equal(other, selection.Names) }) {
			shortlists, selected = append(shortlists, names), append(selected, selection.Names)
		}
		if len(shortlists) == 3 {
			break
		}
	}
	return shortlists, nil
}

// next returns a strategy's tools for one turn.
func (s Subject) next(ctx context.Context, sel *selector.Selector, strategy Strategy, request selector.SelectRequest) (selector.Selection, error) {
	if strategy == Fixed {
		return s.fixed(), nil
	}
	if strategy == Stable {
		request.Transport = selector.Stable
	}
	return sel.Select(ctx, request)
}

func (s Subject) play(ctx context.Context, sel *selector.Selector, sequence *Sequence, shortlists [][]string) error {
	var earlier []selector.Selection
	var last selector.Selection
	messages := 0
	for _, letter := range sequence.Pattern {
		turn, err := s.next(ctx, sel, sequence.Strategy, selector.SelectRequest{Discovered: shortlists[letter-'A'], Active: last.Names})
		if err != nil {
			return err
		}
		messages += call.EstimateTokens(turn.AvailabilityMessage)
		sequence.Sent += turn.Tokens + messages
		longest := 0
		for _, other := range earlier {
			longest = max(longest, s.sharedPrefix(turn, other))
		}
		sequence.ReusableFromAny += longest
		sequence.ReusableFromLast += s.sharedPrefix(turn, last)
		if len(earlier) > 0 && !bytes.Equal(turn.Tools, last.Tools) {
			sequence.Changes++
		}
		earlier, last = append(earlier, turn), turn
	}
	return nil
}

// sharedPrefix returns the tokens of the leading tools that two turns have in common.
func (s Subject) sharedPrefix(a, b selector.Selection) (tokens int) {
	if bytes.Equal(a.Tools, b.Tools) {
		return a.Tokens
	}
	for i := range min(len(a.Levels), len(b.Levels)) {
		if a.Names[i] != b.Names[i] || a.Levels[i] != b.Levels[i] {
			break
		}
		for _, p := range s.Snapshot.Plan.Tools {
			if p.Name == a.Names[i] {
				tokens += p.Tokens.At(a.Levels[i])
			}
		}
		for _, own := range s.Snapshot.Plan.GatewayTools {
			if own.Tool.Name == a.Names[i] {
				tokens += own.Tokens
			}
		}
	}
	return tokens
}
