package compile

import (
	"maps"
	"math"
	"slices"
	"sort"
	"strings"
	"unicode"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/provider/tokens"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// WithInstructions returns the revision with the accepted instructions of the servers that run its
// tools. They belong to the revision, so that a rollback takes them back too. A nil revision stays nil.
func (r *Revision) WithInstructions(runners []v1alpha1.ToolRunner) *Revision {
	if r == nil {
		return nil
	}
	all := map[string]string{}
	for i := range runners {
		if text := runners[i].Instructions(); text != "" {
			all[runners[i].Name] = text
		}
	}
	rules := r.Rules
	if rules.Instructions = r.inUse(all); len(rules.Instructions) == 0 {
		return r
	}
	revision, _ := newRevision(rules, r.Tools) // The rules have been encoded before, and strings always encode.
	return revision
}

// inUse keeps the instructions of the runners that have an MCP tool in the revision.
func (r *Revision) inUse(instructions map[string]string) map[string]string {
	used := map[string]string{}
	for _, member := range r.Tools {
		if run := member.Definition.Run; run != nil && run.MCPTool != "" && instructions[run.Runner] != "" {
			used[run.Runner] = instructions[run.Runner]
		}
	}
	return used
}

// instructionsShare is the part of a budget that instructions may take: a quarter.
const instructionsShare = 4

// instructions are what a view tells a model besides its tools.
type instructions struct {
	text   string
	tokens int
}

// reserveInstructions counts the instructions as overhead, unless that would cost a Critical or named tool its level.
func (b *viewBuilder) reserveInstructions() {
	fitted := fitInstructions(b.Revision.inUse(b.Revision.Rules.Instructions), b.target.Model.Family, b.problem.Limits.Tokens/instructionsShare)
	if fitted.text == "" {
		return
	}
	with := b.problem
	with.Overhead += fitted.tokens
	result := tier.Fit(with)
	if result.ExhaustedLimit == "" && !slices.ContainsFunc(result.Placements, func(p tier.Placement) bool { return p.Pinned && p.Demoted }) {
		b.problem, b.instructions = with, fitted
	}
}

// fitInstructions joins the servers' instructions. Each gets an equal share of room, and what a short one leaves goes to the others.
func fitInstructions(byRunner map[string]string, family provider.Family, room int) (fitted instructions) {
	names := slices.Sorted(maps.Keys(byRunner))
	shortestFirst := slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return len(byRunner[a]) - len(byRunner[b]) })
	// The blank line between two sections is counted with each.
	count := func(text string) int { return int(math.Ceil(tokens.CountText(family, text+"\n\n"))) }
	sections := map[string]string{}
	for i, name := range shortestFirst {
		heading := ""
		if len(names) > 1 {
			heading = "# " + name + "\n"
		}
		share := (room - fitted.tokens) / (len(names) - i)
		if text := cutToFit(byRunner[name], func(text string) bool { return count(heading+text) <= share }); text != "" {
			sections[name] = heading + text
			fitted.tokens += count(sections[name])
		}
	}
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		texts = append(texts, sections[name])
	}
	fitted.text = strings.Join(texts, "\n\n")
	return fitted
}

// cutToFit returns as many of a text's first lines and sentences as fit. Half a sentence could say the opposite of the whole.
func cutToFit(text string, fits func(string) bool) string {
	if fits(text) {
		return text
	}
	var ends []int
	previous := ' '
	for i, r := range text {
		if r == '\n' || unicode.IsSpace(r) && strings.ContainsRune(".!?", previous) || strings.ContainsRune("。！？", previous) {
			ends = append(ends, i)
		}
		previous = r
	}
	cut := func(end int) string { return strings.TrimSpace(text[:end]) + " […]" }
	kept := sort.Search(len(ends), func(i int) bool { return !fits(cut(ends[i])) })
	if kept == 0 {
		return ""
	}
	return cut(ends[kept-1])
}
