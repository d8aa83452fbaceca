package openapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// detail says how much of a schema is written.
type detail struct {
	// depth is the level of arguments, counted from 1, whose own fields are not described.
	depth int
	// prose rewrites the descriptions below the first level, unless it is nil.
	prose func(string) string
	bytes int
}

// inliner writes an operation's schemas as plain JSON Schema with no $ref,
// which every provider takes. What it leaves out, the server still checks.
type inliner struct {
	*reader
	detail
	// open holds the schemas that are being written, to find a cycle.
	open map[*value]bool
	// cuts counts the places where less was written than the document has.
	cuts int
	err  error
}

// nodeBytes is what a schema's syntax costs, beside its texts.
const nodeBytes = 8

func (w *inliner) spend(n int) { w.bytes, w.workLeft = w.bytes-n, w.workLeft-n }

// write returns a new schema, whose values other than schemas are shared with the document.
func (w *inliner) write(s *schema.Node, depth int) *schema.Node {
	out := schema.NewObject()
	if w.spend(nodeBytes); w.bytes < 0 {
		return out
	}
	if !s.Is(schema.Object) {
		return s // It is a boolean, or a mistake that the importer repairs or reports.
	}
	var parts []*schema.Node
	for _, m := range s.Members {
		w.spend(len(m.Key))
		switch m.Key {
		case "$ref":
			parts = append(parts, w.writeTarget(m.Value.Str(), depth))
		case "allOf":
			parts = append(parts, w.writeEach(m.Value, depth).Items...)
		case "oneOf", "anyOf":
			// Documents tell branches apart by a discriminator, or not at all, so a valid value often matches two.
			if branches := w.writeEach(m.Value, depth); out.Get("anyOf") == nil {
				out.Set("anyOf", branches)
			}
		default:
			if value := w.writeKeyword(s, m, depth); value != nil {
				out.Members = append(out.Members, schema.Member{Key: m.Key, Value: value})
			}
		}
	}
	mergeParts(out, parts)
	if s.Get("nullable").IsTrue() || s.Get("x-nullable").IsTrue() {
		allowNull(out)
	}
	if out.Get("format").Str() == "int-or-string" { // Kubernetes declares it a string.
		out.Delete("format")
		out.Set("type", schema.NewArray(schema.NewString("integer"), schema.NewString("string")))
	}
	return out
}

func (w *inliner) writeEach(list *schema.Node, depth int) *schema.Node {
	out := schema.NewArray()
	for i := 0; i < len(list.Items) && w.bytes >= 0; i++ {
		out.Items = append(out.Items, w.write(list.Items[i], depth))
	}
	return out
}

func (w *inliner) writeTarget(ref string, depth int) *schema.Node {
	target, err := w.root.find(ref)
	s, syntaxErr := target.node()
	if w.err = cmp.Or(w.err, err, syntaxErr); w.err != nil {
		return schema.NewObject()
	}
	if w.open[target] {
		w.cuts++
		again := schema.NewObject(schema.Member{Key: "description", Value: schema.NewString("Another " + schema.RefName(ref) + ", like the one that holds it.")})
		if types := s.Get("type"); types != nil {
			again.Set("type", types)
		}
		w.spend(len(again.Marshal()))
		return again
	}
	w.open[target] = true
	defer delete(w.open, target)
	return w.write(s, depth)
}

// writeKeyword returns nil for one that a model has no use for.
func (w *inliner) writeKeyword(s *schema.Node, m schema.Member, depth int) *schema.Node {
	value := m.Value
	switch m.Key {
	case "properties", "patternProperties", "items", "prefixItems", "additionalProperties", "required":
		if depth >= w.depth && (m.Key != "items" || value.Get("$ref") != nil || value.Get("properties") != nil) {
			w.cuts++
			return nil
		}
		return w.writeInner(m, depth)
	case "not":
		// Whatever is left out under it would refuse more, not less.
		if before, out := w.cuts, w.write(value, depth); w.cuts == before {
			return out
		}
		return nil
	case "description":
		if w.prose != nil && depth > 1 {
			value = schema.NewString(w.prose(value.Str()))
		}
		if value.Str() == "" {
			return nil
		}
	case "pattern":
		if !w.isUsable(value) {
			return nil
		}
	case "default":
		if len(value.Text)+len(value.Items)+len(value.Members) == 0 {
			return nil
		}
	case "uniqueItems", "deprecated", "readOnly", "exclusiveMinimum", "exclusiveMaximum":
		if value.IsFalse() || m.Key == "uniqueItems" && !s.HasType("array") {
			return nil
		}
	case "type", "enum", "const", "format", "contentMediaType", "contentEncoding", "dependentRequired", "minimum", "maximum", "multipleOf",
		"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
	default:
		return nil
	}
	w.spend(size(value))
	return value
}

