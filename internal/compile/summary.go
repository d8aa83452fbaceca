package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// summarize says, for the policy's status, what the limits did to a view.
func (b *viewBuilder) summarize(view *View, fitted tier.Result) {
	m := view.Manifest
	view.Status = v1alpha1.ViewStatus{
		ConfigMap: v1alpha1.ViewConfigMapName(m.Policy, view.Name),
		Model:     m.Model, ContextWindow: int32(m.ContextWindow), Format: string(m.Format), Tier: m.Tier,
		Budget: int32(m.Budget), Tokens: int32(m.Tokens), Advertised: int32(len(m.Tools)), Hidden: int32(m.Hidden),
	}
	demoted := map[catalog.Level][]string{}
	for i, p := range fitted.Placements {
		if !p.Demoted {
			continue
		}
		tool := &b.problem.Tools[i]
		view.Status.Demoted++
		demoted[p.Level] = append(demoted[p.Level], tool.Name)
		if tool.Priority == catalog.Critical {
			view.CriticalDemoted = append(view.CriticalDemoted, tool.Name)
		}
	}
	var steps []string
	for _, level := range []catalog.Level{catalog.Compact, catalog.Stub, catalog.Hidden} {
		if names := demoted[level]; len(names) > 0 {
			steps = append(steps, fmt.Sprintf("%d lowered to %s (%s)", len(names), level, listNames(names)))
		}
	}
	view.Status.Message = strings.Join(steps, "; ")
}

// notices returns what is amiss with a view, starting with the warnings about its model.
func (b *viewBuilder) notices(fitted tier.Result, warnings []string) []Notice {
	field, whom := "", "a pod that names no model"
	if b.request.Model != "" {
		whom = fmt.Sprintf("model %q", b.request.Model)
	}
	whom += fmt.Sprintf(" (window %d)", b.target.ContextWindow)
	if i := slices.IndexFunc(b.Policy.Spec.Models, func(m v1alpha1.Model) bool { return m.Name == b.request.Model }); i >= 0 {
		field = fmt.Sprintf("models[%d]", i)
	}
	var critical []string
	var notices []Notice
	shown, demoted := false, false
	for i, p := range fitted.Placements {
		tool := &b.problem.Tools[i]
		shown, demoted = shown || p.Level.Advertised(), demoted || p.Demoted
		if p.Demoted && tool.Priority == catalog.Critical {
			critical = append(critical, tool.Name)
		}
		if tool.Excluded == catalog.Hidden {
			notices = append(notices, Notice{Resource: b.Revision.Tools[i].Resource, Field: "inputSchema", Message: fmt.Sprintf(
				"tool %q is left out of the %s format: %v", tool.Name, b.target.Format, b.measures[i].err)})
		}
	}
	const fix = "raise the window, budgetPercent or maxTools, or lower reservedTokens"
	switch {
	case fitted.Starved != "":
		warnings = append(warnings, fmt.Sprintf("%s gets no tools, since %s has no room even for %s and %s: %s",
			whom, fitted.Starved, catalog.DiscoverTools, catalog.CallTool, fix))
	case demoted && !shown && !fitted.Pair:
		warnings = append(warnings, fmt.Sprintf("%s gets no tools, since none fits its budget of %d tokens: %s", whom, b.problem.Limits.Tokens, fix))
	case len(critical) > 0:
		warnings = append(warnings, fmt.Sprintf("Critical tools had to give way for %s: %s", whom, listNames(critical)))
	}
	var first []Notice
	for _, warning := range warnings {
		first = append(first, Notice{Field: field, Message: warning})
	}
	return append(first, notices...)
}
