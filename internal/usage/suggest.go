package usage

import (
	"cmp"
	"slices"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// DefaultMinSessions is the fewest sessions from which a tier is changed. With fewer, the threshold of a fifth
// would be under two sessions.
const DefaultMinSessions = 10

// maxFittedViews bounds the work for a tier that many models reach.
const maxFittedViews = 16

// Input is all that a suggestion depends on.
type Input struct {
	Compiler *compile.Compiler
	Policy   *v1alpha1.ToolTierPolicy
	// Revision is the one that Log was made for, with the policy's own tiers.
	Revision *compile.Revision
	Log      *Log
	// Invalid names selected tools that the revision lacks. An operator may
	// still serve their last good definitions, so a tier goes on naming them.
	Invalid []string
	// MinSessions is how many sessions must have used a tool for their tier to change.
	MinSessions int
}

// Suggestion is the tiers that suit a policy's logged use.
type Suggestion struct {
	// Tiers are the policy's own, unless Changed is set.
	Tiers    []v1alpha1.Tier
	Changed  bool
	Evidence []Evidence
}

// Evidence is what the sessions of one tier showed.
type Evidence struct {
	Tier     string `json:"tier"`
	Sessions int    `json:"sessions"`
	// Enough is false for a tier that has too few sessions to be changed.
	Enough  bool `json:"enough"`
	Changed bool `json:"changed"`
	// Window is the smallest context window that the tier was fitted to.
	Window int `json:"window,omitempty"`
	// Tools are those that the tier names or should name, the most used first.
	Tools []Choice `json:"tools,omitempty"`
	// HiddenUses counts how often a session used a tool that the present tier hides, and so had to search for it.
	// SuggestedHiddenUses is the same count for the suggested tier.
	HiddenUses          int `json:"hiddenUses"`
	SuggestedHiddenUses int `json:"suggestedHiddenUses"`
	// ListedUses and SuggestedListedUses are the parts of those counts in which the tool is Listed, so that the
	// model knows its name.
	ListedUses          int `json:"listedUses"`
	SuggestedListedUses int `json:"suggestedListedUses"`
}

// Choice is where a tier names one tool: under Full, under Compact, or nowhere.
type Choice struct {
	Name     string        `json:"name"`
	Sessions int           `json:"sessions"`
	From     catalog.Level `json:"from,omitempty"`
	To       catalog.Level `json:"to,omitempty"`
	// Note says why To is not what the share of sessions gives.
	Note string `json:"note,omitempty"`
}

// Suggest changes the full and compact lists of each tier that has enough sessions.
func Suggest(in Input) (*Suggestion, error) {
	entries, err := in.Compiler.Entries(in.Policy.Namespace, in.Revision)
	if err != nil {
		return nil, err
	}
	s := suggester{Input: in, entries: entries}
	written := slices.Clone(in.Policy.Spec.Tiers)
	tiers := in.Revision.Rules.Tiers
	if len(tiers) == 0 {
		tiers = tier.Defaults()
		for _, t := range tiers {
			written = append(written, v1alpha1.Tier{Name: t.Name, MinContextWindow: int32(t.MinContextWindow), Others: string(t.Others)})
		}
	}
	suggestion := &Suggestion{Tiers: in.Policy.Spec.Tiers}
	for _, t := range tiers {
		views := slices.DeleteFunc(in.Log.viewsByWindow(), func(v compile.ViewRequest) bool {
			return tier.Choose(tiers, v.ContextWindow).MinContextWindow != t.MinContextWindow
		})
		suggested, evidence, err := s.suggestTier(t, views)
		if err != nil {
			return nil, err
		}
		suggestion.Evidence = append(suggestion.Evidence, evidence)
		if evidence.Changed {
			i := slices.IndexFunc(written, func(w v1alpha1.Tier) bool { return int(w.MinContextWindow) == t.MinContextWindow })
			written[i].Full, written[i].Compact = toolNames(suggested.Full), toolNames(suggested.Compact)
			suggestion.Tiers, suggestion.Changed = written, true
		}
	}
	return suggestion, nil
}

func toolNames(names []string) (typed []v1alpha1.ToolName) {
	for _, name := range names {
		typed = append(typed, v1alpha1.ToolName(name))
	}
	return typed
}

type suggester struct {
	Input
	entries []snapshot.Entry
}

// useCounts says how many sessions used each tool.
type useCounts struct {
	// sessions counts all, and active those that used a tool.
	sessions, active int
	// byTool is how many sessions used each of the revision's tools.
	byTool []int
}

// count credits the use of a folded tool to the one that is advertised in its place.
func (s suggester) count(views ...compile.ViewRequest) useCounts {
	t := useCounts{byTool: make([]int, len(s.entries))}
	lastSession := make([]int, len(s.entries))
	for _, view := range views {
		for _, used := range s.Log.views[view] {
			t.sessions++
			t.active += min(len(used), 1)
			for _, i := range used {
				if target := s.entries[i].FoldInto.Tool; target != "" {
					i = s.Log.index[target]
				}
				if lastSession[i] != t.sessions {
					lastSession[i] = t.sessions
					t.byTool[i]++
				}
			}
		}
	}
	return t
}

func (s suggester) suggestTier(t tier.Tier, views []compile.ViewRequest) (tier.Tier, Evidence, error) {
	use := s.count(views...)
	e := Evidence{Tier: t.Name, Sessions: use.sessions, Enough: use.active >= max(s.MinSessions, 1)}
	if !e.Enough {
		return t, e, nil
	}
	views = s.withoutOutliers(views, use.sessions)
	present, err := s.publish(t, views)
	if err != nil {
		return t, e, err
	}
	best, err := s.propose(t, use, views)
	e.Changed = !slices.Equal(t.Full, best.tier.Full) || !slices.Equal(t.Compact, best.tier.Compact)
	e.Window, e.Tools = views[0].ContextWindow, best.choices
	e.HiddenUses, e.SuggestedHiddenUses = s.hiddenUses(present), best.hiddenUses
	e.ListedUses, e.SuggestedListedUses = s.usesAt(catalog.Listed, present), best.listedUses
	return best.tier, e, err
}

// proposal is a tier with new lists.
type proposal struct {
	tier                   tier.Tier
	choices                []Choice
	hiddenUses, listedUses int
}

// propose first lets the used tools take the whole budget. If the tools that this hides would cost more searches
// than it saves, it tries again with a stub reserved for each tool that is shown without lists.
func (s suggester) propose(t tier.Tier, use useCounts, views []compile.ViewRequest) (proposal, error) {
	withoutLists := t
	withoutLists.Full, withoutLists.Compact = nil, nil
	plain, err := s.publish(withoutLists, views)
	if err != nil {
		return proposal{}, err
	}
	try := func(keepShown bool) (proposal, error) {
		candidates := s.candidates(t, use)
		p := s.fill(t, candidates, s.rooms(t, candidates, plain, keepShown))
		published, err := s.publish(p.tier, views)
		p.hiddenUses, p.listedUses = s.hiddenUses(published), s.usesAt(catalog.Listed, published)
		return p, err
	}
	whole, err := try(false)
	if err != nil || whole.hiddenUses <= s.hiddenUses(plain) {
		return whole, err
	}
	if withStubs, err := try(true); err != nil || withStubs.hiddenUses < whole.hiddenUses {
		return withStubs, err
	}
	return whole, nil
}

// fill fits the candidates into the rooms, and writes a tier's lists from them.
func (s suggester) fill(t tier.Tier, candidates []*candidate, rooms []*room) proposal {
	t.Full, t.Compact = s.namesToKeep(t.Full), s.namesToKeep(t.Compact)
	capacity{rooms: rooms, named: map[catalog.Level]int{catalog.Full: len(t.Full), catalog.Compact: len(t.Compact)}}.fit(candidates)
	var choices []Choice
	for _, c := range candidates {
		choices = append(choices, c.Choice)
		switch c.To {
		case catalog.Full:
			t.Full = append(t.Full, c.Name)
		case catalog.Compact:
			t.Compact = append(t.Compact, c.Name)
		}
	}
	slices.SortStableFunc(choices, func(a, b Choice) int { return cmp.Compare(b.Sessions, a.Sessions) })
	slices.Sort(t.Full)
	slices.Sort(t.Compact)
	return proposal{tier: t, choices: choices}
}

// withoutOutliers drops the smallest windows while they hold under a tenth of the sessions, so that one rare small
// window cannot empty a tier for all the others.
func (s suggester) withoutOutliers(views []compile.ViewRequest, sessions int) []compile.ViewRequest {
	for dropped := len(s.Log.views[views[0]]); dropped*10 < sessions; dropped += len(s.Log.views[views[0]]) {
		views = views[1:]
	}
	return views[:min(len(views), maxFittedViews)]
}

// namesToKeep returns the names of invalid Tools, of which the log can say nothing.
func (s suggester) namesToKeep(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, granted := s.Log.index[name]
		return granted || !slices.Contains(s.Invalid, name)
	})
}

