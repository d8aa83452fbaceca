package provider

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

func constrainsWhole(m schema.Member) bool {
	return m.Key == "$ref" || m.Key == "enum" || m.Key == "const" || schema.Step{Keyword: m.Key}.InPlace()
}

// flatten leaves one plain object at the top of an inlined schema, where
// providers refuse or ignore combinators. It gains every branch's parameters,
// and the rules that chose between them are returned as sentences.
func flatten(s *schema.Node) (notes []string) {
	for _, keyword := range [...]string{"anyOf", "oneOf"} {
		if branches := s.Delete(keyword).Elements(); len(branches) > 0 {
			notes = append(notes, flattenChoice(s, keyword, branches))
		}
	}
	parts := s.Delete("allOf").Elements()
	for _, part := range parts {
		notes = append(notes, flatten(part)...)
	}
	merge(s, parts...)
	var conditional []*schema.Node
	for step, inner := range s.Subschemas() {
		if step.Keyword == "then" || step.Keyword == "else" || step.Keyword == "dependentSchemas" {
			branch := inner.Clone()
			flatten(branch) // The sentence below quotes the original, so this flattens a copy.
			conditional = append(conditional, branch)
		}
	}
	addBranchParameters(s, conditional)
	return append(notes, asSentence(takeRules(s, constrainsWhole))...)
}

func flattenChoice(s *schema.Node, keyword string, branches []*schema.Node) (note string) {
	nested := make([][]string, len(branches))
	for i, branch := range branches {
		nested[i] = flatten(branch)
	}
	addBranchParameters(s, branches)
	always := branches[0].Get("required").Strings()
	options, shown := make([]string, len(branches)), s.Get("properties").Index()
	for i, branch := range branches {
		required := branch.Get("required").StringSet()
		always = slices.DeleteFunc(always, func(name string) bool { return !required[name] })
		options[i] = describeBranch(branch, &shown)
		if len(nested[i]) > 0 {
			options[i] += " [" + strings.Join(nested[i], " ") + "]"
		}
	}
	require(s, always)
	if keyword == "oneOf" {
		return "Give exactly one of: " + strings.Join(options, "; ") + "."
	}
	return "Give at least one of: " + strings.Join(options, "; ") + "."
}

// addBranchParameters adds the parameters that only branches declare. If branches declare
// one differently, it gets an anyOf of their schemas.
func addBranchParameters(s *schema.Node, branches []*schema.Node) {
	var names []string
	forms := map[string][]*schema.Node{}
	seen := map[[2]string]bool{}
	for _, branch := range branches {
		for _, p := range branch.Get("properties").Fields() {
			if forms[p.Key] == nil {
				names = append(names, p.Key)
			}
			if key := [2]string{p.Key, string(p.Value.Marshal())}; !seen[key] {
				seen[key] = true
				forms[p.Key] = append(forms[p.Key], p.Value.Clone())
			}
		}
	}
	if len(names) == 0 {
		return
	}
	properties := s.Ensure("properties", schema.Object).Index()
	for _, name := range names {
		if properties.Get(name) != nil {
			continue
		}
		form := forms[name][0]
		if len(forms[name]) > 1 {
			form = schema.NewObject(schema.Member{Key: "anyOf", Value: schema.NewArray(forms[name]...)})
		}
		properties.Set(name, form)
	}
}

// describeBranch says what one branch asks for, such as `kind = "file", path, mode (optional)`.
func describeBranch(branch *schema.Node, shown *schema.Index) string {
	var parts []string
	required := branch.Get("required").StringSet()
	for _, p := range branch.Get("properties").Fields() {
		part := p.Key
		if value := onlyValue(p.Value); value != nil {
			part += " = " + string(value.Marshal())
		} else if !p.Value.Equal(shown.Get(p.Key)) {
			part += " as " + string(withoutProse(p.Value).Marshal())
		}
		if !required[p.Key] {
			part += " (optional)"
		}
		delete(required, p.Key)
		parts = append(parts, part)
	}
	parts = append(parts, slices.DeleteFunc(branch.Get("required").Strings(), func(name string) bool { return !required[name] })...)
	parts = append(parts, takeRules(branch, isNoneOf("type", "properties", "required", "description"))...)
	if len(parts) == 0 {
		return "no parameter in particular"
	}
	return strings.Join(parts, ", ")
}

func onlyValue(s *schema.Node) *schema.Node {
	if values := s.Get("enum").Elements(); len(values) == 1 {
		return values[0]
	}
	return s.Get("const")
}

func withoutProse(s *schema.Node) *schema.Node {
	s = s.Clone()
	s.Walk(func(s *schema.Node) { s.Take(isOneOf("description", "title")) })
	return s
}
