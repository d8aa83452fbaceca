package report

import (
	"cmp"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/tier"
	"github.com/toolcrib/toolcrib/internal/usage"
)

// budget is one model's stacked bar.
type budget struct {
	snapshot.Manifest
	Name     string
	Segments []segment
	Demoted  int
	// Unnamed is how many tools are at the level Hidden.
	Unnamed int
	// ToolLimit is set when the view has reached its limit on the number of tools, even if tokens are left.
	ToolLimit int
}

// segment is a level's part of a bar, or the gateway's or the provider's.
type segment struct {
	Kind                 string
	Tools, Start, Tokens int
}

const (
	gatewayKind  = "Gateway"
	overheadKind = "Overhead"
)

func budgetOf(view compile.View) budget {
	m := view.Manifest
	tools, tokens := map[string]int{}, map[string]int{overheadKind: m.Tokens}
	for _, tool := range m.Tools {
		kind := string(tool.Level)
		if catalog.IsGatewayTool(tool.Name) {
			kind = gatewayKind
		}
		tools[kind]++
		tokens[kind] += tool.Tokens
		tokens[overheadKind] -= tool.Tokens
	}
	if listing := view.Plan.Listing; listing != nil {
		names := listing.Tokens - view.Plan.GatewayTools[0].Tokens
		tools[string(catalog.Listed)], tokens[string(catalog.Listed)] = m.Listed, names
		tokens[gatewayKind] -= names
	}
	b := budget{Manifest: m, Name: modelName(m), Demoted: int(view.Status.Demoted), Unnamed: m.Hidden - m.Listed}
	listed := len(m.Tools) - tools[gatewayKind]
	for _, own := range view.Plan.GatewayTools {
		if own.ListedOverMCP {
			listed++
		}
	}
	if listed == view.Plan.MaxTools {
		b.ToolLimit = listed
	}
	start := 0
	for _, kind := range []string{string(catalog.Full), string(catalog.Compact), string(catalog.Stub), string(catalog.Listed), gatewayKind, overheadKind} {
		if tokens[kind] > 0 {
			b.Segments = append(b.Segments, segment{Kind: kind, Tools: tools[kind], Start: start, Tokens: tokens[kind]})
			start += tokens[kind]
		}
	}
	return b
}

// costs holds the costliest tools. Most is the highest cost at Full, and All is the sum for every tool.
type costs struct {
	Model     string
	Tools     []snapshot.Placement
	Most, All int
}

func costsOf(view compile.View) costs {
	tools := slices.Clone(view.Plan.Tools)
	slices.SortStableFunc(tools, func(a, b snapshot.Placement) int { return cmp.Compare(b.Tokens.Full, a.Tokens.Full) })
	c := costs{Model: cmp.Or(view.Manifest.Model, "an unknown model"), Tools: tools[:min(len(tools), maxChartedTools)]}
	for _, tool := range tools {
		c.Most, c.All = max(c.Most, tool.Tokens.Full), c.All+tool.Tokens.Full
	}
	return c
}

// Levels is the data from which the page's script draws its table.
type Levels struct {
	Tools []toolRow `json:"tools"`
	// Reasons holds each distinct reason once, and cells refer to it by index.
	Reasons []string `json:"reasons"`
}

type toolRow struct {
	Name        string           `json:"name"`
	Group       string           `json:"group"`
	Priority    catalog.Priority `json:"priority"`
	Description string           `json:"description"`
	// Cost is the tool's cost in the first view.
	Cost     tier.Cost `json:"cost"`
	Sessions int       `json:"sessions"`
	// Cells has one for each view.
	Cells []cell `json:"cells"`
}

type cell struct {
	Level  catalog.Level `json:"level"`
	Tokens int           `json:"tokens"`
	Reason int           `json:"reason"`
}

// LevelsOf returns each tool with its level in each view.
func LevelsOf(in Input) Levels {
	sessions := map[string]int{}
	if in.Usage != nil {
		for _, tool := range in.Usage.Tools {
			sessions[tool.Name] = tool.Sessions
		}
	}
	l := Levels{Tools: make([]toolRow, len(in.Tools))}
	reasons := map[string]int{}
	for i := range in.Tools {
		tool := &in.Tools[i]
		l.Tools[i] = toolRow{
			Name: tool.Name, Group: tool.Group, Priority: tool.Priority, Description: clip(tool.Description, maxDescriptionRunes),
			Cost: in.Views[0].Plan.Tools[i].Tokens, Sessions: sessions[tool.Name],
		}
		for v := range in.Views {
			p := &in.Views[v].Plan.Tools[i]
			if _, known := reasons[p.Reason]; !known {
				reasons[p.Reason], l.Reasons = len(l.Reasons), append(l.Reasons, p.Reason)
			}
			l.Tools[i].Cells = append(l.Tools[i].Cells, cell{Level: p.Level, Tokens: p.Tokens.At(p.Level), Reason: reasons[p.Reason]})
		}
	}
	return l
}

// ChangedTool is a changed tool with its first changed fields. MoreFields counts the rest.
type ChangedTool struct {
	diff.Tool
	MoreFields int
}

// Shown returns the changes that fit on the page. Tools that only changed level come last.
func (c *Changes) Shown() (shown []ChangedTool) {
	for _, change := range []diff.Change{diff.Added, diff.Removed, diff.Changed, diff.Moved} {
		for _, tool := range c.Tools {
			if tool.Change == change && len(shown) < maxChangedTools {
				more := max(0, len(tool.Fields)-maxChangedFields)
				tool.Fields = tool.Fields[:len(tool.Fields)-more]
				shown = append(shown, ChangedTool{Tool: tool, MoreFields: more})
			}
		}
	}
	return shown
}

// MostUsed returns the tools to chart.
func (u *Usage) MostUsed() []usage.ToolUse { return u.Tools[:min(len(u.Tools), maxChartedTools)] }