// publish returns the views that a tier would give.
func (s suggester) publish(t tier.Tier, requests []compile.ViewRequest) ([]compile.View, error) {
	trial := *s.Revision
	trial.Rules.Tiers = []tier.Tier{t}
	out, err := s.Compiler.Publish(compile.Input{Policy: s.Policy, Revision: &trial, Requests: requests})
	if err != nil {
		return nil, err
	}
	return out.Views, nil
}

func (s suggester) hiddenUses(views []compile.View) int {
	return s.usesAt(catalog.Listed, views) + s.usesAt(catalog.Hidden, views)
}

func (s suggester) usesAt(level catalog.Level, views []compile.View) (uses int) {
	for _, view := range views {
		for i, sessions := range s.count(view.Request).byTool {
			if view.Plan.Tools[i].Level == level {
				uses += sessions
			}
		}
	}
	return uses
}

// candidates returns the tools that a tier names or should name, each with the level that it deserves.
func (s suggester) candidates(t tier.Tier, use useCounts) (candidates []*candidate) {
	for i := range s.entries {
		entry := &s.entries[i]
		c := &candidate{index: i, Choice: Choice{Name: entry.Name, Sessions: use.byTool[i], From: namedAs(t, entry.Name)}}
		c.wanted = levelForUse(c.Sessions, use.sessions)
		switch {
		case entry.FoldInto.Tool != "":
			c.Note = "folded into " + entry.FoldInto.Tool
		case entry.Priority == catalog.Critical:
			c.To, c.wanted, c.Note = catalog.Full, catalog.Full, "Critical"
		case entry.Runner == "" && c.From != "" && !s.Log.includesAgentCalls:
			c.To, c.wanted, c.Note = c.From, c.From, "the agent runs it, so the log misses its calls"
		case c.wanted == catalog.Compact && t.Unnamed(entry.Priority) == catalog.Full:
			c.wanted, c.Note = catalog.Full, "the tier gives other tools Full"
		}
		if c.wanted != "" || c.From != "" {
			candidates = append(candidates, c)
		}
	}
	return candidates
}

// levelForUse is Full for a tool that half of the sessions used, and Compact for one that a fifth used.
func levelForUse(used, sessions int) catalog.Level {
	switch {
	case used*2 >= sessions:
		return catalog.Full
	case used*5 >= sessions:
		return catalog.Compact
	}
	return ""
}

func namedAs(t tier.Tier, name string) catalog.Level {
	switch {
	case slices.Contains(t.Full, name):
		return catalog.Full
	case slices.Contains(t.Compact, name):
		return catalog.Compact
	}
	return ""
}
