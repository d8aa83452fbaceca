package provider

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

var (
	anthropicKey = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
	geminiKey    = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)
)

// faults lists what the provider is known to reject, or silently drop, in a rendered tool.
func faults(r Rendered) (found []string) {
	if !json.Valid(r.JSON) || !strings.Contains(string(r.JSON), string(r.Tool.InputSchema)) {
		return []string{"the JSON is not valid, or does not hold the schema"}
	}
	if err := schema.Check(r.Tool.InputSchema); err != nil {
		return []string{err.Error()}
	}
	root, _ := schema.Parse(r.Tool.InputSchema)
	if root.Clone().Upgrade() {
		found = append(found, "a keyword of an older draft")
	}
	fault := func(is bool, what ...any) {
		if is {
			found = append(found, fmt.Sprint(what...))
		}
	}
	if r.Format == MCP {
		for _, p := range root.Get("properties").Fields() {
			fault(!p.Value.Is(schema.Object), "not an object: ", p.Key)
		}
		return found
	}
	fault(root.Get("properties") == nil, "no properties")
	for _, keyword := range []string{"anyOf", "oneOf", "allOf", "not", "enum", "$ref"} {
		fault(root.Get(keyword) != nil, "at the root: ", keyword)
	}
	for _, p := range root.Get("properties").Fields() {
		fault((r.Format == Anthropic || r.Format == Bedrock) && !anthropicKey.MatchString(p.Key), "key ", p.Key)
		fault(r.Format == Gemini && !geminiKey.MatchString(p.Key), "key ", p.Key)
	}
	for _, m := range root.Members {
		fault(r.Format == Bedrock && !slices.Contains([]string{"type", "properties", "required", "$defs"}, m.Key), "at the root: ", m.Key)
	}
	if r.Format == Ollama {
		ollamaFaults(root, []string{"type", "properties", "required"}, fault)
	}
	root.Walk(func(s *schema.Node) { nestedFaults(r.Format, s, fault) })
	return found
}

func nestedFaults(f Format, s *schema.Node, fault func(bool, ...any)) {
	switch f {
	case OpenAI, OpenAIResponses, Azure, Ollama:
		pattern := s.Get("pattern").Str()
		fault(pattern != "" && (pattern[0] != '^' || !strings.HasSuffix(pattern, "$") || strings.Contains(pattern, `\d`)), "pattern ", pattern)
		fault(s.Get("maxLength").Float() >= 2000 || s.Get("maxItems").Float() >= 1000, "a large bound")
		fault(s.Get("$ref") != nil && !strings.HasPrefix(s.Get("$ref").Str(), "#/$defs/"), "a $ref outside $defs")
		fault(f == Ollama && s.Get("$ref") != nil, "a $ref")
		fault(s.HasType("array") && !s.Get("items").Is(schema.Object), "an array without items")
	case Gemini:
		fault(s.Get("$ref") != nil && len(s.Members) > 1, "keywords beside $ref")
		fault(s.Get("const") != nil || s.Get("allOf") != nil || s.Get("oneOf") != nil, "a keyword that is not read")
		for _, name := range s.Get("required").Strings() {
			fault(s.Get("properties").Get(name) == nil, "required but not declared: ", name)
		}
	}
}

func ollamaFaults(s *schema.Node, kept []string, fault func(bool, ...any)) {
	fault(!s.Is(schema.Object), "a boolean schema")
	for _, m := range s.Members {
		fault(!slices.Contains(kept, m.Key), "dropped: ", m.Key)
	}
	for step, inner := range s.Subschemas() {
		if step.Keyword != "items" {
			ollamaFaults(inner, []string{"type", "description", "enum", "anyOf", "properties", "required", "items"}, fault)
		}
	}
}
