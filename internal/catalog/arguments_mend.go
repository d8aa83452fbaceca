package catalog

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// mendObject mends the slips that have only one reading, in the arguments themselves.
func (b *Binder) mendObject(arguments *schema.Node) {
	restoreNames(arguments, b.visible)
	mendMembers(arguments, b.input, b.visible, func(name string) shape { return b.parameters[name] })
}

func mendMembers(object *schema.Node, s shape, names []string, property func(string) shape) {
	kept := object.Members[:0]
	for _, member := range object.Members {
		if _, declared := slices.BinarySearch(names, member.Key); declared {
			parameter := property(member.Key)
			// Models write null for what they mean to leave out.
			if member.Value.Is(schema.Null) && !s.requires(member.Key) && !parameter.admits(nil) {
				continue
			}
			member.Value = mend(member.Value, parameter)
		}
		kept = append(kept, member)
	}
	object.Members = kept
}

// restoreNames undoes the renaming that a format made for its provider.
func restoreNames(object *schema.Node, names []string) {
	isDeclared := func(name string) bool { _, found := slices.BinarySearch(names, name); return found }
	if !slices.ContainsFunc(object.Members, func(m schema.Member) bool { return !isDeclared(m.Key) }) {
		return
	}
	for _, name := range names {
		if safe := SafeParameterName(name); !isDeclared(safe) && object.Get(name) == nil {
			object.Rename(safe, name)
		}
	}
}

func mend(value *schema.Node, s shape) *schema.Node {
	if len(s.possible) == 0 {
		return value
	}
	value = mendType(value, s)
	switch value.Kind {
	case schema.Object:
		mendMembers(value, s, s.names(), s.property)
	case schema.Array:
		items := s.items()
		for i, item := range value.Items {
			value.Items[i] = mend(item, items)
		}
	}
	return value
}

// mendType changes a value only when the schema refuses it as it is, but for 5.0.
func mendType(value *schema.Node, s shape) *schema.Node {
	types := s.types()
	if len(types) == 0 || value.Is(schema.Null) {
		return value
	}
	if hasType(value, types) {
		return withoutZeroFraction(value, types)
	}
	// Where some alternative names no type, the value may be right already.
	if plain, err := plainValue(value); err != nil || s.admits(plain) {
		return value
	}
	if value.Is(schema.String) {
		text := strings.TrimSpace(value.Text)
		if text == "True" || text == "False" {
			text = strings.ToLower(text)
		}
		if meant, err := parseBounded([]byte(text)); err == nil && hasType(meant, types) {
			return withoutZeroFraction(meant, types)
		}
	} else if value.Is(schema.Number) && slices.Contains(types, "string") {
		return schema.NewString(value.Text)
	}
	return value
}

// withoutZeroFraction writes an integer as programs read one.
func withoutZeroFraction(value *schema.Node, types []string) *schema.Node {
	whole, fraction, _ := strings.Cut(value.Text, ".")
	if value.Is(schema.Number) && fraction != "" && strings.Trim(fraction, "0") == "" && !slices.Contains(types, "number") {
		return &schema.Node{Kind: schema.Number, Text: whole}
	}
	return value
}

var typeNames = [...]string{
	schema.Null: "null", schema.Bool: "boolean", schema.Number: "number",
	schema.String: "string", schema.Array: "array", schema.Object: "object",
}

func hasType(value *schema.Node, types []string) bool {
	return slices.Contains(types, typeNames[value.Kind]) || value.Is(schema.Number) && slices.Contains(types, "integer")
}
