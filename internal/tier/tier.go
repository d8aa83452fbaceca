package tier

import (
	"fmt"
	"slices"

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
}

// ByPriority is a value of Others. It gives each tool the level that its priority has in the default tier for the
// same window.
const ByPriority catalog.Level = "ByPriority"

// Defaults returns the tiers of a policy that has none.
func Defaults() []Tier {
	return []Tier{
		{Name: "edge", Others: ByPriority},
		{Name: "standard", MinContextWindow: standardWindow, Others: ByPriority},
		{Name: "large", MinContextWindow: largeWindow, Others: catalog.Full},
	}
}

const (
	standardWindow = 16_384
	largeWindow    = 128_000
)

// Unnamed returns the level of a tool that the tier does not name.
func (t Tier) Unnamed(priority catalog.Priority) catalog.Level {
	standard := t.MinContextWindow >= standardWindow
	switch {
	case t.Others != ByPriority:
		return t.Others
	case t.MinContextWindow >= largeWindow, priority == catalog.Critical, standard && priority == catalog.High:
		return catalog.Full
	case standard && priority == catalog.Medium:
		return catalog.Compact
	}
	return catalog.Stub
}

// Choose returns the tier with the highest minimum that window reaches, or
// else the lowest. Tiers are sorted by their minimum; none means the defaults.
func Choose(tiers []Tier, window int) Tier {
	if len(tiers) == 0 {
		tiers = Defaults()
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

func (t Tier) ruleFor(tool *Tool) rule {
	subject := "other tools"
	switch {
	case slices.Contains(t.Full, tool.Name):
		return rule{catalog.Full, true, fmt.Sprintf("tier %s names it under full", t.Name)}
	case slices.Contains(t.Compact, tool.Name):
		return rule{catalog.Compact, true, fmt.Sprintf("tier %s names it under compact", t.Name)}
	case t.Others == ByPriority:
		subject = string(tool.Priority) + " priority"
	case len(t.Full)+len(t.Compact) == 0:
		subject = "every tool"
	}
	level := t.Unnamed(tool.Priority)
	return rule{level, false, fmt.Sprintf("tier %s gives %s %s", t.Name, subject, level)}
}
