package provider

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

type mcpAnnotations struct {
	ReadOnlyHint bool `json:"readOnlyHint,omitempty"`
	catalog.Annotations
}

func renderMCP(t catalog.Tool, input *schema.Node) (Rendered, error) {
	t.InputSchema = mcpInputSchema(input)
	b := appendText([]byte("{"), "name", t.Name)
	b = appendText(b, "title", t.Title)
	b = appendText(b, "description", t.Description)
	b = append(append(b, `"inputSchema":`...), t.InputSchema...)
	if len(t.OutputSchema) > 0 {
		output, err := schema.Parse(t.OutputSchema)
		if err != nil {
			return Rendered{}, fmt.Errorf("output schema: %w", err)
		}
		t.OutputSchema = mcpOutputSchema(output)
		b = append(append(b, `,"outputSchema":`...), t.OutputSchema...)
	}
	if hints := (mcpAnnotations{t.ReadOnly, t.Annotations}); hints != (mcpAnnotations{}) {
		encoded, err := json.Marshal(hints)
		if err != nil {
			return Rendered{}, err
		}
		b = append(append(b, `,"annotations":`...), encoded...)
	}
	return Rendered{Format: MCP, JSON: append(b, '}'), Tool: t}, nil
}

// mcpInputSchema leaves a schema as it was written, unless a client could not
// compile it. Clients read draft 7 and 2020-12, and most use the validator Ajv.
func mcpInputSchema(root *schema.Node) []byte {
	// This asks a client to copy an argument into a header for the tool's own
	// server, which it does not talk to. A malformed one makes it drop the tool.
	root.Walk(func(s *schema.Node) { s.Delete("x-mcp-header") })
	parametersAsObjects(root)
	written, draft := root.Marshal(), root.Get("$schema").Str()
	// Ajv shares each $id among all the tools that it compiles.
	hasID := contains(root, isOneOf("$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor"))
	if !root.Upgrade() && !hasID && !contains(root, breaksAjv) && (draft == "" || strings.Contains(draft, "draft-07") || strings.Contains(draft, "2020-12")) {
		return written
	}
	moveToDescriptions(root, breaksAjv)
	root.DropUnusedDefs()
	return root.Marshal()
}

// mcpOutputSchema keeps only the keywords that every validator reads alike. A
// client checks each result against this schema, and discards one that fails.
func mcpOutputSchema(root *schema.Node) []byte {
	root.Upgrade()
	root.Walk(func(s *schema.Node) {
		for _, p := range s.Get("properties").Fields() {
			if slices.Contains(inheritedProperties, p.Key) && p.Value.Is(schema.Object) {
				describe(p.Value, takeRules(p.Value, isNoneOf("description", "$defs"))...)
			}
		}
	})
	moveToDescriptions(root, validatorsDiffer)
	root.DropUnusedDefs()
	parametersAsObjects(root)
	return root.Marshal()
}

// parametersAsObjects is needed up to revision 2025-11-25, in which clients
// refuse the whole list if a top-level property's schema is true or false.
func parametersAsObjects(root *schema.Node) {
	for _, p := range root.Get("properties").Fields() {
		writeAsObject(p.Value)
	}
}

// inheritedProperties are on every JavaScript object, so Ajv validates them even where a result has none.
var inheritedProperties = []string{"constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "toLocaleString", "toString", "valueOf"}

// breaksAjv selects the keywords for which Ajv refuses to compile a schema.
func breaksAjv(m schema.Member) bool {
	// Ajv nests its code once for each branch, and overflows the stack.
	const maxBranches = 500
	switch m.Key {
	case "id", "$async", "nullable", "formatMinimum", "formatMaximum", "formatExclusiveMinimum", "formatExclusiveMaximum":
		return true
	case "enum":
		return len(m.Value.Items) == 0
	case "anyOf", "oneOf":
		return len(m.Value.Items) > maxBranches
	default:
		return hasPatternOutside(m, javaScriptPattern())
	}
}

// validatorsDiffer selects the keywords on which a server's validator and a
// client's may disagree, by their draft, regular expressions, formats or arithmetic.
func validatorsDiffer(m schema.Member) bool {
	switch m.Key {
	case "type", "title", "description", "default", "examples", "$ref", "$defs", "allOf", "const",
		"properties", "required", "additionalProperties", "minProperties", "maxProperties",
		"items", "minItems", "maxItems", "minimum", "maximum":
		return false
	case "enum", "anyOf":
		return breaksAjv(m)
	default:
		return true
	}
}

// javaScriptPattern matches common patterns that JavaScript compiles with its
// flag u, which refuses a needless escape such as \-, and a lone brace.
var javaScriptPattern = sync.OnceValue(func() *regexp.Regexp {
	const (
		escape     = `\\[nrtfv^$\\.*+?()\[\]{}|/]|\\u[[:xdigit:]]{4}|\\x[[:xdigit:]]{2}`
		set        = `\\[dDwWsS]|\\[pP]\{[LMNPSZ][a-z]?\}`
		member     = `(?:[^\\\[\]-]|\\-|` + escape + `)`
		class      = `\[\^?-?(?:` + member + `(?:-` + member + `)?|` + set + `)+-?\]`
		atom       = `[^\\^$*+?()\[\]{}|]|\)|` + escape + `|` + set + `|` + class
		repetition = `(?:[*+?]|\{\d+(?:,\d*)?\})\??`
	)
	return regexp.MustCompile(`^(?:(?:` + atom + `)(?:` + repetition + `)?|[$^|]|\\[bB]|\((?:\?:)?)*$`)
})
