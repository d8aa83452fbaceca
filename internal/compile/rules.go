package compile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/tier"
)

const defaultBudgetPercent = 25

func defineRules(spec *v1alpha1.ToolTierPolicySpec) (Rules, error) {
	rules := Rules{
		BudgetPercent:  cmp.Or(int(spec.BudgetPercent), defaultBudgetPercent),
		ReservedTokens: int(spec.ReservedTokens),
		MaxTools:       int(spec.MaxTools),
	}
	switch {
	case rules.BudgetPercent < 1 || rules.BudgetPercent > 100:
		return Rules{}, catalog.InField("budgetPercent", fmt.Errorf("%d is not from 1 to 100", rules.BudgetPercent))
	case rules.ReservedTokens < 0:
		return Rules{}, catalog.InField("reservedTokens", fmt.Errorf("%d is below 0", rules.ReservedTokens))
	case rules.MaxTools < 0:
		return Rules{}, catalog.InField("maxTools", fmt.Errorf("%d is below 1", rules.MaxTools))
	}
	windows := map[int32]bool{}
	for i, t := range spec.Tiers {
		defined, err := defineTier(t)
		if windows[t.MinContextWindow] {
			err = fmt.Errorf("another tier starts at %d: give each its own minContextWindow", t.MinContextWindow)
		}
		if err != nil {
			return Rules{}, catalog.InField(fmt.Sprintf("tiers[%d]", i), err)
		}
		rules.Tiers, windows[t.MinContextWindow] = append(rules.Tiers, defined), true
	}
	slices.SortFunc(rules.Tiers, func(a, b tier.Tier) int { return cmp.Compare(a.MinContextWindow, b.MinContextWindow) })
	return rules, nil
}

func defineTier(spec v1alpha1.Tier) (tier.Tier, error) {
	t := tier.Tier{Name: spec.Name, MinContextWindow: int(spec.MinContextWindow), Others: cmp.Or(catalog.Level(spec.Others), catalog.Stub)}
	if !t.Others.Advertised() && !t.Others.NeedsDiscovery() && t.Others != tier.ByPriority {
		return t, fmt.Errorf("others is %.40q: write Full, Compact, Stub, Listed, Hidden or ByPriority", t.Others)
	}
	for _, name := range sortedSet(spec.Full) {
		t.Full = append(t.Full, string(name))
	}
	for _, name := range sortedSet(spec.Compact) {
		if slices.Contains(spec.Full, name) {
			return t, fmt.Errorf("list %q under full or compact, not both", name)
		}
		t.Compact = append(t.Compact, string(name))
	}
	return t, nil
}