func (w *inliner) writeInner(m schema.Member, depth int) *schema.Node {
	switch {
	case m.Key == "required":
		if w.spend(size(m.Value)); m.Value.Is(schema.Array) && len(m.Value.Items) == 0 {
			return nil
		}
		return m.Value
	case m.Value.Is(schema.Array):
		return w.writeEach(m.Value, depth+1)
	case m.Key != "properties" && m.Key != "patternProperties":
		return w.write(m.Value, depth+1)
	}
	out := schema.NewObject()
	for i := 0; i < len(m.Value.Members) && w.bytes >= 0; i++ {
		property := m.Value.Members[i]
		w.spend(len(property.Key))
		out.Members = append(out.Members, schema.Member{Key: property.Key, Value: w.write(property.Value, depth+1)})
	}
	return out
}

func size(n *schema.Node) int {
	if len(n.Items)+len(n.Members) == 0 {
		return len(n.Text) + len(`"":"",`)
	}
	return len(n.Marshal())
}

// isUsable is false for a pattern in a dialect other than JavaScript's.
func (w *inliner) isUsable(pattern *schema.Node) bool {
	usable, known := w.patterns[pattern.Text]
	if !known {
		usable = schema.Check(fmt.Appendf(nil, `{"type":"object","pattern":%s}`, schema.NewString(pattern.Text).Marshal())) == nil
		w.patterns[pattern.Text] = usable
	}
	return usable && pattern.Is(schema.String)
}

func noProse(string) string { return "" }

func firstSentence(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if sentence, _, found := strings.Cut(line, ". "); found {
		return sentence + "."
	}
	return line
}

// mergeParts makes one schema of an allOf. What cannot be merged stays in the allOf.
func mergeParts(s *schema.Node, parts []*schema.Node) {
	for _, part := range parts {
		left := part
		if part.Is(schema.Object) {
			left = schema.NewObject(slices.DeleteFunc(slices.Clone(part.Members), func(m schema.Member) bool { return mergeKeyword(s, m) })...)
		}
		if len(left.Members) > 0 || left.IsFalse() {
			s.Set("allOf", schema.NewArray(append(slices.Clip(s.Get("allOf").Elements()), left)...))
		}
	}
}

func mergeKeyword(s *schema.Node, m schema.Member) (merged bool) {
	switch own := s.Get(m.Key); {
	case own == nil:
		s.Set(m.Key, m.Value)
	case m.Key == "required":
		has := own.StringSet()
		more := slices.DeleteFunc(slices.Clone(m.Value.Items), func(name *schema.Node) bool { return has[name.Text] })
		s.Set(m.Key, schema.NewArray(slices.Concat(own.Items, more)...))
	case m.Key == "properties":
		index := own.Index()
		for _, property := range m.Value.Members {
			if both := index.Get(property.Key); both.Is(schema.Object) {
				mergeParts(both, []*schema.Node{property.Value})
			} else {
				index.Set(property.Key, property.Value)
			}
		}
	default:
		return m.Key == "description" || m.Key == "default" || own.Equal(m.Value)
	}
	return true
}

// allowNull rewrites 3.0's nullable, which documents also put beside an enum, a union or a $ref.
func allowNull(s *schema.Node) {
	add := func(keyword string, item *schema.Node) {
		if list := s.Get(keyword); list.Is(schema.Array) && !slices.ContainsFunc(list.Items, item.Equal) {
			s.Set(keyword, schema.NewArray(append(slices.Clip(list.Items), item)...))
		}
	}
	if types := s.Get("type"); types.Is(schema.String) {
		s.Set("type", schema.NewArray(types))
	}
	add("type", schema.NewString("null"))
	add("enum", &schema.Node{Kind: schema.Null})
	add("anyOf", schema.NewObject(schema.Member{Key: "type", Value: schema.NewString("null")}))
}

// dropReadOnly removes the properties that only a response has.
func dropReadOnly(root *schema.Node) {
	root.Walk(func(s *schema.Node) {
		s.Delete("readOnly") // A parameter may share its schema with such a property.
		dropped := schema.NewObject(s.Get("properties").Take(func(m schema.Member) bool { return m.Value.Get("readOnly").IsTrue() })...).Index()
		if required := s.Get("required"); required.Is(schema.Array) {
			s.Set("required", schema.NewArray(slices.DeleteFunc(slices.Clone(required.Items), func(name *schema.Node) bool { return dropped.Get(name.Text) != nil })...))
		}
	})
}

// mayBe reports whether a schema, or one of its branches, declares the type.
func mayBe(s *schema.Node, name string) bool {
	return s.HasType(name) || name == "object" && s.Get("properties") != nil ||
		slices.ContainsFunc(s.Get("anyOf").Elements(), func(branch *schema.Node) bool { return mayBe(branch, name) })
}
