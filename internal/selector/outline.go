package selector

import (
	"cmp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

const (
	// maxOutline is the size of the longest outline, in bytes.
	maxOutline = 4 << 10
	// maxChoices is the size, in bytes, of the longest enum that an outline spells out.
	maxChoices = 400
)

// Define returns the most that a model can be told of a tool within tokens, which may be nothing.
func (s *Selector) Define(name string, tokens int) string {
	const lead = "The tool's definition: "
	i, known := s.byName[name]
	if !known {
		return ""
	}
	if d, _ := s.tools[i].largestDefinition(tokens-call.EstimateTokens(lead), maxDiscovery); d != nil {
		return lead + string(encode(d))
	}
	outline, _ := s.tools[i].outline("The tool", tokens)
	return strings.TrimSpace(outline)
}

// outline is a one-line signature for a tool whose definition is too large, since no query would show the model
// more. It lists as many parameters as fit in tokens, the required ones first. It is empty if not even the name fits.
func (t *tool) outline(subject string, tokens int) (text string, cost int) {
	const more = "...). "
	text = subject + " is too large to define here. Call it as " + t.Name + "("
	cost = escapedTokens(text) + escapedTokens(more)
	if cost > tokens {
		return "", 0
	}
	for _, parameter := range parameters(t.InputSchema) {
		parameter += ", "
		extra := escapedTokens(parameter)
		if cost+extra > tokens || len(encode(text+parameter+more)) > maxOutline {
			return text + more, cost
		}
		text, cost = text+parameter, cost+extra
	}
	return strings.TrimSuffix(text, ", ") + "). ", cost
}

// escapedTokens is the cost of text inside a JSON string.
func escapedTokens(text string) int {
	quoted := encode(text)
	return call.EstimateTokens(string(quoted[1 : len(quoted)-1]))
}

// parameters writes a schema's properties as "path: string" or "order?: asc|desc".
func parameters(inputSchema []byte) []string {
	root, err := schema.Parse(inputSchema)
	if err != nil {
		return nil // The compiler checked the schema, so only an absent one fails to parse.
	}
	var required, optional []string
	requiredNames := root.Get("required").Strings()
	for _, property := range root.Get("properties").Fields() {
		kind := strings.Join(property.Value.Get("enum").Strings(), "|")
		if kind == "" || len(kind) > maxChoices {
			kind = cmp.Or(strings.Join(property.Value.Get("type").Strings(), "|"), "any")
		}
		if slices.Contains(requiredNames, property.Key) {
			required = append(required, property.Key+": "+kind)
		} else {
			optional = append(optional, property.Key+"?: "+kind)
		}
	}
	return append(required, optional...)
}
