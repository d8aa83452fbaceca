package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store"
	"github.com/toolcrib/toolcrib/internal/tier"
)

func newExplainCommand() *cobra.Command {
	var (
		src source
		out output
		pod string
	)
	cmd := &cobra.Command{
		Use:   "explain [TOOL]",
		Short: "Show what a model gets, and why",
		Long: `Show a model's tier, how much of its budget is used, and each tool's level,
tokens and reason. With a tool's name, show that tool as the model reads it, or
say why the model does not get it. On a terminal, a long list is summed up by
reason.`,
		Example: `  toolcrib explain -f examples/coding --model qwen3.5:2b
  toolcrib explain grep -f examples/coding --context-window 32768
  toolcrib explain grep --pod my-agent
  toolcrib explain --policy coding --model claude-haiku-4-5 -o json`,
		Args:              takes(0, 1),
		ValidArgsFunction: src.completeTool,
		RunE: func(cmd *cobra.Command, args []string) error {
			compile := src.compile
			if pod != "" {
				compile = func(cmd *cobra.Command) (*compiled, error) { return src.compileForPod(cmd, pod) }
			}
			c, err := compile(cmd)
			if err != nil {
				return err
			}
			if len(args) == 1 {
				return explainTool(cmd.OutOrStdout(), out, c, args[0])
			}
			return explainView(cmd.OutOrStdout(), out, c)
		},
	}
	src.addFlags(cmd)
	cmd.Flags().StringVar(&pod, "pod", "", "explain what this agent pod is given, and what may keep it from seeing that")
	out.addFlag(cmd)
	return cmd
}

// viewExplanation is the output of explain.
type viewExplanation struct {
	Policy        string          `json:"policy"`
	Revision      int64           `json:"revision"`
	Digest        string          `json:"digest"`
	Model         string          `json:"model"`
	ContextWindow int             `json:"contextWindow"`
	Format        provider.Format `json:"format"`
	Tier          string          `json:"tier"`
	Budget        int             `json:"budget"`
	Tokens        int             `json:"tokens"`
	// Overhead is the part of Tokens that is the provider's own, or the servers' instructions.
	Overhead int          `json:"overhead"`
	Hidden   int          `json:"hidden"`
	Listed   int          `json:"listed"`
	Tools    []placedTool `json:"tools"`
	Warnings []string     `json:"warnings,omitempty"`
}

// placedTool is one row of an explanation.
type placedTool struct {
	Name  string        `json:"name"`
	Level catalog.Level `json:"level"`
	// Tokens is what the tool adds to tools.json, and Costs what it would at each level.
	Tokens  int       `json:"tokens"`
	Costs   tier.Cost `json:"costs"`
	Reason  string    `json:"reason"`
	Gateway bool      `json:"gateway,omitempty"`
}

var levelOrder = []catalog.Level{catalog.Full, catalog.Compact, catalog.Stub, catalog.Listed, catalog.Folded, catalog.Hidden}

// placedTools returns a view's tools by level, with the gateway's own after the others at Full.
func placedTools(view snapshot.View) []placedTool {
	tools := make([]placedTool, 0, len(view.Plan.Tools))
	for _, p := range view.Plan.Tools {
		tools = append(tools, placedTool{Name: p.Name, Level: p.Level, Tokens: p.Tokens.At(p.Level), Costs: p.Tokens, Reason: p.Reason})
	}
	for _, g := range view.Plan.ShownGatewayTools() {
		if !g.ListedOverMCP {
			continue
		}
		row := placedTool{
			Name: g.Tool.Name, Level: catalog.Full, Tokens: g.Tokens, Costs: tier.Cost{Full: g.Tokens, Compact: g.Tokens, Stub: g.Tokens},
			Reason: "the gateway's own, since some tools are hidden or stubs", Gateway: true,
		}
		if row.Name == catalog.ReadResult {
			row.Reason = "the gateway's own, for results that are cut"
		}
		if row.Name == catalog.DiscoverTools && view.Plan.Listing != nil {
			row.Reason = fmt.Sprintf("the gateway's own, with %s tokens for the names of Listed tools", thousands(g.Tokens-view.Plan.GatewayTools[0].Tokens))
		}
		if !slices.ContainsFunc(view.Manifest.Tools, func(t snapshot.AdvertisedTool) bool { return t.Name == row.Name }) {
			row.Level, row.Tokens = catalog.Hidden, 0
			row.Reason = fmt.Sprintf("the gateway's own, offered only over MCP: %d tokens are set aside for it", g.Tokens)
		}
		tools = append(tools, row)
	}
	slices.SortStableFunc(tools, func(a, b placedTool) int {
		return cmp.Compare(slices.Index(levelOrder, a.Level), slices.Index(levelOrder, b.Level))
	})
	return tools
}

