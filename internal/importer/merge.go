package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

// Kind is how a source's tool differs from its last import.
type Kind string

// The kinds of Change.
const (
	Added   Kind = "added"
	Changed Kind = "changed"
	Removed Kind = "removed"
	// Broken is a tool that can no longer be imported. A merge leaves its Tool alone.
	Broken Kind = "broken"
)

// Change is something that the source has done since the last import.
type Change struct {
	Kind Kind
	// Tool is the source's name for it.
	Tool string
	// Fields changed only in the source. Kept changed there too, but were edited by hand, so a merge leaves them.
	Fields, Kept []string

	existing existingTool
	incoming *v1alpha1.Tool
}

// existingTool is a Tool in a file.
type existingTool struct {
	*v1alpha1.Tool
	document *document
}

// Comparison is a source beside the files that it was imported to.
type Comparison struct {
	// Changes are sorted by Tool.
	Changes []Change
	// Fixed are the notes on the tools that were added or changed.
	Fixed, Skipped []Note

	// home is the file that gets new Tools. sibling is the last imported Tool in it, if there is one.
	home    *File
	sibling *document
}

// Compare finds what has changed in the definitions since they were imported to
// files, of which there must be one. New Tools are made like their siblings,
// where the options do not say otherwise.
func Compare(files []*File, definitions []Definition, o Options) (*Comparison, error) {
	imported, taken, err := importedTools(files, o.Runner)
	if err != nil {
		return nil, err
	}
	c := &Comparison{home: files[0]}
	if len(imported) > 0 {
		c.sibling = imported[len(imported)-1].document
		c.home, o = c.sibling.file, o.like(imported)
	}
	result := convertUnnamed(definitions, o)
	c.Skipped = result.Skipped
	incoming, known := map[string]*v1alpha1.Tool{}, map[string]bool{}
	for i := range result.Tools {
		incoming[SourceName(&result.Tools[i])] = &result.Tools[i]
	}
	skipped := map[string]bool{}
	for _, note := range c.Skipped {
		skipped[note.Tool] = true
	}
	for _, existing := range imported {
		name := SourceName(existing.Tool)
		known[name] = true
		switch {
		case incoming[name] != nil:
			c.compare(existing, incoming[name])
		case !o.Wants(name):
		case skipped[name]:
			c.Changes = append(c.Changes, Change{Kind: Broken, Tool: name})
		default:
			c.Changes = append(c.Changes, Change{Kind: Removed, Tool: name, existing: existing})
		}
	}
	// Existing Tools keep their names, and the new ones are named around them.
	added := slices.DeleteFunc(slices.Clone(result.Tools), func(t v1alpha1.Tool) bool { return known[SourceName(&t)] })
	renamed := taken.assign(added, o.Prefix)
	for i := range added {
		c.Changes = append(c.Changes, Change{Kind: Added, Tool: SourceName(&added[i]), incoming: &added[i]})
	}
	slices.SortStableFunc(c.Changes, func(a, b Change) int { return strings.Compare(a.Tool, b.Tool) })
	c.Fixed = append(slices.DeleteFunc(result.Fixed, func(n Note) bool {
		_, changed := slices.BinarySearchFunc(c.Changes, n.Tool, func(a Change, tool string) int { return strings.Compare(a.Tool, tool) })
		return !changed
	}), renamed...)
	return c, nil
}

// importedTools returns the Tools that have a source, and the names of all Tools.
func importedTools(files []*File, runner string) ([]existingTool, *names, error) {
	var imported []existingTool
	taken, runners := newNames(), map[string]bool{}
	for _, f := range files {
		for _, d := range f.documents {
			for i := range d.tools {
				t := &d.tools[i]
				taken.take(t)
				if SourceName(t) != "" && (runner == "" || runner == serverRunner(t)) {
					imported, runners[serverRunner(t)] = append(imported, existingTool{t, d}), true
				}
			}
		}
	}
	if delete(runners, ""); len(runners) > 1 {
		return nil, nil, fmt.Errorf("the files hold tools of several runners: choose one of %s with --runner",
			strings.Join(slices.Sorted(maps.Keys(runners)), ", "))
	}
	return imported, taken, nil
}

