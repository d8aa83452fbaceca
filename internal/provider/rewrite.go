package provider

import (
	"errors"
	"slices"
	"strconv"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// rewriter adapts one input schema to one provider. A rewrite may accept more
// than the original, if a description then states the rule, but never less.
type rewriter struct {
	root *schema.Node
	// notes are sentences for the tool's description.
	notes   []string
	renamed map[string]string
	// unroll inlines a recursive schema once, for a provider that has no $ref.
	unroll  bool
	inlined bool
}

func (r *rewriter) rewrite(f Format) error {
	if !r.root.HasType("object") {
		return errors.New("its input schema is not an object's")
	}
	r.root.Upgrade()
	if slices.ContainsFunc(r.root.Members, constrainsWhole) {
		r.inline()
	}
	// Renaming comes first, so that the sentences which flatten writes use the new names.
	if err := r.renameParameters(f); err != nil {
		return err
	}
	r.notes = append(r.notes, flatten(r.root)...)
	r.root.Ensure("properties", schema.Object)
	switch f {
	case OpenAI, OpenAIResponses, Azure:
		r.forOpenAI()
	case Anthropic:
		// It takes any valid schema below the root.
	case Bedrock:
		// Amazon Nova may ignore a tool whose root has any other keyword.
		r.inline()
		r.keepOnlyParameters()
	case Gemini:
		r.forGemini()
	case Ollama:
		r.forOllama()
	default:
		return errors.New("there is no such format")
	}
	return nil
}

// moveRootRules moves keywords from the root to the tool's description.
func (r *rewriter) moveRootRules(picks keywordFilter) {
	r.notes = append(r.notes, asSentence(takeRules(r.root, picks))...)
}

// keepOnlyParameters leaves only the parameters at the root, and what recursion needs.
func (r *rewriter) keepOnlyParameters() {
	if text := r.root.Delete("description").Str(); text != "" {
		r.notes = slices.Insert(r.notes, 0, text)
	}
	r.moveRootRules(isNoneOf("type", "properties", "required", "$defs"))
}

// makeExplicit writes in full what a schema may leave implicit, for providers
// that need each array's items, and an object for each schema.
func makeExplicit(s *schema.Node) {
	// A parameter that may never be given is best not shown.
	s.Get("properties").Take(func(p schema.Member) bool { return p.Value.IsFalse() })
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
		if step.Keyword != "additionalProperties" && step.Keyword != "unevaluatedProperties" {
			writeAsObject(inner)
		}
	}
}

// writeAsObject replaces the schema true or false by an object that means the same.
func writeAsObject(s *schema.Node) {
	if s.IsTrue() {
		*s = *schema.NewObject()
	} else if s.IsFalse() {
		*s = *schema.NewObject(schema.Member{Key: "not", Value: schema.NewObject()})
	}
}
