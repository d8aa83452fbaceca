package provider

import (
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// maxRepetitions is where llama.cpp refuses to unroll a rule.
const maxRepetitions = 2000

// fitGrammar says in words what llama.cpp cannot compile to a grammar, since
// one such keyword fails the whole request.
func fitGrammar(s *schema.Node) {
	describe(s, takeRules(s, func(m schema.Member) bool {
		switch m.Key {
		case "pattern":
			return !isGrammarPattern(m.Value.Str())
		case "minLength", "maxLength", "minItems", "maxItems":
			return m.Value.Float() >= maxRepetitions
		default:
			return false
		}
	})...)
}

func isGrammarPattern(pattern string) bool {
	return strings.HasPrefix(pattern, "^") && strings.HasSuffix(pattern, "$") && !strings.Contains(pattern, "(?")
}
