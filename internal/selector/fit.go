package selector

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// toolLevel is an index of Selector.tools with an index of levels.
type toolLevel struct{ tool, level int }

// toolSet is tools that fit the view's budget together.
type toolSet struct {
	tools []toolLevel
	// tokens does not include the provider's overhead.
	tokens int
	// omitted holds the tools that were wanted, but did not fit.
	omitted []int
}

func (s *Selector) cost(p toolLevel) int { return s.tools[p.tool].tokens.At(levels[p.level]) }

// remaining is the part of the budget that a set leaves unused.
func (s *Selector) remaining(set *toolSet) int {
	return s.view.Manifest.Budget - s.view.Plan.Overhead - set.tokens
}

// total is what a set costs in a request.
func (s *Selector) total(set *toolSet) int {
	if len(set.tools) == 0 {
		return 0
	}
	return s.view.Plan.Overhead + set.tokens
}

// admit adds a tool at the first level from highest to lowest that fits, or else omits it.
func (s *Selector) admit(set *toolSet, tool, highest, lowest int) {
	if most := s.view.Plan.MaxTools; most == 0 || len(set.tools) < most {
		for p := (toolLevel{tool, highest}); p.level <= lowest; p.level++ {
			if s.cost(p) <= s.remaining(set) {
				set.tools, set.tokens = append(set.tools, p), set.tokens+s.cost(p)
				return
			}
		}
	}
	set.omitted = append(set.omitted, tool)
}

// fitAll fits discover_tools and as many of the wanted tools as it can, and then
// raises their levels while the budget lasts. The higher priorities go first.
func (s *Selector) fitAll(wanted []int) toolSet {
	wanted = slices.Clone(wanted)
	s.sortByPriority(wanted)
	if discover, ok := s.byName[catalog.DiscoverTools]; ok {
		wanted = slices.Insert(wanted, 0, discover)
	}
	var set toolSet
	for _, tool := range wanted {
		smallest := full
		for level := range levels {
			if s.cost(toolLevel{tool, level}) < s.cost(toolLevel{tool, smallest}) {
				smallest = level
			}
		}
		s.admit(&set, tool, smallest, smallest)
	}
	for i, p := range set.tools {
		for level := range p.level {
			if extra := s.cost(toolLevel{p.tool, level}) - s.cost(p); extra <= s.remaining(&set) {
				set.tools[i].level, set.tokens = level, set.tokens+extra
				break
			}
		}
	}
	sortByName(set.tools)
	return set
}

func (s *Selector) sortByPriority(tools []int) {
	slices.SortStableFunc(tools, func(a, b int) int { return cmp.Compare(s.tools[a].priority, s.tools[b].priority) })
}

func sortByName(tools []toolLevel) {
	slices.SortFunc(tools, func(a, b toolLevel) int { return cmp.Compare(a.tool, b.tool) })
}

// fitCore returns the core tools, which every selection includes: Critical ones, those that the tier names under
// full, and the gateway's own.
func (s *Selector) fitCore() toolSet {
	var core []int
	for _, i := range s.shown {
		if s.view.Plan.Tools[i].Pinned {
			core = append(core, i)
		}
	}
	set := s.fitAll(core)
	s.offerReadResult(&set)
	return set
}

// offerReadResult adds read_result if the view has it, and the set has room left. It is never reported as omitted.
func (s *Selector) offerReadResult(set *toolSet) {
	if i := slices.IndexFunc(s.view.Plan.GatewayTools, isOfferedReadResult); i >= 0 {
		omitted := set.omitted
		s.admit(set, len(s.view.Plan.Tools)+i, full, full)
		set.omitted = omitted
	}
}

func isOfferedReadResult(own snapshot.GatewayTool) bool {
	return own.Tool.Name == catalog.ReadResult && own.ListedOverMCP
}

// stableTools is the whole catalogue, as the stable transport sends it in every turn.
type stableTools struct {
	json   json.RawMessage
	tokens int
	// tools are those that the array holds.
	tools []toolLevel
}

func (s *Selector) fitCatalogue() (stableTools, error) {
	set := s.fitAll(s.shown)
	if len(set.omitted) > 0 {
		return stableTools{}, s.refuseStable(&set)
	}
	s.offerReadResult(&set)
	data, err := s.join(set.tools)
	return stableTools{json: data, tokens: s.total(&set), tools: set.tools}, err
}

func (s *Selector) refuseStable(set *toolSet) error {
	const advice = "use transport subset, or a policy with fewer tools"
	count, tokens := len(set.tools)+len(set.omitted), s.view.Plan.Overhead
	if most := s.view.Plan.MaxTools; most > 0 && count > most {
		return call.Errorf(call.OverBudget, "transport stable sends all %d tools, and this view may have %d (its budget is %d tokens): %s",
			count, most, s.view.Manifest.Budget, advice)
	}
	for _, p := range set.tools {
		tokens += s.cost(toolLevel{p.tool, stub})
	}
	for _, tool := range set.omitted {
		tokens += s.cost(toolLevel{tool, stub})
	}
	return call.Errorf(call.OverBudget, "transport stable sends all %d tools, which cost %d tokens even as stubs, and the budget is %d: %s",
		count, tokens, s.view.Manifest.Budget, advice)
}

// join returns the provider's tools array.
func (s *Selector) join(tools []toolLevel) (json.RawMessage, error) {
	format := s.view.Manifest.Format
	rendered := make([]json.RawMessage, len(tools))
	for i, p := range tools {
		var err error
		if rendered[i], err = s.tools[p.tool].render(format, p.level); err != nil {
			return nil, err
		}
	}
	return format.Join(rendered), nil
}
