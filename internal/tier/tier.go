package tier

import (
	"fmt"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

// Tier gives the tools' levels for a range of context windows. Its JSON is
// hashed in revisions, so a new field must be omitted when unset.
type Tier struct {
	Name             string        `json:"name"`
	MinContextWindow int           `json:"minContextWindow"`
	Full             []string      `json:"full,omitempty"`
	Compact          []string      `json:"compact,omitempty"`
	Others           catalog.Level `json:"others"`

	// byPriority takes the place of names in the default tiers.
	byPriority map[catalog.Priority]catalog.Level
}

var defaults = []Tier{
	{Name: "edge", Others: catalog.Stub, byPriority: map[catalog.Priority]catalog.Level{
		catalog.Critical: catalog.Full,
	}},
	{Name: "standard", MinContextWindow: 16_384, Others: catalog.Stub, byPriority: map[catalog.Priority]catalog.Level{
		catalog.Critical: catalog.Full, catalog.High: catalog.Full, catalog.Medium: catalog.Compact,
	}},
	{Name: "large", MinContextWindow: 128_000, Others: catalog.Full},
}

// Choose returns the tier with the highest minimum that window reaches, or
// else the lowest. Tiers are sorted by their minimum; none means the defaults.
func Choose(tiers []Tier, window int) Tier {
	if len(tiers) == 0 {
		tiers = defaults
	}
	chosen := tiers[0]
	for _, t := range tiers {
		if t.MinContextWindow <= window {
			chosen = t
		}
	}
	return chosen
}

// Budget is the most tokens that a view for window may cost.
func Budget(window, percent, reserved int) int {
	return max(0, window*percent/100-reserved)
}

// rule is what a tier says of a tool, before any limit applies.
type rule struct {
	level  catalog.Level
	named  bool
	reason string
}

// rules returns the tier as a function, whose results share their text.
func (t Tier) rules() func(*Tool) rule {
	byName := make(map[string]rule, len(t.Full)+len(t.Compact))
	for _, name := range t.Compact {
		byName[name] = rule{catalog.Compact, true, fmt.Sprintf("tier %s lists it under compact", t.Name)}
	}
	for _, name := range t.Full {
		byName[name] = rule{catalog.Full, true, fmt.Sprintf("tier %s lists it under full", t.Name)}
	}
	byPriority := map[catalog.Priority]rule{}
	for priority, level := range t.byPriority {
		byPriority[priority] = rule{level, false, fmt.Sprintf("tier %s gives %s priority %s", t.Name, priority, level)}
	}
	others := rule{t.Others, false, fmt.Sprintf("tier %s gives other tools %s", t.Name, t.Others)}
	if len(byName)+len(byPriority) == 0 {
		others.reason = fmt.Sprintf("tier %s gives every tool %s", t.Name, t.Others)
	}
	return func(tool *Tool) rule {
		if r, ok := byName[tool.Name]; ok {
			return r
		}
		if r, ok := byPriority[tool.Priority]; ok {
			return r
		}
		return others
	}
}