func serverRunner(t *v1alpha1.Tool) string {
	if t.Spec.Run == nil || t.Spec.Run.MCP == nil && t.Spec.Run.HTTP == nil {
		return ""
	}
	return t.Spec.Run.Runner
}

// like fills in the options that are not set from what the siblings have in common.
func (o Options) like(siblings []existingTool) Options {
	labels, group := maps.Clone(siblings[0].Labels), siblings[0].Spec.Group
	prefixes := map[string]int{}
	for _, s := range siblings {
		maps.DeleteFunc(labels, func(key, value string) bool { return s.Labels[key] != value })
		if s.Spec.Group != group {
			group = ""
		}
		if prefix, ok := strings.CutSuffix(s.ToolName(), illegalInName.ReplaceAllString(SourceName(s.Tool), "_")); ok {
			if prefixes[prefix]++; prefixes[prefix] > len(siblings)/2 {
				o.Prefix = cmp.Or(o.Prefix, prefix)
			}
		}
		o.Runner, o.Namespace = cmp.Or(o.Runner, serverRunner(s.Tool)), cmp.Or(o.Namespace, s.Namespace)
	}
	if len(o.Labels) == 0 {
		o.Labels = labels
	}
	o.Group = cmp.Or(o.Group, group)
	return o
}

func (c *Comparison) compare(existing existingTool, incoming *v1alpha1.Tool) {
	change := Change{Kind: Changed, Tool: SourceName(incoming), existing: existing, incoming: incoming}
	last := parseRecord(existing.Annotations[recordAnnotation])
	stale := false
	for _, f := range fields {
		ours, theirs := f.value(&existing.Spec), f.value(&incoming.Spec)
		switch {
		case ours == theirs:
			stale = stale || len(last) > 0 && hash(theirs) != last[f.name]
		case hash(ours) == last[f.name]:
			change.Fields = append(change.Fields, f.name)
		case hash(theirs) != last[f.name]:
			change.Kept = append(change.Kept, f.name)
		}
	}
	if stale || len(change.Fields)+len(change.Kept) > 0 {
		c.Changes = append(c.Changes, change)
	}
}

// Merge makes the changes in the files. The Tool of a removed tool stays, unless prune is set.
func (c *Comparison) Merge(prune bool) error {
	if c.sibling != nil && slices.ContainsFunc(c.Changes, func(change Change) bool { return change.Kind == Added }) {
		if _, _, err := c.sibling.tree(); err != nil {
			return err
		}
	}
	for _, change := range c.Changes {
		var err error
		switch {
		case change.Kind == Added:
			err = c.home.add(*change.incoming)
		case change.Kind == Changed:
			err = change.existing.document.edit(change.apply)
		case change.Kind == Removed && prune:
			err = change.existing.document.remove()
		}
		if err != nil {
			return fmt.Errorf("merge %q: %w", change.Tool, err)
		}
	}
	return nil
}

func (c Change) apply(tool *yaml.Node) {
	annotations, spec := child(child(tool, "metadata"), "annotations"), child(tool, "spec")
	for _, key := range []string{recordAnnotation, sourceAnnotation} {
		manifest.SetMember(annotations, key, textNode(c.incoming.Annotations[key]))
	}
	for _, f := range fields {
		if !slices.Contains(c.Fields, f.name) {
			continue
		}
		if f.name == requestField.name {
			manifest.SetMember(child(spec, "run"), f.key, f.node(&c.incoming.Spec))
			continue
		}
		if i := manifest.KeyIndex(spec, f.name); i >= 0 {
			spec.Content[i].Value = f.key
		}
		manifest.SetMember(spec, f.key, f.node(&c.incoming.Spec))
	}
}
