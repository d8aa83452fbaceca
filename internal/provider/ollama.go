package provider

import (
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// forOllama leaves only the keywords that Ollama's request types have. It
// drops any other with no error, so those move to descriptions.
func (r *rewriter) forOllama() {
	r.inline()
	if defs := r.root.Delete("$defs"); defs != nil {
		index := defs.Index()
		r.root.Walk(func(s *schema.Node) { describeRecursion(s, &index) })
	}
	makeExplicit(r.root)
	r.keepOnlyParameters()
	for _, p := range r.root.Get("properties").Members {
		ollamaProperty(p.Value)
	}
}

func ollamaDrops(m schema.Member) bool {
	switch m.Key {
	case "type", "description", "anyOf", "properties", "required", "items":
		return false
	case "enum":
		return len(m.Value.Items) == 0
	default:
		return true
	}
}

func ollamaProperty(s *schema.Node) {
	makeExplicit(s)
	useCommonKeywords(s)
	describe(s, takeRules(s, ollamaDrops)...)
	if s.HasType("array") {
		s.Ensure("items", schema.Object) // A tuple's items were just moved to the description.
	}
	for step, inner := range s.Subschemas() {
		if step.Keyword == "items" {
			adaptToGrammar(inner) // Ollama passes items on unchanged, and for some models llama.cpp compiles it.
		} else {
			ollamaProperty(inner)
		}
	}
}
