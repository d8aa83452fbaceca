package compile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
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
	entry  snapshot.Entry
	record snapshot.Record

	mu       sync.Mutex
	measures []*measure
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
	nameTokens    int
	err           error
	// rendered has only the levels that some view advertised, which in a large catalogue is few.
	rendered map[catalog.Level]*provider.Rendered
}

// prepare returns a member as a catalogue has it: folded into target, and with
// the hints of the tools that fold into it. The caller holds t.mu.
func (t *cachedTool) prepare(m *Member, target string, hints []string) (_ *preparedTool, err error) {
	key := m.Digest
	if target != m.Definition.FoldInto.Tool || len(hints) > 0 {
		key = fmt.Sprintf("%s %q %q", m.Digest, target, hints)
	}
	if known := t.prepared[key]; known != nil {
		return known, nil
	}
	var entry snapshot.Entry
	if entry.Tool, err = m.Definition.Public(); err == nil && len(hints) > 0 {
		entry.Tool, err = entry.WithHints(hints)
	}
	if err != nil {
		return nil, err
	}
	if m.Definition.Run != nil {
		entry.Runner, entry.Digest = m.Definition.Run.Runner, m.Digest
	}
	entry.Transfers = m.Definition.Transfers()
	entry.FoldInto.Tool = target
	if target == "" {
		entry.FoldInto = catalog.Fold{}
	}
	record, err := entry.Record()
	if err == nil {
		t.prepared[key] = &preparedTool{entry: entry, record: record}
	}
	return t.prepared[key], err
}

func (c *Compiler) prepare(namespace string, m *Member, target string, hints []string) (*preparedTool, error) {
	tool := c.cached(namespace, m.Resource)
	tool.mu.Lock()
	defer tool.mu.Unlock()
	return tool.prepare(m, target, hints)
}

// prepareAll returns a revision's tools, in its order, and the folds that it ignores.
func (c *Compiler) prepareAll(namespace string, r *Revision) ([]*preparedTool, []catalog.FoldProblem, error) {
	written := make([]*catalog.Tool, len(r.Tools))
	for i, member := range r.Tools {
		written[i] = &member.Definition.Tool
	}
	folding := catalog.ResolveFolds(written)
	tools, failures := make([]*preparedTool, len(r.Tools)), make([]error, len(r.Tools))
	forEach(len(tools), func(i int) {
		name := r.Tools[i].Definition.Name
		tools[i], failures[i] = c.prepare(namespace, r.Tools[i], folding.Into[name], folding.Hints[name])
	})
	if err := cmp.Or(failures...); err != nil {
		return nil, nil, err
	}
	return tools, folding.Problems, nil
}

// Entries returns the catalogue of a revision from a namespace.
func (c *Compiler) Entries(namespace string, r *Revision) ([]snapshot.Entry, error) {
	tools, _, err := c.prepareAll(namespace, r)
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
func (c *Compiler) Tokens(namespace string, member *Member) (tier.Cost, error) {
	tool, err := c.prepare(namespace, member, member.Definition.FoldInto.Tool, nil)
	if err != nil {
		return tier.Cost{}, err
	}
	m := tool.measure(layout{format: provider.OpenAI, family: provider.Lookup("").Family})[0]
	return m.tokens, m.err
}

// measure returns the tool's cost in each layout. Much of the work is the same for them all.
func (t *preparedTool) measure(layouts ...layout) []*measure {
	t.mu.Lock()
	defer t.mu.Unlock()
	measures, m := make([]*measure, len(layouts)), measurer{tool: t.entry.Tool}
	for i, l := range layouts {
		known := slices.IndexFunc(t.measures, func(m *measure) bool { return m.layout == l })
		if known < 0 {
			known, t.measures = len(t.measures), append(t.measures, m.measure(l))
		}
		measures[i] = t.measures[known]
	}
	return measures
}

// measurer measures one tool. It shortens the tool once for each level, and counts each text once for each family.
type measurer struct {
	tool      catalog.Tool
	shortened []catalog.Tool
	counted   []counted
}

type counted struct {
	family   provider.Family
	rendered provider.Rendered
	tokens   int
}

func (m *measurer) measure(l layout) *measure {
	var counts, sizes [3]int
	for i, level := range []catalog.Level{catalog.Full, catalog.Compact, catalog.Stub} {
		if i == len(m.shortened) {
			tool, err := m.tool.At(level)
			if err != nil {
				return &measure{layout: l, err: err}
			}
			m.shortened = append(m.shortened, tool)
		}
		rendered, err := l.format.Render(m.shortened[i], catalog.Full)
		if err != nil {
			return &measure{layout: l, err: err}
		}
		counts[i], sizes[i] = m.count(l.family, rendered), viewBytes(m.tool.Name, rendered)
	}
	return &measure{
		layout: l, rendered: map[catalog.Level]*provider.Rendered{},
		// Rounding every name up would waste much of a listing's room.
		nameTokens: int(math.Round(tokens.CountText(l.family, catalog.NameSeparator+m.tool.Name))),
		tokens:     tier.Cost{Full: counts[0], Compact: counts[1], Stub: counts[2]},
		bytes:      tier.Cost{Full: sizes[0], Compact: sizes[1], Stub: sizes[2]},
	}
}

func (m *measurer) count(family provider.Family, rendered provider.Rendered) int {
	for _, c := range m.counted {
		if c.family == family && tokens.CostAlike(c.rendered, rendered) {
			return c.tokens
		}
	}
	count := tokens.Count(family, rendered)
	m.counted = append(m.counted, counted{family, rendered, count})
	return count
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

// render returns the tool at a level, in the format of one of its measures.
func (t *preparedTool) render(m *measure, level catalog.Level) (*provider.Rendered, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m.rendered[level] == nil {
		rendered, err := m.format.Render(t.entry.Tool, level)
		if err != nil {
			return nil, err
		}
		m.rendered[level] = &provider.Rendered{JSON: rendered.JSON, Renamed: rendered.Renamed}
	}
	return m.rendered[level], nil
}
