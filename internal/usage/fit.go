package usage

import (
	"cmp"
	"math"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// maxNamed is how many names the API takes in a tier's full or compact list.
const maxNamed = 128

// candidate is a tool that a tier may name. If To is set before fitting, it is named whatever it costs.
type candidate struct {
	Choice
	// index is the tool's in the revision.
	index  int
	wanted catalog.Level
}

func (c *candidate) canTake(level catalog.Level) bool {
	return level == catalog.Full && c.wanted == catalog.Full || level == catalog.Compact && c.To == ""
}

// room is what is left of one view's limits.
type room struct {
	tokens, tools int
	placements    []snapshot.Placement
	// keepShown says that room is already reserved for a stub of each tool that the view advertises.
	keepShown bool
}

// rooms returns the room that each view has for the tools that a tier names.
func (s suggester) rooms(t tier.Tier, candidates []*candidate, views []compile.View, keepShown bool) []*room {
	levels := make([]catalog.Level, len(s.entries))
	for i := range s.entries {
		levels[i] = t.Unnamed(s.entries[i].Priority)
	}
	for _, c := range candidates {
		levels[c.index] = cmp.Or(c.wanted, levels[c.index])
	}
	var rooms []*room
	for _, view := range views {
		r := &room{tokens: view.Manifest.Budget - view.Plan.Overhead, tools: cmp.Or(view.Plan.MaxTools, math.MaxInt), placements: view.Plan.Tools}
		discovers := compile.GatewayEnabled(s.Policy) && !r.showsAll(levels)
		for _, own := range gatewayTools(&view.Plan, keepShown) {
			takesRoom := discovers
			// These two are dropped to make room for named tools, but not for stubs.
			switch own.Tool.Name {
			case catalog.CallReadOnlyTool:
				takesRoom = discovers && keepShown && own.ListedOverMCP
			case catalog.ReadResult:
				takesRoom = keepShown && own.ListedOverMCP
			}
			if takesRoom {
				r.tokens, r.tools = r.tokens-own.Tokens, r.tools-1
			}
		}
		r.keepShown = keepShown
		for _, p := range r.placements {
			if keepShown && p.Level.Advertised() {
				r.tokens, r.tools = r.tokens-p.Tokens.Stub, r.tools-1
			}
		}
		rooms = append(rooms, r)
	}
	return rooms
}

// gatewayTools includes the names of Listed tools in the cost only if stubs are to be kept. Names can displace a
// stub, but never a tool that the tier names.
func gatewayTools(plan *snapshot.Plan, keepShown bool) []snapshot.GatewayTool {
	if keepShown {
		return plan.ShownGatewayTools()
	}
	return plan.GatewayTools
}

// showsAll reports whether the levels fit and leave nothing to discover, so that the gateway's tools need no room.
func (r room) showsAll(levels []catalog.Level) bool {
	for i, p := range r.placements {
		if p.Level == catalog.Folded {
			continue
		}
		if p.Unsupported || levels[i] != catalog.Full && levels[i] != catalog.Compact {
			return false
		}
		r.tokens, r.tools = r.tokens-p.Tokens.At(levels[i]), r.tools-1
	}
	return r.tokens >= 0 && r.tools >= 0
}

// growth is what moving a tool from one level to another adds to the view.
func (r *room) growth(tool int, from, to catalog.Level) (tokens, tools int) {
	p := &r.placements[tool]
	if from == "" && r.keepShown && p.Level.Advertised() {
		from = catalog.Stub
	} else if from == "" {
		tools = 1
	}
	return p.Tokens.At(to) - p.Tokens.At(from), tools
}

// capacity is the room that a tier has left in each view, and the lengths of its two lists.
type capacity struct {
	rooms []*room
	named map[catalog.Level]int
}

// fit gives the candidates their levels. Showing a tool saves a search and a longer description does not, so all
// are admitted at Compact before any is raised to Full.
func (f capacity) fit(candidates []*candidate) {
	var open []*candidate
	for _, c := range candidates {
		fixed := c.To
		c.To = ""
		if fixed != "" && f.named[fixed] < maxNamed {
			f.move(c, fixed)
		} else if c.wanted != "" {
			open = append(open, c)
		}
	}
	// The third pass is for the places that the second freed in the compact list.
	for _, level := range []catalog.Level{catalog.Compact, catalog.Full, catalog.Compact} {
		slices.SortStableFunc(open, func(a, b *candidate) int {
			return cmp.Compare(b.Sessions*f.price(a, level), a.Sessions*f.price(b, level))
		})
		for _, c := range open {
			if c.canTake(level) && f.allows(c, level) {
				f.move(c, level)
			}
		}
	}
	for _, c := range open {
		if c.To != c.wanted {
			c.Note = "no room for " + string(c.wanted)
		}
	}
}

// price is the most tokens that a move costs in any view.
func (f capacity) price(c *candidate, to catalog.Level) int {
	price := 1
	for _, r := range f.rooms {
		tokens, _ := r.growth(c.index, c.To, to)
		price = max(price, tokens)
	}
	return price
}

func (f capacity) allows(c *candidate, to catalog.Level) bool {
	return f.named[to] < maxNamed && !slices.ContainsFunc(f.rooms, func(r *room) bool {
		tokens, tools := r.growth(c.index, c.To, to)
		return tokens > r.tokens || tools > r.tools
	})
}

func (f capacity) move(c *candidate, to catalog.Level) {
	for _, r := range f.rooms {
		tokens, tools := r.growth(c.index, c.To, to)
		r.tokens, r.tools = r.tokens-tokens, r.tools-tools
	}
	f.named[c.To]--
	f.named[to]++
	c.To = to
}
