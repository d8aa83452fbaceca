package provider

import (
	"regexp"
	"slices"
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
		relaxNegations(s)
		describe(s, takeRules(s, breaksGrammar)...)
	})
}

// relaxNegations deals with the keywords under which a looser schema would
// refuse more values, before anything that breaks the grammar is taken out of it.
func relaxNegations(s *schema.Node) {
	for _, group := range [...][]string{{"not"}, {"if", "then", "else"}} {
		if holdsGrammarBreaker(s.Get(group[0])) {
			describe(s, takeRules(s, isOneOf(group...))...)
		}
	}
	if slices.ContainsFunc(s.Get("oneOf").Elements(), holdsGrammarBreaker) {
		if s.Get("anyOf") == nil {
			s.Rename("oneOf", "anyOf")
		}
		describe(s, takeRules(s, isOneOf("oneOf"))...)
	}
}

func holdsGrammarBreaker(s *schema.Node) (found bool) {
	s.Walk(func(inner *schema.Node) { found = found || slices.ContainsFunc(inner.Members, breaksGrammar) })
	return found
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
