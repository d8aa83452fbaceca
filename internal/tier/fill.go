package tier

import (
	"cmp"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

// fitter works from the bottom up, which ends where stepping down would but
// wastes no room: it admits groups at their cheapest, and then raises tools.
type fitter struct {
	Request
	rules []rule
	// Both lists go from the last rank to give way to the first.
	protected, others []rank
}

// rank is the tools that give way at the same stage.
type rank struct {
	// tools index the request's, cheapest first, so that the fewest give way.
	tools []int
	// units are cheapest first too.
	units []*unit
}

// unit is the tools that are hidden together.
type unit struct {
	tools  []int
	tokens int
}

// outcome is a tool's level, and what kept it from a higher one.
type outcome struct {
	level catalog.Level
	limit limit
	// with is set for a tool that was hidden along with others.
	with *unit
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
	ruleFor := r.Tier.rules()
	protected, others := map[catalog.Priority][]int{}, map[catalog.Priority][]int{}
	for i := range r.Tools {
		tool := &r.Tools[i]
		f.rules[i] = ruleFor(tool)
		switch {
		case tool.Excluded != "":
			f.rules[i] = rule{level: tool.Excluded}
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
	}
	return f
}

func (f *fitter) newRank(tools []int) rank {
	slices.SortFunc(tools, func(a, b int) int {
		x, y := &f.Tools[a], &f.Tools[b]
		if order := cmp.Compare(x.Tokens.Full-x.Tokens.Stub, y.Tokens.Full-y.Tokens.Stub); order != 0 {
			return order
		}
		return cmp.Compare(x.Name, y.Name)
	})
	r := rank{tools: tools}
	groups := map[string]*unit{}
	for _, i := range tools {
		tool := &f.Tools[i]
		u := groups[tool.Group]
		if u == nil {
			u = &unit{}
			r.units = append(r.units, u)
			// With no gateway there is no search to prefer to part of a group.
			if tool.Group != "" && f.Gateway != nil {
				groups[tool.Group] = u
			}
		}
		u.tools = append(u.tools, i)
		u.tokens += tool.Tokens.Stub
	}
	slices.SortFunc(r.units, func(a, b *unit) int {
		if a.tokens != b.tokens {
			return cmp.Compare(a.tokens, b.tokens)
		}
		return cmp.Compare(f.Tools[a.tools[0]].Name, f.Tools[b.tools[0]].Name)
	})
	return r
}

func (f *fitter) size(i int, level catalog.Level) Size {
	return Size{Tokens: f.Tools[i].Tokens.At(level), Tools: 1, Bytes: f.Tools[i].Bytes.At(level)}
}

// cheapest returns the level that costs least, from a tool's tier's level
// down to floor. A step that saves nothing is not taken.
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
func (f *fitter) hideAll(passed limit) []outcome {
	outcomes := make([]outcome, len(f.Tools))
	for i, rule := range f.rules {
		outcomes[i].level = rule.level
		if rule.level.Advertised() {
			outcomes[i] = outcome{level: catalog.Hidden, limit: passed}
		}
	}
	return outcomes
}

// fill fits the tools into room, lowering none below floor.
func (f *fitter) fill(room Size, floor catalog.Level) []outcome {
	s := filling{fitter: f, room: room, floor: floor, outcomes: f.hideAll(tokenLimit)}
	crowded := s.admit(f.protected, noLimit)
	crowded = cmp.Or(crowded, s.raise(f.protected, room))
	s.admit(f.others, crowded)
	s.raise(f.others, room)
	return s.outcomes
}

// filling is one attempt to fit the tools.
type filling struct {
	*fitter
	room     Size
	floor    catalog.Level
	outcomes []outcome
}

// admit advertises units at their cheapest. Once one is crowded out, the lower
// ranks stay hidden, and admit returns the limit. A unit that would not fit
// even as the first crowds out nothing, since hiding others cannot save it.
func (s *filling) admit(ranks []rank, crowded limit) limit {
	whole := s.room
	for _, rank := range ranks {
		blocked := crowded
		for _, u := range rank.units {
			var size Size
			for _, i := range u.tools {
				size = size.Plus(s.size(i, s.cheapest(i, s.floor)))
			}
			passed := cmp.Or(blocked, size.passes(s.room))
			if passed == noLimit {
				s.room = s.room.minus(size)
			} else if size.passes(whole) == noLimit {
				crowded = passed
			}
			s.place(u, passed)
		}
	}
	return crowded
}

func (s *filling) place(u *unit, passed limit) {
	for _, i := range u.tools {
		switch {
		case passed == noLimit:
			s.outcomes[i] = outcome{level: s.cheapest(i, s.floor)}
		case len(u.tools) > 1:
			s.outcomes[i] = outcome{level: catalog.Hidden, limit: passed, with: u}
		default:
			s.outcomes[i] = outcome{level: catalog.Hidden, limit: passed}
		}
	}
}

// raise lifts the advertised tools of each rank to Compact, and then to Full.
// It returns the limit that held back a tool which would fit in whole by itself.
func (s *filling) raise(ranks []rank, whole Size) limit {
	crowded := noLimit
	for _, rank := range ranks {
		for _, step := range []catalog.Level{catalog.Compact, catalog.Full} {
			for _, i := range rank.tools {
				o := &s.outcomes[i]
				if o.level == catalog.Hidden || height(step) > height(s.rules[i].level) {
					continue
				}
				level := s.cheapest(i, step)
				if height(level) <= height(o.level) {
					continue
				}
				size := s.size(i, level)
				growth := size.minus(s.size(i, o.level))
				if passed := growth.passes(s.room); passed == noLimit {
					s.room, o.level = s.room.minus(growth), level
				} else if o.limit = passed; size.passes(whole) == noLimit {
					crowded = passed
				}
			}
		}
	}
	return crowded
}
