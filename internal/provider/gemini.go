package provider

import (
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// forGemini writes for "parametersJsonSchema", which takes what the older
// "parameters" refuses: type lists, numeric enums, additionalProperties and recursion.
func (r *rewriter) forGemini() {
	r.inline()
	r.moveRootRules(geminiIgnores)
	r.root.Walk(func(s *schema.Node) {
		makeExplicit(s)
		useCommonKeywords(s)
		declareRequired(s)
		describe(s, takeRules(s, geminiIgnores)...)
		isolateRef(s)
	})
	cutRequiredLoops(r.root.Get("$defs"))
}

// geminiIgnores selects the keywords that Gemini does not support. Its
// enum takes only numbers, and strings that are not empty.
func geminiIgnores(m schema.Member) bool {
	switch m.Key {
	case "enum":
		return len(m.Value.Items) == 0 || slices.ContainsFunc(m.Value.Items, func(v *schema.Node) bool {
			return !v.Is(schema.Number) && !v.Is(schema.Null) && v.Str() == ""
		})
	case "type", "title", "description", "default", "format", "anyOf", "$ref", "$defs",
		"properties", "additionalProperties", "required", "minProperties", "maxProperties",
		"items", "prefixItems", "minItems", "maxItems", "minimum", "maximum", "minLength", "maxLength", "pattern":
		return false
	default:
		return true
	}
}

// useCommonKeywords replaces const and oneOf, which fewer providers read, by enum and anyOf.
func useCommonKeywords(s *schema.Node) {
	if value := s.Get("const"); value != nil {
		s.Set("const", schema.NewArray(value))
		s.Rename("const", "enum")
	}
	if s.Get("anyOf") == nil {
		s.Rename("oneOf", "anyOf")
	}
}

// declareRequired declares each required property, as Gemini insists.
func declareRequired(s *schema.Node) {
	required := s.Get("required").Strings()
	if len(required) == 0 {
		return
	}
	properties := s.Ensure("properties", schema.Object).Index()
	for _, name := range required {
		if properties.Get(name) == nil {
			properties.Set(name, schema.NewObject())
		}
	}
}

// isolateRef moves a $ref away from other keywords, which Gemini does not allow beside it.
func isolateRef(s *schema.Node) {
	if s.Get("$ref") == nil || len(s.Members) == 1 {
		return
	}
	describe(s, takeRules(s, isOneOf("anyOf"))...)
	s.Set("anyOf", schema.NewArray(schema.NewObject(schema.Member{Key: "$ref", Value: s.Delete("$ref")})))
}

// cutRequiredLoops replaces a recursive $ref by a description where Gemini refuses
// it: when the loop passes no optional property, and no array that may be empty.
func cutRequiredLoops(defs *schema.Node) {
	index := defs.Index()
	entered, left := map[*schema.Node]bool{}, map[*schema.Node]bool{}
	var visit func(s *schema.Node)
	visit = func(s *schema.Node) {
		if entered[s] {
			return
		}
		entered[s] = true
		switch target := index.Get(schema.RefName(s.Get("$ref").Str())); {
		case target == nil:
		case entered[target] && !left[target]:
			describeRecursion(s, &index)
		default:
			visit(target)
		}
		required := s.Get("required").StringSet()
		// Gemini does not see an array in a list of types.
		mayBeEmpty := s.Get("type").Str() == "array" && (s.Get("minItems") == nil || s.Get("minItems").Float() == 0)
		for step, inner := range s.Subschemas() {
			if optional := step.Keyword == "properties" && !required[step.Name] || step.Keyword == "items" && mayBeEmpty; !optional {
				visit(inner)
			}
		}
		left[s] = true
	}
	for _, def := range defs.Fields() {
		visit(def.Value)
	}
}
