package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/spelling"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// toolExplanation is the output of explain for one tool.
type toolExplanation struct {
	placedTool
	toolRules
	Tier     string           `json:"tier"`
	Priority catalog.Priority `json:"priority"`
	Group    string           `json:"group,omitempty"`
	ReadOnly bool             `json:"readOnly"`
	Runner   string           `json:"runner,omitempty"`
	// HTTP is the request that the tool sends, if it is an http tool.
	HTTP *catalog.HTTPRequest `json:"http,omitempty"`
	// Note says how to bring the tool to Full, if an edit can.
	Note string `json:"note,omitempty"`
	// Definition is the tool's element of tools.json, if it has one.
	Definition json.RawMessage `json:"definition,omitempty"`
}

func explainTool(w io.Writer, out output, c *compiled, name string) error {
	e, err := c.explain(name)
	if err != nil {
		return err
	}
	if out.json {
		return printJSON(w, e)
	}
	colours := newPalette(w)
	printViewHead(w, colours, c.Snapshot.Manifest)
	return e.print(w, colours)
}

// explain returns a tool as c's view has it, or an error that says why it is not there.
func (c *compiled) explain(name string) (toolExplanation, error) {
	entry, found := c.findEntry(name)
	if !found {
		return toolExplanation{}, fmt.Errorf("policy %q does not grant %q: %s", c.Policy.Name, name, c.whyAbsent(name))
	}
	m := c.Snapshot.Manifest
	e := toolExplanation{
		placedTool: placedTool{Name: name, Level: catalog.Hidden, Reason: "the gateway's own, and not part of this view", Gateway: true},
		Tier:       m.Tier, Priority: entry.Priority, Group: entry.Group, ReadOnly: entry.ReadOnly, Runner: entry.Runner, toolRules: rulesOf(c, entry),
	}
	for _, member := range c.Revision.Tools {
		if d := &member.Definition; d.Name == entry.Name && d.Run != nil {
			e.HTTP = d.Run.HTTP
		}
	}
	tools := placedTools(c.Snapshot.View)
	if i := slices.IndexFunc(tools, func(t placedTool) bool { return t.Name == entry.Name }); i >= 0 {
		e.placedTool = tools[i]
	}
	if slices.ContainsFunc(c.Snapshot.Plan.Tools, func(p snapshot.Placement) bool { return p.Name == entry.Name && c.canRaise(p) }) {
		e.Note = c.howToRaise("it")
	}
	if e.Level.Advertised() {
		rendered, err := m.Format.Render(entry.Tool, e.Level)
		if err != nil {
			return e, err
		}
		e.Definition = rendered.JSON
	}
	return e, nil
}

// canRaise reports whether the advice of howToRaise is new for a tool, and can work.
func (c *compiled) canRaise(p snapshot.Placement) bool {
	tiers := c.Revision.Rules.Tiers
	followed := p.Pinned && len(tiers) == 0 || slices.Contains(tier.Choose(tiers, c.Snapshot.Manifest.ContextWindow).Full, p.Name)
	return p.Level != catalog.Full && p.Level != catalog.Folded && !p.Unsupported && !followed
}

func (e toolExplanation) traits() string {
	traits := fmt.Sprintf("%s, %s priority", e.Name, e.Priority)
	if e.Group != "" {
		traits += ", group " + printable(e.Group)
	}
	if e.ReadOnly {
		traits += ", read-only"
	}
	return traits
}

func (e toolExplanation) runs() string {
	runs := "in the agent itself"
	if e.Gateway {
		runs = "in the gateway"
	} else if e.Runner != "" {
		runs = "on runner " + printable(e.Runner)
	}
	if e.HTTP != nil {
		runs += ", as " + e.HTTP.Method + " " + printable(e.HTTP.Path)
	}
	return runs
}

func (e toolExplanation) print(w io.Writer, colours palette) error {
	fmt.Fprintln(w)
	printField(w, colours, "Tool", e.traits())
	printField(w, colours, "Runs", e.runs())
	e.printRules(w, colours)
	printField(w, colours, "Level", colours.paint(levelColours[e.Level], string(e.Level)))
	printField(w, colours, "Reason", printable(e.Reason))
	if e.Costs.Full > 0 {
		printField(w, colours, "Tokens", fmt.Sprintf("%s at Full, %s at Compact, %s as a Stub", thousands(e.Costs.Full), thousands(e.Costs.Compact), thousands(e.Costs.Stub)))
	}
	if e.Note != "" {
		printField(w, colours, "Note", e.Note)
	}
	if e.Definition == nil {
		return nil
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, e.Definition, "", "  "); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\n%s\n", &indented)
	return err
}

// findEntry looks a tool up by the name that models call it, or else by its resource's.
func (c *compiled) findEntry(name string) (snapshot.Entry, bool) {
	entries := c.Snapshot.Catalogue.Tools
	find := func(name string) int {
		return slices.IndexFunc(entries, func(e snapshot.Entry) bool { return e.Name == name })
	}
	i := find(name)
	if j := slices.IndexFunc(c.Revision.Tools, func(m *compile.Member) bool { return m.Resource == name }); i < 0 && j >= 0 {
		i = find(c.Revision.Tools[j].Definition.Name)
	}
	if i >= 0 {
		return entries[i], true
	}
	for _, g := range c.Snapshot.Plan.ShownGatewayTools() {
		if g.Tool.Name == name {
			return snapshot.Entry{Tool: g.Tool}, true
		}
	}
	return snapshot.Entry{}, false
}

// whyAbsent says why a tool is not in the catalogue.
func (c *compiled) whyAbsent(name string) string {
	i := slices.IndexFunc(c.Tools, func(t v1alpha1.Tool) bool { return t.Name == name || string(t.Spec.Name) == name })
	if i < 0 {
		var names []string
		for _, entry := range c.Snapshot.Catalogue.Tools {
			names = append(names, entry.Name)
		}
		if meant := spelling.Closest(name, names); meant != "" {
			return fmt.Sprintf("there is no Tool of that name, but there is %q", meant)
		}
		return "there is no Tool of that name"
	}
	tool := &c.Tools[i]
	if j := slices.IndexFunc(c.Problems, func(p compile.Problem) bool { return p.Resource == tool.Name }); j >= 0 {
		return printable(c.Problems[j].Message)
	}
	selected := func(readOnly bool) bool {
		policy := *c.Policy
		policy.Spec.ReadOnly = readOnly
		selects, err := compile.Selects(&policy)
		return err == nil && selects(tool)
	}
	switch {
	case tool.DeletionTimestamp != nil:
		return "its Tool is being deleted"
	case !selected(false):
		return fmt.Sprintf("the Tool's labels do not match the selector %s", metav1.FormatLabelSelector(&c.Policy.Spec.Selector))
	case !selected(c.Policy.Spec.ReadOnly):
		return "the policy is read-only, and the Tool is not"
	}
	return fmt.Sprintf("it is not in revision %d, which the policy serves", c.Snapshot.Manifest.Revision)
}
