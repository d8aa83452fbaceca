package catalog

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// shape is what a compiled schema says of one value, through its references
// and combinators. It is approximate, and only the validator decides whether a value is valid.
type shape struct {
	// certain schemas apply to every valid value. possible adds the
	// alternatives and conditional ones, which apply to some.
	certain, possible schemaSet
	// declarations are the schemas that the others were reached from.
	declarations schemaSet
	// open and closed say that some schema allows, or forbids, properties that it does not declare.
	open, closed bool
	// patterns are the keys of every patternProperties.
	patterns []jsonschema.Regexp
}

// schemaSet is a set that keeps its order.
type schemaSet struct {
	list []*jsonschema.Schema
	has  map[*jsonschema.Schema]bool
}

// add reports whether the schema is new and not nil.
func (s *schemaSet) add(member *jsonschema.Schema) bool {
	if member == nil || s.has[member] {
		return false
	}
	if s.has == nil {
		s.has = map[*jsonschema.Schema]bool{}
	}
	s.list, s.has[member] = append(s.list, member), true
	return true
}

func shapeOf(root *jsonschema.Schema) *shape {
	s := &shape{}
	s.declare(root, true)
	return s
}

func (s *shape) declare(schema *jsonschema.Schema, certain bool) {
	if s.declarations.add(schema) {
		s.add(schema, certain)
	}
}

func (s *shape) add(schema *jsonschema.Schema, certain bool) {
	if !s.possible.add(schema) {
		return
	}
	if certain {
		s.certain.add(schema)
	}
	s.noteUndeclared(schema)
	s.add(schema.Ref, certain)
	for _, part := range schema.AllOf {
		s.add(part, certain)
	}
	for _, branch := range slices.Concat(schema.AnyOf, schema.OneOf) {
		s.add(branch, false)
	}
	s.add(schema.Then, false)
	s.add(schema.Else, false)
	for _, dependent := range schema.DependentSchemas {
		s.add(dependent, false)
	}
}

// each visits the certain schemas, and then all the possible ones.
func (s *shape) each(visit func(schema *jsonschema.Schema, certain bool)) {
	for _, schema := range s.certain.list {
		visit(schema, true)
	}
	for _, schema := range s.possible.list {
		visit(schema, false)
	}
}

// properties returns the shape of each property that an object declares or requires.
func (s *shape) properties() map[string]*shape {
	properties := map[string]*shape{}
	named := func(name string) *shape {
		if properties[name] == nil {
			properties[name] = &shape{}
		}
		return properties[name]
	}
	s.each(func(schema *jsonschema.Schema, certain bool) {
		for _, name := range schema.Required {
			named(name)
		}
		for name, dependents := range schema.DependentRequired {
			for _, name := range append([]string{name}, dependents...) {
				named(name)
			}
		}
		for name, property := range schema.Properties {
			named(name).declare(property, certain)
		}
	})
	return properties
}

func (s *shape) noteUndeclared(schema *jsonschema.Schema) {
	s.patterns = slices.AppendSeq(s.patterns, maps.Keys(schema.PatternProperties))
	if allowed, set := schema.AdditionalProperties.(bool); set {
		s.open, s.closed = s.open || allowed, s.closed || !allowed
	}
	additional, _ := schema.AdditionalProperties.(*jsonschema.Schema)
	for _, rest := range [...]*jsonschema.Schema{additional, schema.UnevaluatedProperties} {
		if rest != nil {
			allowed := rest.Bool == nil || *rest.Bool
			s.open, s.closed = s.open || allowed, s.closed || !allowed
		}
	}
}

// allowsUndeclared reports whether an object explicitly takes a property of this name that it does not declare.
func (s *shape) allowsUndeclared(name string, spent *budget) (matched bool, err error) {
	matched = s.open
	for i := 0; i < len(s.patterns) && !matched && err == nil; i++ {
		if err = cmp.Or(spent.spend(1), spent.chargePattern(s.patterns[i], name)); err == nil {
			matched, err = s.patterns[i].(*schema.Pattern).Match(name)
		}
	}
	return matched, err
}

func (s *shape) requires(name string) bool {
	return slices.ContainsFunc(s.certain.list, func(schema *jsonschema.Schema) bool { return slices.Contains(schema.Required, name) })
}

// admits reports whether the value may be valid here: no schema that certainly
// applies refuses it, and some declaration takes it.
func (s *shape) admits(value *schema.Node, spent *budget) bool {
	admitted := len(s.declarations.list) == 0
	for _, declaration := range s.declarations.list {
		valid := spent.validate(declaration, value) == nil
		if !valid && s.certain.has[declaration] {
			return false
		}
		admitted = admitted || valid
	}
	return admitted
}

// defaultValue returns the outermost default, which is the one that a model is
// shown. It returns nil for a null, and for a default that its own schema refuses, which is common.
func (s *shape) defaultValue(spent *budget) *schema.Node {
	i := slices.IndexFunc(s.certain.list, func(schema *jsonschema.Schema) bool { return schema.Default != nil && *schema.Default != nil })
	if i < 0 {
		return nil
	}
	data, _ := json.Marshal(*s.certain.list[i].Default) // It came from JSON.
	if value, err := schema.Parse(data); err == nil && s.admits(value, spent) {
		return value
	}
	return nil
}

// types returns the JSON types that are named for the value, or none if any will do.
func (s *shape) types() []string {
	var types []string
	for _, schema := range s.possible.list {
		if schema.Types != nil {
			types = append(types, schema.Types.ToStrings()...)
		}
	}
	return types
}

// enumerated reports whether the value is one of a list that the tool's author wrote.
func (s *shape) enumerated() bool {
	return slices.ContainsFunc(s.certain.list, func(schema *jsonschema.Schema) bool { return schema.Enum != nil || schema.Const != nil })
}
