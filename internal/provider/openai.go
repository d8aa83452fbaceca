package provider

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// forOpenAI writes for every server that speaks either of these formats, not
// only OpenAI's: gpt-oss reads a $ref as any value, and llama.cpp compiles the
// schemas to a grammar, where one keyword that it cannot take fails them all.
func (r *rewriter) forOpenAI() {
	r.inline()
	adaptToGrammar(r.root)
}

// adaptToGrammar moves to descriptions the keywords that a server would fail to compile.
func adaptToGrammar(root *schema.Node) {
	root.Walk(makeExplicit)
	moveToDescriptions(root, breaksGrammar)
}

// fitAzure moves the end of a description that Azure would refuse to the schema's own, for which it states no limit.
func (r *rewriter) fitAzure(description string) string {
	const maxCharacters = 1024
	runes := []rune(description)
	if len(runes) <= maxCharacters {
		return description
	}
	head := string(runes[:maxCharacters])
	if space := strings.LastIndexFunc(head, unicode.IsSpace); space > 0 {
		head = head[:space]
	}
	rest := description[len(head):] + "\n" + r.root.Get("description").Str()
	r.root.Set("description", schema.NewString(strings.TrimSpace(rest)))
	return head
}

func breaksGrammar(m schema.Member) bool {
	// llama.cpp refuses to unroll 2,000 rules, and an array takes two for an item.
	const maxRules = 2000
	reaches := func(limit int) bool {
		count, err := strconv.Atoi(m.Value.Text) // It also refuses a count written as 5.0.
		return err != nil || count >= limit
	}
	switch m.Key {
	case "minLength", "maxLength":
		return reaches(maxRules)
	case "minItems", "maxItems":
		return reaches(maxRules / 2)
	case "enum":
		return len(m.Value.Items) == 0
	default:
		return hasPatternOutside(m, plainPattern())
	}
}

// plainPattern matches an anchored run of literals and simple classes, with
// small repetitions. llama.cpp fails on much else, even \d, and OpenAI on
// lookaround and \p{L}.
var plainPattern = sync.OnceValue(func() *regexp.Regexp {
	const (
		atom       = `[\w :/@,=#-]|\\\.|\[\^?[\w :/@,=#.+-]+\]`
		repetition = `[*+?]|\{\d{1,3}(?:,\d{0,3})?\}`
	)
	return regexp.MustCompile(`^\^(?:(?:` + atom + `)(?:` + repetition + `)?)+\$$`)
})
