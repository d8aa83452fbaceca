package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// Public returns what an agent may know of the tool: a built-in's stock text
// and schema are filled in, and the fixed parameters are taken out.
func (d Definition) Public() (Tool, error) {
	t := d.withStock()
	if len(d.Arguments.Fixed) == 0 || len(t.InputSchema) == 0 {
		return t, nil
	}
	root, err := schema.Parse(t.InputSchema)
	if err != nil {
		return Tool{}, fmt.Errorf("input schema of %q: %w", t.Name, err)
	}
	root.Rearrange(func() {
		for _, s := range describingArguments(root) {
			hideParameters(s, d.Arguments.Fixed)
		}
	})
	t.InputSchema = root.Marshal()
	return t, nil
}

// withStock fills in what a built-in's author left out.
func (d Definition) withStock() Tool {
	t := d.Tool
	if d.Run == nil || d.Run.Builtin == "" {
		return t
	}
	stock := d.Run.Builtin.Tool()
	if t.Description == "" {
		// The stock summary would contradict a description of the author's own.
		t.Description, t.Summary = stock.Description, cmp.Or(t.Summary, stock.Summary)
	}
	if t.Keywords == nil {
		t.Keywords = stock.Keywords
	}
	if t.Examples == nil {
		t.Examples = stock.Examples
	}
	t.Title, t.Group = cmp.Or(t.Title, stock.Title), cmp.Or(t.Group, stock.Group)
	t.Annotations = Annotations{
		DestructiveHint: cmp.Or(t.Annotations.DestructiveHint, stock.Annotations.DestructiveHint),
		IdempotentHint:  cmp.Or(t.Annotations.IdempotentHint, stock.Annotations.IdempotentHint),
		OpenWorldHint:   cmp.Or(t.Annotations.OpenWorldHint, stock.Annotations.OpenWorldHint),
	}
	t.InputSchema, t.ReadOnly = stock.InputSchema, t.ReadOnly || stock.ReadOnly
	return t
}

// describingArguments returns root, and the schemas in it that describe the
// arguments as a whole too, such as the branches of its anyOf.
func describingArguments(root *schema.Node) []*schema.Node {
	found, seen := []*schema.Node{root}, map[*schema.Node]bool{root: true}
	add := func(s *schema.Node) {
		if s.Is(schema.Object) && !seen[s] {
			found, seen[s] = append(found, s), true
		}
	}
	for i := 0; i < len(found); i++ { //nolint:intrange // The list grows as it is read.
		if ref := found[i].Get("$ref"); ref != nil {
			add(root.Resolve(ref.Str()))
		}
		for step, inner := range found[i].Subschemas() {
			if step.InPlace() {
				add(inner)
			}
		}
	}
	return found
}

func hideParameters(s *schema.Node, fixed map[string]json.RawMessage) {
	isFixed := func(name *schema.Node) bool { return fixed[name.Str()] != nil }
	if properties := s.Get("properties"); properties.Is(schema.Object) {
		properties.Members = slices.DeleteFunc(properties.Members, func(m schema.Member) bool { return fixed[m.Key] != nil })
	}
	if required := s.Get("required"); required.Is(schema.Array) {
		if required.Items = slices.DeleteFunc(required.Items, isFixed); len(required.Items) == 0 {
			s.Delete("required")
		}
	}
	for _, dependent := range slices.Concat(s.Get("dependentRequired").Fields(), s.Get("dependencies").Fields()) {
		dependent.Value.Items = slices.DeleteFunc(dependent.Value.Items, isFixed)
	}
	// Whole sets of arguments would show the fixed ones.
	s.Delete("examples")
	s.Delete("default")
}
