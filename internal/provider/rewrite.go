package provider

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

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
	// unroll has a recursive schema inlined once, for a provider with no $ref at all.
	unroll  bool
	inlined bool
}

func (r *rewriter) rewrite(f Format) error {
	if !r.root.HasType("object") {
		return errors.New("its input schema is not an object's")
	}
	r.root.Upgrade()
	r.flattenRoot()
	r.root.Ensure("properties", schema.Object)
	switch f {
	case OpenAI:
		r.forOpenAIChat()
	case OpenAIResponses:
		r.root.Rearrange(func() { r.root.Walk(spellOut) })
	case Anthropic, Bedrock:
		return r.renameParameters(func(name string) bool { return isName(name, 64, "_.-") })
	case Gemini:
		return r.forGemini()
	case Ollama:
		r.forOllama()
	default:
		return errors.New("there is no such format")
	}
	return nil
}

// noteRules moves keywords from the root to the tool's description.
func (r *rewriter) noteRules(picks keywordFilter) {
	r.notes = append(r.notes, asSentence(takeRules(r.root, picks))...)
}

// renameParameters gives a safe name to each top-level parameter that the provider would refuse.
func (r *rewriter) renameParameters(accepted func(name string) bool) error {
	if !slices.ContainsFunc(r.root.Get("properties").Members, func(p schema.Member) bool { return !accepted(p.Key) }) {
		return nil
	}
	r.inline()
	r.renamed = map[string]string{}
	properties, owners := r.root.Get("properties").Members, map[string]string{}
	for i, p := range properties {
		if !accepted(p.Key) {
			properties[i].Key = catalog.SafeParameterName(p.Key)
			r.renamed[properties[i].Key] = p.Key
		}
		shown := properties[i].Key
		if other, taken := owners[shown]; taken {
			return fmt.Errorf("the parameters %q and %q would both be shown as %q: rename one", other, p.Key, shown)
		}
		owners[shown] = p.Key
	}
	for _, required := range r.root.Get("required").Elements() {
		if shown := catalog.SafeParameterName(required.Text); r.renamed[shown] == required.Text {
			required.Text = shown
		}
	}
	// These match names, so they would no longer mean the same.
	r.noteRules(isOneOf("propertyNames", "dependentRequired", "patternProperties"))
	return nil
}

// spellOut writes in full what a schema may leave implicit, for providers
// that need each array's items, and an object for each schema.
func spellOut(s *schema.Node) {
	if properties := s.Get("properties"); properties != nil {
		// A parameter that may never be given is best not shown.
		take(properties, func(p schema.Member) bool { return p.Value.IsFalse() })
	}
	if s.Get("items").IsFalse() {
		if most := len(s.Get("prefixItems").Elements()); s.Get("maxItems") == nil || s.Get("maxItems").Float() > float64(most) {
			s.Set("maxItems", &schema.Node{Kind: schema.Number, Text: strconv.Itoa(most)})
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
