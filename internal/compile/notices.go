package compile

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// Notice is a problem that does not stop publishing.
type Notice struct {
	// Resource is the Tool that it concerns, or empty for the policy.
	Resource string
	// Field is a path below that resource's spec, if one is at fault.
	Field   string
	Message string
}

func runnerNotices(catalogue snapshot.Catalogue) []Notice {
	withoutRunner := map[string][]string{}
	for i := range catalogue.Tools {
		tool := &catalogue.Tools[i]
		if _, exists := catalogue.Settings.Runners[tool.Runner]; tool.Runner != "" && !exists {
			withoutRunner[tool.Runner] = append(withoutRunner[tool.Runner], tool.Name)
		}
	}
	var notices []Notice
	for _, runner := range slices.Sorted(maps.Keys(withoutRunner)) {
		notices = append(notices, Notice{Field: RunnerField, Message: fmt.Sprintf(
			"there is no ToolRunner %q, so these tools cannot run: %s", runner, listNames(withoutRunner[runner]))})
	}
	return notices
}

// RunnerField is the Field of a notice about a runner that does not exist.
const RunnerField = "run.runner"

func tierNotices(in Input, tools []snapshot.Entry) []Notice {
	var notices []Notice
	for _, t := range in.Revision.Rules.Tiers {
		var missing, folded []string
		for _, name := range slices.Concat(t.Full, t.Compact) {
			if i, found := findEntry(tools, name); !found {
				missing = append(missing, name)
			} else if tools[i].FoldInto != (catalog.Fold{}) {
				folded = append(folded, name)
			}
		}
		field := "tiers"
		if i := slices.IndexFunc(in.Policy.Spec.Tiers, func(written v1alpha1.Tier) bool { return written.Name == t.Name }); i >= 0 {
			field = fmt.Sprintf("tiers[%d]", i)
		}
		if len(missing) > 0 {
			notices = append(notices, Notice{Field: field, Message: fmt.Sprintf("tier %q names tools that the policy does not grant: %s", t.Name, listNames(missing))})
		}
		if len(folded) > 0 {
			notices = append(notices, Notice{Field: field, Message: fmt.Sprintf("tier %q names tools that are folded, and so never advertised: %s", t.Name, listNames(folded))})
		}
	}
	return notices
}

func foldNotices(in Input, tools []snapshot.Entry, problems []catalog.FoldProblem) (notices []Notice) {
	for _, problem := range problems {
		i, _ := findEntry(tools, problem.Tool)
		notices = append(notices, Notice{Resource: in.Revision.Tools[i].Resource, Field: "foldInto", Message: problem.Message})
	}
	return notices
}

func findEntry(tools []snapshot.Entry, name string) (int, bool) {
	return sort.Find(len(tools), func(i int) int { return strings.Compare(name, tools[i].Name) })
}

// notices returns what is wrong with a view, starting with the warnings about its model.
func (b *viewBuilder) notices(fitted tier.Result, critical, warnings []string) []Notice {
	field, whom := "", "a pod that names no model"
	if b.request.Model != "" {
		whom = fmt.Sprintf("model %q", b.request.Model)
	}
	whom += fmt.Sprintf(" (window %d)", b.target.ContextWindow)
	if i := slices.IndexFunc(b.Policy.Spec.Models, func(m v1alpha1.Model) bool { return m.Name == b.request.Model }); i >= 0 {
		field = fmt.Sprintf("models[%d]", i)
	}
	var notices []Notice
	shown, demoted := false, false
	for i, p := range fitted.Placements {
		shown, demoted = shown || p.Level.Advertised(), demoted || p.Demoted
		if b.problem.Tools[i].Excluded == catalog.Hidden {
			notices = append(notices, Notice{Resource: b.Revision.Tools[i].Resource, Field: "inputSchema", Message: b.measures[i].err.Error()})
		}
	}
	const fix = "raise the window, budgetPercent or maxTools, or lower reservedTokens"
	switch {
	case fitted.ExhaustedLimit != "":
		warnings = append(warnings, fmt.Sprintf("%s gets no tools, since %s has no room even for %s and %s: %s",
			whom, fitted.ExhaustedLimit, catalog.DiscoverTools, catalog.CallTool, fix))
	case demoted && !shown && !fitted.Discovery:
		warnings = append(warnings, fmt.Sprintf("%s gets no tools, since none fits its budget of %d tokens: %s", whom, b.problem.Limits.Tokens, fix))
	case len(critical) > 0:
		warnings = append(warnings, fmt.Sprintf("Critical tools were demoted for %s: %s", whom, listNames(critical)))
	}
	var first []Notice
	for _, warning := range warnings {
		first = append(first, Notice{Field: field, Message: warning})
	}
	return append(first, notices...)
}

func withoutRepeats(notices []Notice) []Notice {
	seen := map[Notice]bool{}
	return slices.DeleteFunc(notices, func(n Notice) bool {
		repeated := seen[n]
		seen[n] = true
		return repeated
	})
}

// listNames joins the first few names, and counts the rest.
func listNames(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