func explainView(w io.Writer, out output, c *compiled) error {
	m := c.Snapshot.Manifest
	e := viewExplanation{
		Policy: m.Policy, Revision: m.Revision, Digest: m.Digest, Model: m.Model, ContextWindow: m.ContextWindow, Format: m.Format,
		Tier: m.Tier, Budget: m.Budget, Tokens: m.Tokens, Hidden: m.Hidden, Listed: m.Listed, Tools: placedTools(c.Snapshot.View), Warnings: c.Warnings,
	}
	if len(m.Tools) > 0 {
		e.Overhead = c.Snapshot.Plan.Overhead
	}
	if out.json {
		return printJSON(w, e)
	}
	var text strings.Builder
	colours := newPalette(w)
	printViewHead(&text, colours, m)
	printField(&text, colours, "Tools", countByLevel(e.Tools))
	if m.InstructionTokens > 0 {
		printField(&text, colours, "Servers", fmt.Sprintf("their instructions take %s of the overhead's tokens", thousands(m.InstructionTokens)))
	}
	if m.Listed > 0 || m.Hidden > 0 && c.View.Status.Demoted > 0 {
		printField(&text, colours, "Note", c.howToRaise("a tool")+" toolcrib suggest chooses the tools from call logs.")
	}
	// A pipe gets every row, for grep.
	if len(e.Tools) > screenRows && isTerminal(w) {
		printToolTable(&text, colours, e.Overhead, condense(e.Tools))
		fmt.Fprintln(&text, "\nFor a row for each tool, pipe this to less or grep. For one tool, give its name.")
	} else {
		printToolTable(&text, colours, e.Overhead, e.Tools)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// howToRaise says how to bring a tool to Full in this view.
func (c *compiled) howToRaise(tool string) string {
	if len(c.Revision.Rules.Tiers) == 0 {
		return fmt.Sprintf("To show %s at Full, give its Tool priority: Critical.", tool)
	}
	return fmt.Sprintf("To show %s at Full, add its name to full in tier %s.", tool, printable(c.Snapshot.Manifest.Tier))
}

func printViewHead(w io.Writer, colours palette, m snapshot.Manifest) {
	revision := store.ShortDigest(m.Digest)
	if m.Revision != 0 {
		revision = fmt.Sprintf("revision %d, %s", m.Revision, revision)
	}
	printField(w, colours, "Policy", fmt.Sprintf("%s (%s)", printable(m.Policy), revision))
	printField(w, colours, "Model", fmt.Sprintf("%s, window %s, format %s", cmp.Or(m.Model, "none named"), thousands(m.ContextWindow), m.Format))
	printField(w, colours, "Tier", printable(m.Tier))

	const width = 30
	budget := max(m.Budget, 1)
	filled := min(width, (m.Tokens*width+budget-1)/budget)
	bar := colours.paint(green, strings.Repeat("█", filled)) + colours.paint(faint, strings.Repeat("░", width-filled))
	printField(w, colours, "Budget", fmt.Sprintf("%s %s of %s tokens (%d%%)", bar, thousands(m.Tokens), thousands(m.Budget), m.Tokens*100/budget))
}

// countByLevel counts the policy's own tools at each level.
func countByLevel(tools []placedTool) string {
	counts := map[catalog.Level]int{}
	for _, tool := range tools {
		if !tool.Gateway {
			counts[tool.Level]++
		}
	}
	var parts []string
	for _, level := range levelOrder {
		if counts[level] > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", thousands(counts[level]), level))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}
