package provider

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// rewriter adapts one input schema to one provider. A rewrite may accept more
// than the original, if prose then states the rule, but never less.
type rewriter struct {
	root *schema.Node
	// notes are sentences for the tool's description.
	notes   []string
	renamed map[string]string
}

func (r *rewriter) rewrite(f Format) (err error) {
	if !r.root.HasType("object") {
		return errors.New("its input schema is not an object's")
	}
	r.root.Upgrade()
	r.flattenRoot()
	r.root.Ensure("properties", schema.Object)
	switch f {
	case OpenAI:
		// llama.cpp and other servers speak this format too.
		r.root.Walk(spellOut)
		r.root.Walk(fitGrammar)
	case OpenAIResponses:
		r.root.Walk(spellOut)
	case Anthropic, Bedrock:
		return r.renameParameters(func(name string) bool { return isName(name, 64, "_.-") })
	case Gemini:
		return r.forGemini()
	case Ollama:
		return r.forOllama()
	default:
		return errors.New("there is no such format")
	}
	return nil
}

// renameParameters gives a safe name to each top-level parameter that the provider would refuse.
func (r *rewriter) renameParameters(accepted func(name string) bool) error {
	properties := r.root.Get("properties")
	shown := map[string]string{}
	owners := map[string]string{}
	for _, p := range properties.Members {
		name := p.Key
		if !accepted(name) {
			name = catalog.SafeParameterName(name)
			shown[p.Key] = name
		}
		if other, taken := owners[name]; taken {
			return fmt.Errorf("the parameters %q and %q would both be shown as %q: rename one", other, p.Key, name)
		}
		owners[name] = p.Key
	}
	if len(shown) == 0 {
		return nil
	}
	r.detachRoot()
	r.renamed = make(map[string]string, len(shown))
	r.root.Rearrange(func() {
		for i, p := range properties.Members {
			if name, ok := shown[p.Key]; ok {
				properties.Members[i].Key, r.renamed[name] = name, p.Key
			}
		}
	})
	for _, required := range r.root.Get("required").Elements() {
		if name, ok := shown[required.Text]; ok {
			required.Text = name
		}
	}
	// These match names, so they would no longer mean the same.
	r.noteRules(r.takeRules("propertyNames", "dependentRequired"))
	return nil
}

// spellOut writes in full what a schema may leave implicit, for providers
// that need each array's items, and an object for each schema.
func spellOut(s *schema.Node) {
	if properties := s.Get("properties"); properties != nil {
		// A parameter that may never be given is best not shown.
		properties.Members = slices.DeleteFunc(properties.Members, func(p schema.Member) bool { return p.Value.IsFalse() })
	}
	if s.Get("items").IsFalse() {
		if most := len(s.Get("prefixItems").Elements()); s.Get("maxItems") == nil || s.Get("maxItems").Float() > float64(most) {
			s.Set("maxItems", &schema.Node{Kind: schema.Number, Text: fmt.Sprint(most)})
		}
		s.Delete("items")
	}
	if s.HasType("array") {
		s.Ensure("items", schema.Object)
	}
	for step, inner := range s.Subschemas() {
		switch {
		case step.Keyword == "additionalProperties" || step.Keyword == "unevaluatedProperties":
		case inner.IsTrue():
			*inner = *schema.NewObject()
		case inner.IsFalse():
			*inner = *schema.NewObject(schema.Member{Key: "not", Value: schema.NewObject()})
		}
	}
}

// takeRules removes the members that drop selects, and returns in words
// those that tell the model something.
func takeRules(s *schema.Node, drop func(m schema.Member) bool) (rules []string) {
	s.Members = slices.DeleteFunc(s.Members, func(m schema.Member) bool {
		if !drop(m) {
			return false
		}
		if isWorthSaying(m) {
			rules = append(rules, m.Key+": "+spell(m))
		}
		return true
	})
	return rules
}

func isWorthSaying(m schema.Member) bool {
	switch m.Key {
	case "title", "$comment", "$defs", "readOnly", "writeOnly":
		return false
	case "default":
		return m.Value.Kind != schema.Null
	case "additionalProperties", "unevaluatedProperties":
		// Models keep to the listed properties without being told.
		return len(m.Value.Members) > 0
	case "uniqueItems", "deprecated":
		return m.Value.IsTrue()
	default:
		return schema.IsKeyword(m.Key)
	}
}

func spell(m schema.Member) string {
	if m.Value.Is(schema.String) && m.Key != "default" && m.Key != "const" {
		return m.Value.Text // Quoting would double a pattern's backslashes.
	}
	return string(m.Value.Marshal())
}

// describe adds rules to the end of a schema's description.
func describe(s *schema.Node, rules ...string) {
	if len(rules) > 0 {
		text := s.Get("description").Str() + " (" + strings.Join(rules, ", ") + ")"
		s.Set("description", schema.NewString(strings.TrimSpace(text)))
	}
}

// takeRules removes keywords from the root, and returns them in words.
func (r *rewriter) takeRules(keywords ...string) (rules []string) {
	drop := func(m schema.Member) bool { return slices.Contains(keywords, m.Key) }
	if slices.ContainsFunc(r.root.Members, drop) {
		r.root.Rearrange(func() { rules = takeRules(r.root, drop) })
	}
	return rules
}

// noteRules states rules about the arguments as a whole.
func (r *rewriter) noteRules(rules []string) {
	if len(rules) > 0 {
		r.notes = append(r.notes, "The arguments must also satisfy "+strings.Join(rules, ", ")+".")
	}
}
