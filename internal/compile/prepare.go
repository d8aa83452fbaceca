package compile

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/provider/tokens"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// preparedTool is a catalogue's entry, and all that has been worked out from
// it. Every policy and view that has the tool shares it.
type preparedTool struct {
	once   sync.Once
	entry  snapshot.Entry
	record snapshot.Record
	err    error

	mu       sync.Mutex
	measures []measure
	// rendered has only what some view advertised, which in a large catalogue is little.
	rendered []rendering
}

// layout is all that a tool's cost depends on, besides the tool.
type layout struct {
	format provider.Format
	family provider.Family
}

// measure is a tool's cost in a layout, or why the format cannot express it.
type measure struct {
	layout
	tokens, bytes tier.Cost
	err           error
}

type rendering struct {
	format  provider.Format
	level   catalog.Level
	json    json.RawMessage
	renamed map[string]string
}

func (t *preparedTool) prepare(entry func() (snapshot.Entry, error)) {
	if t.entry, t.err = entry(); t.err == nil {
		t.record, t.err = t.entry.Record()
	}
}

// prepare returns a member as it is when no fold touches it.
func (c *Compiler) prepare(m *Member) *preparedTool {
	return c.intern(m.Digest, func() (snapshot.Entry, error) {
		public, err := m.Definition.Public()
		entry := snapshot.Entry{Tool: public}
		if m.Definition.Run != nil {
			entry.Runner, entry.Digest = m.Definition.Run.Runner, m.Digest
		}
		return entry, err
	})
}

// prepareFolded returns a member with its fold resolved to target, or with the hints that it gains.
func (c *Compiler) prepareFolded(m *Member, target string, hints []string) *preparedTool {
	plain := c.prepare(m)
	if plain.err != nil || target == m.Definition.FoldInto.Tool && len(hints) == 0 {
		return plain
	}
	key := catalog.Digest(fmt.Appendf(nil, "%s %q %q", m.Digest, target, hints))
	return c.intern(key, func() (entry snapshot.Entry, err error) {
		entry = plain.entry
		if entry.FoldInto.Tool = target; target == "" {
			entry.FoldInto = catalog.Fold{}
		}
		if len(hints) > 0 {
			entry.Tool, err = entry.WithHints(hints)
		}
		return entry, err
	})
}

// prepareAll returns a revision's tools, in its order, and the folds that it ignores.
func (c *Compiler) prepareAll(r *Revision) ([]*preparedTool, []catalog.FoldProblem, error) {
	written := make([]*catalog.Tool, len(r.Tools))
	for i, member := range r.Tools {
		written[i] = &member.Definition.Tool
	}
	folding := catalog.ResolveFolds(written)
	tools := make([]*preparedTool, len(r.Tools))
	for i, member := range r.Tools {
		name := member.Definition.Name
		if tools[i] = c.prepareFolded(member, folding.Into[name], folding.Hints[name]); tools[i].err != nil {
			return nil, nil, tools[i].err
		}
	}
	return tools, folding.Problems, nil
}

// Entries returns a revision's catalogue.
func (c *Compiler) Entries(r *Revision) ([]snapshot.Entry, error) {
	tools, _, err := c.prepareAll(r)
	return entries(tools), err
}

func entries(tools []*preparedTool) []snapshot.Entry {
	list := make([]snapshot.Entry, len(tools))
	for i, tool := range tools {
		list[i] = tool.entry
	}
	return list
}

// Tokens returns a tool's cost at each level for an unknown model.
func (c *Compiler) Tokens(d catalog.Definition) (tier.Cost, error) {
	_, digest, err := d.Encode()
	if err != nil {
		return tier.Cost{}, err
	}
	tool := c.prepare(&Member{Definition: d, Digest: digest})
	if tool.err != nil {
		return tier.Cost{}, tool.err
	}
	m := tool.measure(layout{format: provider.OpenAI, family: provider.Lookup("").Family})
	return m.tokens, m.err
}

func (t *preparedTool) measure(l layout) measure {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.measures {
		if m.layout == l {
			return m
		}
	}
	m := measureTool(t.entry.Tool, l)
	t.measures = append(t.measures, m)
	return m
}

func measureTool(tool catalog.Tool, l layout) measure {
	var counts, sizes [3]int
	var above json.RawMessage
	for i, level := range []catalog.Level{catalog.Full, catalog.Compact, catalog.Stub} {
		rendered, err := l.format.Render(tool, level)
		switch {
		case err != nil:
			return measure{layout: l, err: err}
		case string(rendered.JSON) == string(above):
			counts[i] = counts[i-1]
		default:
			counts[i] = tokens.Count(l.family, rendered)
		}
		sizes[i], above = viewBytes(tool.Name, rendered), rendered.JSON
	}
	return measure{
		layout: l,
		tokens: tier.Cost{Full: counts[0], Compact: counts[1], Stub: counts[2]},
		bytes:  tier.Cost{Full: sizes[0], Compact: sizes[1], Stub: sizes[2]},
	}
}

// viewBytes is about what advertising a tool adds to tools.json and the manifest.
func viewBytes(name string, rendered provider.Rendered) int {
	const manifestEntry, renamedEntry = 80, 32
	size := len(rendered.JSON) + len(name) + manifestEntry
	for safe, original := range rendered.Renamed {
		size += len(safe) + len(original) + renamedEntry
	}
	return size
}

func (t *preparedTool) render(format provider.Format, level catalog.Level) (rendering, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.rendered {
		if r.format == format && r.level == level {
			return r, nil
		}
	}
	rendered, err := format.Render(t.entry.Tool, level)
	if err != nil {
		return rendering{}, err
	}
	t.rendered = append(t.rendered, rendering{format: format, level: level, json: rendered.JSON, renamed: rendered.Renamed})
	return t.rendered[len(t.rendered)-1], nil
}
