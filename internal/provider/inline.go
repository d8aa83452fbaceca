package provider

import (
	"cmp"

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
	if !contains(r.root, isOneOf("$ref", "allOf", "$defs")) {
		return
	}
	defs := schema.NewObject()
	in := inliner{targets: r.root.Clone().Targets(), unroll: r.unroll, open: map[string]bool{}, defs: defs.Index(), names: map[string]string{}}
	in.expand(r.root, "#", true)
	for i := 0; i < len(in.kept) && !in.unroll; i++ {
		in.expand(defs.Members[i].Value, in.kept[i], false)
	}
	if len(in.kept) > 0 {
		r.root.Set("$defs", defs)
	}
}

type inliner struct {
	// targets lie in an untouched copy of the root.
	targets map[string]*schema.Node
	unroll  bool
	// open holds the pointers of the schemas around the present one.
	open map[string]bool
	// kept holds the references that became members of defs. names maps each to its key there.
	kept  []string
	names map[string]string
	defs  schema.Index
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
	s.Get("discriminator").Delete("mapping") // OpenAPI's mapping points into $defs.
	for step, inner := range s.Subschemas() {
		in.expand(inner, step.Below(pointer), topLevel && step.InPlace())
	}
	parts := s.Delete("allOf").Elements()
	ref := s.Get("$ref").Str()
	switch target := in.targets[ref]; {
	case target == nil:
	case in.open[ref], !topLevel && !in.unroll && in.leadsTo(target, ref, map[string]bool{}):
		s.Set("$ref", schema.NewString("#/$defs/"+in.keep(ref)))
	default:
		s.Delete("$ref")
		target = target.Clone()
		in.expand(target, ref, topLevel)
		parts = append(parts, target)
	}
	merge(s, parts...)
}

// leadsTo reports whether the references in s arrive at the one that is sought.
func (in *inliner) leadsTo(s *schema.Node, sought string, followed map[string]bool) bool {
	s.Walk(func(inner *schema.Node) {
		if ref := inner.Get("$ref").Str(); ref != "" && !followed[ref] && !followed[sought] {
			followed[ref] = true
			in.leadsTo(in.targets[ref], sought, followed)
		}
	})
	return followed[sought]
}

// keep returns the name under $defs of a recursive schema.
func (in *inliner) keep(ref string) string {
	if in.names[ref] == "" {
		name := catalog.SafeParameterName(cmp.Or(schema.RefName(ref), "arguments"))
		in.names[ref], in.kept = in.defs.Add(name, in.targets[ref].Clone()), append(in.kept, ref)
	}
	return in.names[ref]
}

// describeRecursion replaces a recursive $ref by its target's type and a description.
func describeRecursion(s *schema.Node, defs *schema.Index) {
	name := schema.RefName(s.Delete("$ref").Str())
	if name == "" {
		return
	}
	if types := defs.Get(name).Get("type"); types != nil && s.Get("type") == nil {
		s.Set("type", types.Clone())
	}
	describe(s, "recursive: same schema as the enclosing "+name)
}
