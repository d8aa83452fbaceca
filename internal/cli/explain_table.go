package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

var levelColours = map[catalog.Level]string{
	catalog.Full: green, catalog.Compact: cyan, catalog.Stub: yellow, catalog.Listed: yellow, catalog.Folded: faint, catalog.Hidden: faint,
}

// screenRows is about how many rows of a table are read at a glance.
const screenRows = 30

// printToolTable pads by hand, because a tabwriter would count the colours' bytes.
func printToolTable(w io.Writer, colours palette, overhead int, tools []placedTool) {
	const overheadName, widest = "(overhead)", 40
	width := len(overheadName)
	for _, tool := range tools {
		width = max(width, min(len(tool.Name), widest))
	}
	fmt.Fprintf(w, "\n%s\n", colours.paint(bold, fmt.Sprintf("%-*s  %-7s  %6s  %s", width, "TOOL", "LEVEL", "TOKENS", "REASON")))
	if overhead > 0 {
		fmt.Fprintf(w, "%-*s  %-7s  %6s  %s\n", width, overheadName, "", thousands(overhead), "what the provider adds to any request with tools")
	}
	for _, tool := range tools {
		tokens := "-"
		if tool.Level.Advertised() {
			tokens = thousands(tool.Tokens)
		}
		level := colours.paint(levelColours[tool.Level], fmt.Sprintf("%-7s", tool.Level))
		fmt.Fprintf(w, "%-*s  %s  %6s  %s\n", width, tool.Name, level, tokens, printable(tool.Reason))
	}
}

// condense gives one row to the tools that share a level and a reason, and
// one to all the rest of a level that has many reasons.
func condense(tools []placedTool) (rows []placedTool) {
	const reasonsShown = 8
	for _, level := range levelOrder {
		var sets [][]placedTool
		byReason := map[string]int{}
		for _, tool := range tools {
			if tool.Level != level {
				continue
			}
			if _, seen := byReason[tool.Reason]; !seen {
				byReason[tool.Reason], sets = len(sets), append(sets, nil)
			}
			sets[byReason[tool.Reason]] = append(sets[byReason[tool.Reason]], tool)
		}
		slices.SortStableFunc(sets, func(a, b []placedTool) int { return cmp.Compare(len(b), len(a)) })
		for _, set := range sets[:min(len(sets), reasonsShown)] {
			rows = append(rows, mergeRows(set, set[0].Reason)...)
		}
		if len(sets) > reasonsShown {
			rows = append(rows, mergeRows(slices.Concat(sets[reasonsShown:]...), "for "+counted(len(sets)-reasonsShown, "other reason"))...)
		}
	}
	return rows
}

// mergeRows makes one row of tools, unless they are few enough to name.
func mergeRows(tools []placedTool, reason string) []placedTool {
	const named = 4
	if len(tools) <= named {
		return tools
	}
	row := placedTool{Name: "(" + counted(len(tools), "tool") + ")", Level: tools[0].Level, Reason: reason}
	for _, tool := range tools {
		row.Tokens += tool.Tokens
	}
	return []placedTool{row}
}
