package provider

import (
	"fmt"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// maxInlined is far above what schema.Check lets through. It keeps a schema
// that was never checked from filling the memory.
const maxInlined = 50_000

// inliner replaces each $ref, and each allOf, by what it stands for.
type inliner struct {
	// source is an untouched copy of the root.
	source *schema.Node
	// open holds the pointers of the schemas around the present one.
	open    map[string]bool
	schemas int
	// recursion is given a schema whose $ref points to one around it.
	recursion func(s, target *schema.Node)
}

func (r *rewriter) inline(recursion func(s, target *schema.Node)) error {
	in := inliner{source: r.root.Clone(), open: map[string]bool{}, recursion: recursion}
	r.root.Delete("$defs")
	in.expand(r.root, "#")
	if in.schemas > maxInlined {
		return fmt.Errorf("it holds more than %d schemas once each $ref is inlined", maxInlined)
	}
	return nil
}

func (in *inliner) expand(s *schema.Node, pointer string) {
	if in.schemas++; in.schemas > maxInlined || !s.Is(schema.Object) {
		return
	}
	if !in.open[pointer] {
		in.open[pointer] = true
		defer delete(in.open, pointer)
	}
	s.Delete("$defs")
	for step, inner := range s.Subschemas() {
		in.expand(inner, step.Below(pointer))
	}
	parts := s.Delete("allOf").Elements()
	ref := s.Get("$ref").Str()
	if target := in.source.Resolve(ref); target != nil && in.open[ref] {
		in.recursion(s, target)
	} else if target != nil {
		s.Delete("$ref")
		target = target.Clone()
		in.expand(target, ref)
		parts = append(parts, target)
	}
	for _, part := range parts {
		merge(s, part)
	}
}

// describeRecursion ends a recursive schema with words, for a provider that has no $ref.
func describeRecursion(s, target *schema.Node) {
	ref := s.Delete("$ref").Str()
	if types := target.Get("type"); types != nil && s.Get("type") == nil {
		s.Set("type", types.Clone())
	}
	name := ref[strings.LastIndex(ref, "/")+1:]
	if ref == "#" {
		name = "arguments"
	}
	describe(s, "recursive: same schema as the enclosing "+name)
}
