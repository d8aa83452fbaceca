package provider

import (
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// forOllama leaves only the keywords that Ollama's request types have. It
// drops any other with no error, so those are said in descriptions instead.
func (r *rewriter) forOllama() error {
	if err := r.inline(describeRecursion); err != nil {
		return err
	}
	spellOut(r.root)
	if text := r.root.Delete("description").Str(); text != "" {
		r.notes = slices.Insert(r.notes, 0, text)
	}
	r.noteRules(takeRules(r.root, func(m schema.Member) bool {
		return m.Key != "type" && m.Key != "properties" && m.Key != "required"
	}))
	for _, p := range r.root.Get("properties").Members {
		ollamaProperty(p.Value)
	}
	return nil
}

func ollamaProperty(s *schema.Node) {
	spellOut(s)
	useCommonKeywords(s)
	describe(s, takeRules(s, func(m schema.Member) bool {
		return !slices.Contains([]string{"type", "description", "enum", "anyOf", "properties", "required", "items"}, m.Key)
	})...)
	for step, inner := range s.Subschemas() {
		if step.Keyword != "items" { // Ollama passes on whatever items holds.
			ollamaProperty(inner)
		}
	}
}
