package provider

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// inline replaces each $ref and allOf by what it stands for. Only recursive
// references remain, and those point straight into $defs, so the rest of the
// schema can then be changed freely. schema.Check has bounded the work.
func (r *rewriter) inline() {
	if r.inlined {
		return
	}
	r.inlined = true
	needed := false
	r.root.Walk(func(s *schema.Node) {
		needed = needed || s.Get("$ref") != nil || s.Get("allOf") != nil || s.Get("$defs") != nil
	})
	if !needed {
		return
	}
	in := inliner{source: r.root.Clone(), unroll: r.unroll, open: map[string]bool{}, defs: schema.NewObject()}
	in.expand(r.root, "#", true)
	for i := 0; i < len(in.kept) && !in.unroll; i++ {
		in.expand(in.defs.Members[i].Value, in.kept[i], false)
	}
	if len(in.kept) > 0 {
		r.root.Set("$defs", in.defs)
	}
}

type inliner struct {
	// source is an untouched copy of the root.
	source *schema.Node
	unroll bool
	// open holds the pointers of the schemas around the present one.
	open map[string]bool
	// kept holds the pointer in source of each member of defs.
	kept []string
	defs *schema.Node
}

// expand inlines below s. At the top level it inlines a recursive schema too, which flattening needs.
func (in *inliner) expand(s *schema.Node, pointer string, topLevel bool) {
	if !s.Is(schema.Object) {
		return
	}
	if !in.open[pointer] {
		in.open[pointer] = true
		defer delete(in.open, pointer)
	}
	s.Delete("$defs")
	s.Get("discriminator").Delete("mapping") // OpenAPI's, which points into $defs.
	for step, inner := range s.Subschemas() {
		in.expand(inner, step.Below(pointer), topLevel && step.InPlace())
	}
	parts := s.Delete("allOf").Elements()
	ref := s.Get("$ref").Str()
	switch target := in.source.Resolve(ref); {
	case target == nil:
	case in.open[ref], !topLevel && !in.unroll && in.leadsTo(target, ref, map[string]bool{}):
		s.Set("$ref", schema.NewString("#/$defs/"+in.keep(ref, target)))
	default:
		s.Delete("$ref")
		target = target.Clone()
		in.expand(target, ref, topLevel)
		parts = append(parts, target)
	}
	for _, part := range parts {
		merge(s, part)
	}
}

// leadsTo reports whether the references in s arrive at the one that is sought.
func (in *inliner) leadsTo(s *schema.Node, sought string, followed map[string]bool) bool {
	s.Walk(func(inner *schema.Node) {
		if ref := inner.Get("$ref").Str(); ref != "" && !followed[ref] && !followed[sought] {
			followed[ref] = true
			in.leadsTo(in.source.Resolve(ref), sought, followed)
		}
	})
	return followed[sought]
}

// keep returns the name under $defs of a recursive schema.
func (in *inliner) keep(ref string, target *schema.Node) string {
	if i := slices.Index(in.kept, ref); i >= 0 {
		return in.defs.Members[i].Key
	}
	name := cmp.Or(ref[strings.LastIndexAny(ref, "#/")+1:], "arguments")
	name = in.defs.FreeKey(catalog.SafeParameterName(name))
	in.defs.Set(name, target.Clone())
	in.kept = append(in.kept, ref)
	return name
}

// merge moves into s the keywords of another schema that applies to the same
// value. Those that s has with another value go under allOf.
func merge(s, other *schema.Node) {
	addPart := func(members ...schema.Member) {
		all := s.Ensure("allOf", schema.Array)
		all.Items = append(all.Items, schema.NewObject(members...))
	}
	for _, group := range [...][]string{{"if", "then", "else"}, {"contains", "minContains", "maxContains"}} {
		// These mean something only beside their own "if" or "contains".
		if s.Get(group[0]) != nil && other.Get(group[0]) != nil {
			addPart(take(other, isOneOf(group...))...)
		}
	}
	for _, m := range other.Members {
		switch own := s.Get(m.Key); {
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
			addPart(m)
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
