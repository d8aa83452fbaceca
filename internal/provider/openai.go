package provider

import (
	"regexp"
	"sync"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// forOpenAIChat writes for every server that speaks this format, not only
// OpenAI's: gpt-oss reads a $ref as any value, and llama.cpp compiles the
// schemas to a grammar, where one keyword that it cannot take fails them all.
func (r *rewriter) forOpenAIChat() {
	r.inline()
	r.root.Walk(func(s *schema.Node) {
		spellOut(s)
		describe(s, takeRules(s, breaksGrammar)...)
	})
}

func breaksGrammar(m schema.Member) bool {
	// llama.cpp refuses to unroll 2,000 rules, and an array takes two for an item.
	const maxRules = 2000
	switch m.Key {
	case "pattern":
		return !plainPattern().MatchString(m.Value.Str())
	case "minLength", "maxLength":
		return m.Value.Float() >= maxRules
	case "minItems", "maxItems":
		return m.Value.Float() >= maxRules/2
	default:
		return false
	}
}

// plainPattern matches an anchored run of literals and simple classes, with
// small repetitions. llama.cpp fails on much else, even \d.
var plainPattern = sync.OnceValue(func() *regexp.Regexp {
	const (
		atom       = `[\w :/@,=#-]|\\\.|\[\^?[\w :/@,=#.+-]+\]`
		repetition = `[*+?]|\{\d{1,3}(?:,\d{0,3})?\}`
	)
	return regexp.MustCompile(`^\^(?:(?:` + atom + `)(?:` + repetition + `)?)+\$$`)
})
