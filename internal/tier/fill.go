package tier

import (
	"cmp"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

// fitter first admits groups at their cheapest level, and then raises tools while there is room. That favours the
// same tools as starting at the highest level and lowering them would, and wastes no room.
type fitter struct {
	Request
	rules []rule
	// protected holds the Critical tools and those that the tier names, and listed those that the tier gives
	// Listed. Each list has the highest priority first.
	protected, others, listed []rank
}

// rank is the tools of one priority.
type rank struct {
	// tools are indexes of the request's tools. The cheapest to raise come first, so that as many as possible are
	// raised.
	tools []int
	// units are cheapest first too.
	units []*unit
}

// unit is the tools that are listed or hidden together.
type unit struct {
	tools  []int
	tokens int
}

// outcome is a tool's level, and what kept it from a higher one.
type outcome struct {
	level catalog.Level
	limit limit
	// group is set for a tool that was listed or hidden along with the rest of its group.
	group *unit
}

func (o outcome) hiddenByLimit() bool { return o.level == catalog.Hidden && o.limit != noLimit }

var descending = []catalog.Level{catalog.Full, catalog.Compact, catalog.Stub}

// height orders the levels, with 0 for those that are not advertised.
func height(level catalog.Level) int {
	if i := slices.Index(descending, level); i >= 0 {
		return len(descending) - i
	}
	return 0
}

func newFitter(r Request) *fitter {
	f := &fitter{Request: r, rules: make([]rule, len(r.Tools))}
	protected, others, listed := map[catalog.Priority][]int{}, map[catalog.Priority][]int{}, map[catalog.Priority][]int{}
	for i := range r.Tools {
		tool := &r.Tools[i]
		f.rules[i] = r.Tier.ruleFor(tool)
		switch {
		case tool.Excluded != "":
			f.rules[i] = rule{level: tool.Excluded}
		case f.rules[i].level == catalog.Listed:
			listed[tool.Priority] = append(listed[tool.Priority], i)
		case !f.rules[i].level.Advertised():
		case f.rules[i].named || tool.Priority == catalog.Critical:
			protected[tool.Priority] = append(protected[tool.Priority], i)
		default:
			others[tool.Priority] = append(others[tool.Priority], i)
		}
	}
	for _, priority := range catalog.Priorities() {
		f.protected = append(f.protected, f.newRank(protected[priority]))
		f.others = append(f.others, f.newRank(others[priority]))
		f.listed = append(f.listed, f.newRank(listed[priority]))
	}
	return f
}

func (f *fitter) newRank(tools []int) rank {
	slices.SortFunc(tools, func(a, b int) int {
		x, y := &f.Tools[a], &f.Tools[b]
		return cmp.Or(cmp.Compare(x.Tokens.Full-x.Tokens.Stub, y.Tokens.Full-y.Tokens.Stub), cmp.Compare(x.Name, y.Name))
	})
	r := rank{tools: tools}
	groups := map[string]*unit{}
	for _, i := range tools {
		tool := &f.Tools[i]
		u := groups[tool.Group]
		if u == nil {
			u = &unit{}
			r.units = append(r.units, u)
			// Without a gateway a hidden group cannot be discovered, so showing part of it is better than none.
			if tool.Group != "" && f.Gateway != nil {
				groups[tool.Group] = u
			}
		}
		u.tools = append(u.tools, i)
		u.tokens += tool.Tokens.Stub
	}
	slices.SortFunc(r.units, func(a, b *unit) int {
		return cmp.Or(cmp.Compare(a.tokens, b.tokens), cmp.Compare(f.Tools[a.tools[0]].Name, f.Tools[b.tools[0]].Name))
	})
	return r
}

func (f *fitter) size(i int, level catalog.Level) Size {
	return Size{Tokens: f.Tools[i].Tokens.At(level), Tools: 1, Bytes: f.Tools[i].Bytes.At(level)}
}

// cheapest returns the level that costs least, between the one that the tier gives the tool and floor. Of two that
// cost the same, it returns the higher.
func (f *fitter) cheapest(i int, floor catalog.Level) catalog.Level {
	best := f.rules[i].level
	for _, level := range descending[slices.Index(descending, best)+1:] {
		size, least := f.size(i, level), f.size(i, best)
		if height(level) >= height(floor) && cmp.Or(cmp.Compare(size.Tokens, least.Tokens), cmp.Compare(size.Bytes, least.Bytes)) < 0 {
			best = level
		}
	}
	return best
}

// hideAll returns the outcomes of a view with no tool.
func (f *fitter) hideAll(exceeded limit) []outcome {
	outcomes := make([]outcome, len(f.Tools))
	for i, rule := range f.rules {
		outcomes[i].level = rule.level
		if rule.level.Advertised() || rule.level == catalog.Listed {
			outcomes[i] = outcome{level: catalog.Hidden, limit: exceeded}
		}
	}
	return outcomes
}

// fill fits the tools into room, lowering none below floor. It lists none.
func (f *fitter) fill(room Size, floor catalog.Level) []outcome {
	s, reached := f.fillProtected(room, floor)
	s.admit(f.others, reached, s.room)
	s.raise(f.others, room)
	return s.outcomes
}

// fillProtected begins an attempt. It returns the limit, if any, that keeps the other tools from being advertised.
func (f *fitter) fillProtected(room Size, floor catalog.Level) (*attempt, limit) {
	s := &attempt{fitter: f, room: room, floor: floor, outcomes: f.hideAll(tokenLimit)}
	reached := s.admit(f.protected, noLimit, room)
	return s, cmp.Or(reached, s.raise(f.protected, room))
}

// attempt is one attempt to fit the tools.
type attempt struct {
	*fitter
	room     Size
	floor    catalog.Level
	outcomes []outcome
}

// admit advertises units at their cheapest level. Once a unit does not fit, the lower ranks stay as they are, and
// admit returns the limit that it met. A unit that would not fit even alone in total blocks nothing, since hiding
// others cannot help it.
func (s *attempt) admit(ranks []rank, reached limit, total Size) limit {
	for _, rank := range ranks {
		blocked := reached
		for _, u := range rank.units {
			var size Size
			for _, i := range u.tools {
				size = size.Plus(s.size(i, s.cheapest(i, s.floor)))
			}
			if s.levelOf(u) == catalog.Listed {
				size = size.minus(s.names(u))
			}
			exceeded := cmp.Or(blocked, size.exceeds(s.room))
			if exceeded == noLimit {
				s.room = s.room.minus(size)
			} else if size.exceeds(total) == noLimit {
				reached = exceeded
			}
			s.place(u, exceeded)
		}
	}
	return reached
}

// levelOf is for a unit that is not advertised, whose tools all have one level.
func (s *attempt) levelOf(u *unit) catalog.Level { return s.outcomes[u.tools[0]].level }

// place advertises a unit, or records the limit that keeps it at its level.
func (s *attempt) place(u *unit, exceeded limit) {
	for _, i := range u.tools {
		switch {
		case exceeded == noLimit:
			s.outcomes[i] = outcome{level: s.cheapest(i, s.floor)}
		case len(u.tools) > 1:
			s.outcomes[i].limit, s.outcomes[i].group = exceeded, u
		default:
			s.outcomes[i].limit = exceeded
		}
	}
}

// raise lifts the advertised tools of each rank to Compact, and then to Full. It returns the limit, if any, that
// held back a tool which would fit alone in total.
func (s *attempt) raise(ranks []rank, total Size) limit {
	reached := noLimit
	for _, rank := range ranks {
		for _, step := range []catalog.Level{catalog.Compact, catalog.Full} {
			for _, i := range rank.tools {
				o := &s.outcomes[i]
				if !o.level.Advertised() || height(step) > height(s.rules[i].level) {
					continue
				}
				level := s.cheapest(i, step)
				if height(level) <= height(o.level) {
					continue
				}
				size := s.size(i, level)
				growth := size.minus(s.size(i, o.level))
				exceeded := growth.exceeds(s.room)
				if exceeded == noLimit {
					s.room, o.level = s.room.minus(growth), level
					continue
				}
				o.limit = exceeded
				if size.exceeds(total) == noLimit {
					reached = exceeded
				}
			}
		}
	}
	return reached
}
