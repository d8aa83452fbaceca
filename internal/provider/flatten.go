package provider

import (
	"bytes"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// flattenRoot leaves one plain object at the root, where providers refuse or
// ignore combinators. It gains every branch's parameters, and the rule that
// chose between them becomes a note.
func (r *rewriter) flattenRoot() {
	combines := func(m schema.Member) bool {
		return m.Key == "$ref" || m.Key == "enum" || m.Key == "const" || schema.Step{Keyword: m.Key}.InPlace()
	}
	if !slices.ContainsFunc(r.root.Members, combines) {
		return
	}
	r.detachRoot()
	flat := flattener{root: r.root}
	merged := flat.object(r.root)
	// Rearrange puts back under $defs whatever is still referred to.
	r.root.Rearrange(func() { r.root.Members = merged.Members })
	r.notes = append(r.notes, flat.notes...)
	r.noteRules(flat.rules)
}

// detachRoot points each reference to the root at a copy, so that what is
// done to the top level is not done to nested values too.
func (r *rewriter) detachRoot() {
	name := r.root.Get("$defs").FreeKey("arguments")
	recursive := false
	r.root.Walk(func(s *schema.Node) {
		if ref := s.Get("$ref"); ref.Str() == "#" {
			ref.Text, recursive = "#/$defs/"+name, true
		}
	})
	if recursive {
		detached := r.root.Clone()
		detached.Delete("$defs")
		r.root.Ensure("$defs", schema.Object).Set(name, detached)
	}
}

// flattener merges the schemas that apply to one object.
type flattener struct {
	root         *schema.Node
	notes, rules []string
}

// object returns a copy of s with no combinator at its top.
func (f *flattener) object(s *schema.Node) *schema.Node {
	flat := s.Clone()
	flat.Kind = schema.Object
	flat.Delete("$defs")
	parts := flat.Delete("allOf").Elements()
	if target := f.root.Resolve(flat.Delete("$ref").Str()); target != nil {
		parts = append(parts, target)
	}
	for _, part := range parts {
		merge(flat, f.object(part))
	}
	for _, keyword := range [...]string{"anyOf", "oneOf"} {
		if branches := flat.Delete(keyword).Elements(); len(branches) > 0 {
			f.choice(flat, keyword, branches)
		}
	}
	conditional := []*schema.Node{flat.Get("then"), flat.Get("else")}
	for _, m := range flat.Get("dependentSchemas").Fields() {
		conditional = append(conditional, m.Value)
	}
	offer(flat, f.objects(slices.DeleteFunc(conditional, func(s *schema.Node) bool { return s == nil })))
	f.rules = append(f.rules, takeRules(flat, func(m schema.Member) bool {
		return m.Key == "enum" || m.Key == "const" || schema.Step{Keyword: m.Key}.InPlace()
	})...)
	return flat
}

// objects flattens branches. Their own rules hold only if they are chosen, so
// each keeps them as its $comment.
func (f *flattener) objects(branches []*schema.Node) []*schema.Node {
	flat := make([]*schema.Node, len(branches))
	for i, branch := range branches {
		inner := flattener{root: f.root}
		flat[i] = inner.object(branch)
		flat[i].Set("$comment", schema.NewString(strings.Join(slices.Concat(inner.notes, inner.rules), " ")))
	}
	return flat
}

func (f *flattener) choice(flat *schema.Node, keyword string, branches []*schema.Node) {
	branches = f.objects(branches)
	shared := flat.Clone().Get("properties")
	offer(flat, branches)
	always := branches[0].Get("required").Strings()
	options := make([]string, len(branches))
	for i, branch := range branches {
		required := setOf(branch.Get("required").Strings())
		always = slices.DeleteFunc(always, func(name string) bool { return !required[name] })
		options[i] = option(branch, shared, flat.Get("properties"))
	}
	require(flat, always)
	howMany := "at least one"
	if keyword == "oneOf" {
		howMany = "exactly one"
	}
	f.notes = append(f.notes, "Give "+howMany+" of: "+strings.Join(options, "; ")+".")
}

// offer adds the parameters that only branches declare. Where they disagree
// on one, it may be any of theirs.
func offer(flat *schema.Node, branches []*schema.Node) {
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
	for _, name := range names {
		if flat.Get("properties").Get(name) != nil {
			continue
		}
		form := forms[name][0]
		if len(forms[name]) > 1 {
			form = schema.NewObject(schema.Member{Key: "anyOf", Value: schema.NewArray(forms[name]...)})
		}
		flat.Ensure("properties", schema.Object).Set(name, form)
	}
}

// option says what one branch asks for, such as `kind = "file", path, mode (optional)`.
func option(branch, shared, shown *schema.Node) string {
	var parts []string
	required := setOf(branch.Get("required").Strings())
	for _, p := range branch.Get("properties").Fields() {
		part := p.Key
		if value := onlyValue(p.Value); value != nil {
			part += " = " + string(value.Marshal())
		} else if !bytes.Equal(p.Value.Marshal(), shown.Get(p.Key).Marshal()) {
			part += " as " + string(withoutProse(p.Value).Marshal())
		} else if shared.Get(p.Key) != nil && !required[p.Key] {
			continue
		}
		if !required[p.Key] {
			part += " (optional)"
		}
		delete(required, p.Key)
		parts = append(parts, part)
	}
	parts = append(parts, slices.DeleteFunc(branch.Get("required").Strings(), func(name string) bool { return !required[name] })...)
	nested := branch.Get("$comment").Str()
	parts = append(parts, takeRules(branch, func(m schema.Member) bool {
		return !slices.Contains([]string{"type", "properties", "required", "description"}, m.Key)
	})...)
	if nested != "" {
		parts = append(parts, "["+nested+"]")
	}
	if len(parts) == 0 {
		return "nothing"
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
	s.Walk(func(s *schema.Node) {
		s.Delete("description")
		s.Delete("title")
	})
	return s
}

// merge adds to s the keywords of another schema that applies to the same
// value. Those that s has with another value go under allOf.
func merge(s, other *schema.Node) {
	for _, m := range other.Fields() {
		own := s.Get(m.Key)
		switch {
		case own == nil:
			s.Set(m.Key, m.Value)
		case m.Key == "required":
			require(s, m.Value.Strings())
		case m.Key == "allOf":
			own.Items = append(own.Items, m.Value.Items...)
		case m.Key == "properties":
			mergeProperties(own, m.Value)
		case m.Key == "description" || m.Key == "default" || m.Key == "examples" || !isWorthSaying(m):
			// The outer schema's word stands.
		case !bytes.Equal(own.Marshal(), m.Value.Marshal()):
			all := s.Ensure("allOf", schema.Array)
			all.Items = append(all.Items, schema.NewObject(m))
		}
	}
}

func mergeProperties(properties, more *schema.Node) {
	for _, p := range more.Members {
		switch own := properties.Get(p.Key); {
		case own == nil || own.IsTrue() || p.Value.IsFalse():
			properties.Set(p.Key, p.Value)
		case own.Is(schema.Object):
			merge(own, p.Value)
		}
	}
}

func require(s *schema.Node, names []string) {
	present := setOf(s.Get("required").Strings())
	for _, name := range names {
		if !present[name] {
			required := s.Ensure("required", schema.Array)
			required.Items = append(required.Items, schema.NewString(name))
		}
	}
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
