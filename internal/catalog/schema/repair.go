package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Repair fixes the mistakes that generated and hand-written schemas often have,
// where there is no doubt about what was meant, and says what it did. The
// result passes Check. A schema that needs nothing comes back compacted.
func Repair(data []byte) (repaired []byte, notes []string, err error) {
	root := &Node{}
	if len(bytes.TrimSpace(data)) > 0 {
		if root, err = Parse(data); err != nil {
			return nil, nil, err
		}
	}
	if err := checkSize(root, len(data)); err != nil {
		return nil, nil, err
	}
	if err := checkPatternSizes(root); err != nil {
		return nil, nil, err
	}
	r := &repairer{}
	r.root(root)
	root.Walk(r.schema)
	if upgraded := root.Clone(); upgraded.Upgrade() {
		r.note("rewrote keywords of an older draft in draft 2020-12")
		root = upgraded
	}
	repaired = root.Marshal()
	if err := Check(repaired); err != nil {
		return nil, nil, err
	}
	return repaired, r.notes, nil
}

type repairer struct {
	notes []string
}

func (r *repairer) note(format string, args ...any) {
	const most = 20
	if note := fmt.Sprintf(format, args...); len(r.notes) < most && !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

func (r *repairer) root(root *Node) {
	if root.Kind == Null || root.Kind == Array && isEmpty(root) {
		*root = *NewObject()
	}
	if root.Kind != Object {
		return
	}
	if draft := root.Get("$schema"); draft != nil && !knownDraft(draft.Str()) {
		r.note("removed the unknown $schema %.80s", root.Delete("$schema").Marshal())
	}
	// With keys but no keywords, it is likelier a bare list of parameters, or not a schema at all.
	isSchema := len(root.Members) == 0 || slices.ContainsFunc(root.Members, func(m Member) bool {
		return m.Key == "properties" || m.Key == "$ref" || m.Key == "$schema" || formOf(m.Key) == schemaList
	})
	if types := root.Get("type"); types == nil && isSchema || types.Is(Array) && root.HasType("object") {
		root.Set("type", NewString("object"))
		r.note(`set the root's type to "object"`)
	}
}

func (r *repairer) schema(s *Node) {
	r.emptyValues(s)
	r.values(s)
	r.properties(s)
	r.types(s)
	r.enum(s)
	r.defaultValue(s)
}

// emptyValues fixes [] written for {}, and the reverse. PHP and Lua encode the two alike.
func (r *repairer) emptyValues(s *Node) {
	swap := func(keyword string, v *Node, want Kind) {
		if isEmpty(v) && v.Kind != want {
			v.Kind = want
			r.note("wrote an empty value in %q as an %s", keyword, want)
		}
	}
	s.Take(func(member Member) bool {
		switch form := formOf(member.Key); {
		case !isEmpty(member.Value):
		case form == schemaMap, form == nameListMap:
			swap(member.Key, member.Value, Object)
		case form == nameList, member.Key == "examples":
			swap(member.Key, member.Value, Array)
		case form == schemaList, member.Key == "type", member.Key == "enum" && member.Value.Kind == Object:
			r.note("removed %q, which was empty", member.Key)
			return true
		}
		return false
	})
	for _, dependent := range s.Get("dependentRequired").Fields() {
		swap("dependentRequired", dependent.Value, Array)
	}
	for step, inner := range s.Subschemas() {
		if step.Keyword != "dependencies" { // There, a list is valid.
			swap(step.Keyword, inner, Object)
		}
	}
}

func isEmpty(v *Node) bool {
	return v.Kind == Array && len(v.Items) == 0 || v.Kind == Object && len(v.Members) == 0
}

// values repairs keywords whose value is of the wrong kind.
func (r *repairer) values(s *Node) {
	for _, member := range slices.Clone(s.Members) {
		key, v := member.Key, member.Value
		form := formOf(key)
		if v.Kind == Null && form != anyValue && form != unknownKeyword {
			s.Delete(key)
			r.note("removed %q, which was null", key)
			continue
		}
		if valueProblem(key, v) == "" {
			continue
		}
		switch literal := literalOf(v.Str()); {
		case literal != nil && valueProblem(key, literal) == "":
			s.Set(key, literal)
			r.note("removed the quotes around the value of %q", key)
		case key == "examples", key == "required" && v.Kind == String, form == schemaList && v.Kind == Object && !isEmpty(v):
			s.Set(key, NewArray(v))
			r.note("made %q a list", key)
		case key == "required" && v.Kind == Array:
			v.Items = distinct(v.Items)
			r.note(`removed repeats from "required"`)
		case key == "description", key == "title", key == "format", key == "required" && v.Kind == Bool:
			s.Delete(key)
			r.note("removed %q where its value was of the wrong kind", key)
		}
	}
}

// properties repairs {"a": "string"}, and draft 3's {"a": {"required": true}}.
func (r *repairer) properties(s *Node) {
	if items := s.Get("items"); items.Is(String) {
		if _, known := typeNamed(items.Text); known {
			*items = *NewObject(Member{"type", NewString(items.Text)})
			r.note(`made a schema of "items" that was only a type's name`)
		}
	}
	var required []*Node
	for _, p := range s.Get("properties").Fields() {
		if p.Value.Kind == Null {
			*p.Value = *NewObject()
			r.note("let each parameter whose schema was null take any value")
		}
		if _, known := typeNamed(p.Value.Str()); known {
			*p.Value = *NewObject(Member{"type", NewString(p.Value.Text)})
			r.note("made a schema of each parameter that was only a type's name")
		}
		if !p.Value.Get("required").Is(Bool) {
			continue
		}
		if p.Value.Delete("required").IsTrue() {
			required = append(required, NewString(p.Key))
		}
		r.note(`moved "required" from parameters to their object's list`)
	}
	if len(required) > 0 {
		s.Set("required", NewArray(distinct(append(s.Get("required").Elements(), required...))...))
	}
}

func (r *repairer) types(s *Node) {
	written := s.Get("type")
	if written == nil || valueProblem("type", written) == "" {
		return
	}
	var types []*Node
	for _, name := range written.Strings() {
		standard, known := typeNamed(name)
		switch {
		case !known:
			return
		case standard == "":
			s.Delete("type")
			r.note("removed the type %q, which allows any value", name)
			return
		case standard != name:
			r.note("changed the type %q to %q", name, standard)
		}
		types = append(types, NewString(standard))
	}
	if slices.ContainsFunc(written.Items, func(t *Node) bool { return t.Kind == Null }) {
		types = append(types, NewString("null"))
		r.note(`changed the type null to "null"`)
	}
	if types = distinct(types); len(types) == 1 {
		s.Set("type", types[0])
	} else if len(types) > 1 {
		s.Set("type", NewArray(types...))
	}
	if len(types) < len(written.Items) {
		r.note(`removed repeats from "type"`)
	}
}

// typeNamed translates the type names of Python, Java and their like. "" is any type.
func typeNamed(name string) (standard string, known bool) {
	name, _, _ = strings.Cut(strings.ToLower(name), "[") // List[str]
	switch name {
	case "str", "char", "text":
		return "string", true
	case "int", "long", "short", "int32", "int64", "bigint":
		return "integer", true
	case "float", "double", "decimal":
		return "number", true
	case "bool":
		return "boolean", true
	case "list", "tuple", "set", "arraylist":
		return "array", true
	case "dict", "map", "hashmap":
		return "object", true
	case "none", "nonetype":
		return "null", true
	case "any":
		return "", true
	default:
		return name, !isUnknownType(name)
	}
}

// enum repairs an enum that no value of the schema's type could match.
func (r *repairer) enum(s *Node) {
	values, types := s.Get("enum").Elements(), s.Get("type")
	if len(values) == 0 || types == nil || valueProblem("type", types) != "" {
		return
	}
	typed := NewObject(Member{"type", types}) // s may have many keys to search for each value.
	if slices.ContainsFunc(values, typed.AllowsTypeOf) {
		return
	}
	if s.HasType("array") && !s.Get("items").Is(Array) && s.Get("items").Get("enum") == nil {
		s.Ensure("items", Object).Set("enum", s.Delete("enum"))
		r.note("moved an array's enum to its items")
		return
	}
	converted := make([]*Node, len(values))
	for i, v := range values {
		if converted[i] = typed.convert(v); converted[i] == nil {
			return
		}
	}
	s.Set("enum", NewArray(converted...))
	r.note("converted an enum's values to their parameter's type")
}

// defaultValue converts a default such as "false" to its parameter's type.
func (r *repairer) defaultValue(s *Node) {
	if v := s.Get("default"); v != nil && !s.AllowsTypeOf(v) && s.convert(v) != nil {
		s.Set("default", s.convert(v))
		r.note("converted a default to its parameter's type")
	}
}

// convert returns a value with its quotes added or removed, if that gives it the schema's type.
func (n *Node) convert(v *Node) *Node {
	converted := literalOf(v.Str())
	if v.Kind == Number {
		converted = NewString(v.Text)
	}
	if converted == nil || !n.AllowsTypeOf(converted) {
		return nil
	}
	return converted
}

// literalOf returns the number or boolean that a text spells, or nil.
func literalOf(s string) *Node {
	if lower := strings.ToLower(s); lower == "true" || lower == "false" {
		return &Node{Kind: Bool, Text: lower}
	}
	if _, err := strconv.ParseFloat(s, 64); err == nil && json.Valid([]byte(s)) {
		return &Node{Kind: Number, Text: s}
	}
	return nil
}

// distinct returns the values without repeats.
func distinct(values []*Node) []*Node {
	seen := map[string]bool{}
	return slices.DeleteFunc(values, func(v *Node) bool {
		key := string(v.Marshal())
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}
