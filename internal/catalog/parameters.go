package catalog

import (
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// shape is what a compiled schema says of one value, through its references
// and combinators. It errs towards allowing: the validator has the last word.
type shape struct {
	// certain schemas apply to every valid value. possible adds the
	// alternatives and conditional ones, which apply to some.
	certain, possible []*jsonschema.Schema
	// declarations are the schemas that the others were reached from.
	declarations []*jsonschema.Schema
}

func shapeOf(root *jsonschema.Schema) shape {
	var s shape
	s.declare(root, true)
	return s
}

func (s *shape) declare(schema *jsonschema.Schema, certain bool) {
	if schema != nil && !slices.Contains(s.declarations, schema) {
		s.declarations = append(s.declarations, schema)
		s.add(schema, certain)
	}
}

func (s *shape) add(schema *jsonschema.Schema, certain bool) {
	if schema == nil || slices.Contains(s.possible, schema) {
		return
	}
	s.possible = append(s.possible, schema)
	if certain {
		s.certain = append(s.certain, schema)
	}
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

// child is the shape of the member or element whose schema pick finds.
func (s shape) child(pick func(*jsonschema.Schema) *jsonschema.Schema) shape {
	var child shape
	for _, schema := range s.certain {
		child.declare(pick(schema), true)
	}
	for _, schema := range s.possible {
		child.declare(pick(schema), false)
	}
	return child
}

func (s shape) property(name string) shape {
	return s.child(func(schema *jsonschema.Schema) *jsonschema.Schema { return schema.Properties[name] })
}

// items is the shape of a list's elements. A tuple's is left open.
func (s shape) items() shape {
	return s.child(func(schema *jsonschema.Schema) *jsonschema.Schema {
		if len(schema.PrefixItems) > 0 {
			return nil
		}
		return schema.Items2020
	})
}

// names returns the properties that an object declares or requires, sorted.
func (s shape) names() []string {
	var names []string
	for _, schema := range s.possible {
		names = append(names, schema.Required...)
		for name := range schema.Properties {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// invites reports whether an object says in so many words that it takes a
// property that it does not declare.
func (s shape) invites(name string) bool {
	for _, schema := range s.possible {
		for pattern := range schema.PatternProperties {
			if pattern.MatchString(name) {
				return true
			}
		}
		switch additional := schema.AdditionalProperties.(type) {
		case bool:
			if additional {
				return true
			}
		case *jsonschema.Schema:
			if additional.Bool == nil || *additional.Bool {
				return true
			}
		}
	}
	return false
}

func (s shape) requires(name string) bool {
	return slices.ContainsFunc(s.certain, func(schema *jsonschema.Schema) bool { return slices.Contains(schema.Required, name) })
}

// admits reports whether the value may be valid here: no schema that certainly
// applies refuses it, and some declaration takes it.
func (s shape) admits(value any) bool {
	admitted := len(s.declarations) == 0
	for _, schema := range s.declarations {
		valid := schema.Validate(value) == nil
		if !valid && slices.Contains(s.certain, schema) {
			return false
		}
		admitted = admitted || valid
	}
	return admitted
}

// defaultValue passes over a null, and a default that breaks its own schema, as published ones do.
func (s shape) defaultValue() (any, bool) {
	for _, schema := range s.certain {
		if schema.Default != nil && *schema.Default != nil && s.admits(*schema.Default) {
			return *schema.Default, true
		}
	}
	return nil, false
}

// types returns the JSON types that are named for the value, or none if any will do.
func (s shape) types() []string {
	var types []string
	for _, schema := range s.possible {
		if schema.Types != nil {
			types = append(types, schema.Types.ToStrings()...)
		}
	}
	return types
}

// enumerated reports whether the value is one of a list that the tool's author wrote.
func (s shape) enumerated() bool {
	return slices.ContainsFunc(s.certain, func(schema *jsonschema.Schema) bool { return schema.Enum != nil || schema.Const != nil })
}
