package schema

import (
	"iter"
	"slices"
	"strconv"
)

// form is the kind of value that a keyword takes.
type form uint8

const (
	unknownKeyword form = iota
	anyValue
	aSchema
	schemaList
	schemaMap
	text
	flag
	number
	positiveNumber
	count
	valueList
	nameList
	nameListMap
	typeNames
	regularExpression
)

// formOf knows the keywords of draft 2020-12, and the older ones that hold schemas.
func formOf(keyword string) form {
	switch keyword {
	case "type":
		return typeNames
	case "description", "title", "format", "$ref", "$schema", "$comment", "contentEncoding", "contentMediaType":
		return text
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions", "dependencies":
		return schemaMap
	case "items", "additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems",
		"propertyNames", "contains", "not", "if", "then", "else", "contentSchema":
		return aSchema
	case "anyOf", "oneOf", "allOf", "prefixItems":
		return schemaList
	case "required":
		return nameList
	case "dependentRequired":
		return nameListMap
	case "enum", "examples":
		return valueList
	case "const", "default":
		return anyValue
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return number
	case "multipleOf":
		return positiveNumber
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains", "maxContains":
		return count
	case "uniqueItems", "deprecated", "readOnly", "writeOnly":
		return flag
	case "pattern":
		return regularExpression
	default:
		return unknownKeyword
	}
}

// IsKeyword reports whether JSON Schema gives the key a meaning.
func IsKeyword(key string) bool { return formOf(key) != unknownKeyword }

// Step leads from a schema to one directly inside it.
type Step struct {
	Keyword string
	// Name is the key or index under a keyword that holds several schemas.
	Name  string
	named bool
}

// InPlace reports whether the inner schema describes the same value as the
// outer one, and not a part of it.
func (s Step) InPlace() bool {
	return slices.Contains([]string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"}, s.Keyword)
}

// Subschemas yields the schemas directly inside n. It goes by keywords, so it
// never mistakes a parameter's name, or data under "default" or "enum", for one.
func (n *Node) Subschemas() iter.Seq2[Step, *Node] {
	return func(yield func(Step, *Node) bool) {
		for _, m := range n.Fields() {
			switch form := formOf(m.Key); {
			case form == schemaMap:
				for _, inner := range m.Value.Members {
					if !yield(Step{m.Key, inner.Key, true}, inner.Value) {
						return
					}
				}
			case form == schemaList, m.Key == "items" && m.Value.Kind == Array:
				for i, inner := range m.Value.Items {
					if !yield(Step{m.Key, strconv.Itoa(i), true}, inner) {
						return
					}
				}
			case form == aSchema:
				if !yield(Step{Keyword: m.Key}, m.Value) {
					return
				}
			}
		}
	}
}

// Walk visits n and every schema inside it that is an object, outer ones
// first, without following $ref. visit may change the schema that it is given.
func (n *Node) Walk(visit func(s *Node)) {
	if !n.Is(Object) {
		return
	}
	visit(n)
	for _, inner := range n.Subschemas() {
		inner.Walk(visit)
	}
}
