package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/spelling"
)

// commonKeywords are those that people write by hand, and so misspell.
var commonKeywords = []string{
	"type", "description", "properties", "required", "additionalProperties", "items", "enum", "default", "pattern", "format",
	"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "anyOf", "oneOf", "allOf",
}

// schemaWarnings finds what is valid JSON Schema, but is unlikely to do what its author meant.
func schemaWarnings(s *schema.Node, pointer string, inPlace bool) (warnings []string) {
	warn := func(keyword, format string, args ...any) {
		warnings = append(warnings, fmt.Sprintf("at %.200q: ", strings.TrimPrefix(pointer+"/"+keyword, "/"))+fmt.Sprintf(format, args...))
	}
	for _, m := range s.Members {
		if schema.IsKeyword(m.Key) || strings.HasPrefix(m.Key, "x-") {
			continue
		}
		if meant := spelling.Closest(m.Key, commonKeywords); meant != "" && s.Get(meant) == nil {
			warn(m.Key, "this is not a keyword, so it does nothing: write %s", meant)
		}
	}
	if i := slices.IndexFunc(s.Get("enum").Elements(), func(v *schema.Node) bool { return v.Kind != schema.Null && !s.AllowsTypeOf(v) }); i >= 0 {
		warn("enum", "%.40s is not of type %s, so it is always refused: add or remove its quotes, or change the type",
			s.Get("enum").Items[i].Marshal(), s.Get("type").Marshal())
	}
	// A branch shares its properties with the schemas around it.
	declaresAll := !inPlace && s.Get("properties") != nil && s.Get("$ref") == nil && s.Get("patternProperties") == nil
	var inner []string
	for step, below := range s.Subschemas() {
		declaresAll = declaresAll && !step.InPlace()
		inner = append(inner, schemaWarnings(below, step.Below(pointer), step.InPlace())...)
	}
	properties := s.Get("properties").Index()
	for _, name := range s.Get("required").Strings() {
		if declaresAll && properties.Get(name) == nil {
			warn("required", "%.80q is not among the properties: check the spelling, or declare it", name)
		}
	}
	return append(warnings, inner...)
}
