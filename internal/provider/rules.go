package provider

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// keywordFilter picks among a schema's members.
type keywordFilter = func(m schema.Member) bool

func isOneOf(keywords ...string) keywordFilter {
	return func(m schema.Member) bool { return slices.Contains(keywords, m.Key) }
}

func isNoneOf(keywords ...string) keywordFilter {
	return func(m schema.Member) bool { return !slices.Contains(keywords, m.Key) }
}

// contains reports whether the filter picks a keyword of s, or of a schema inside it.
func contains(s *schema.Node, picks keywordFilter) (found bool) {
	s.Walk(func(inner *schema.Node) { found = found || slices.ContainsFunc(inner.Members, picks) })
	return found
}

// hasPatternOutside reports whether a keyword holds a regular expression that is not of the allowed form.
func hasPatternOutside(m schema.Member, allowed *regexp.Regexp) bool {
	return m.Key == "pattern" && !allowed.MatchString(m.Value.Str()) ||
		m.Key == "patternProperties" && slices.ContainsFunc(m.Value.Members, func(p schema.Member) bool { return !allowed.MatchString(p.Key) })
}

// moveToDescriptions replaces the picked keywords by words, throughout an
// upgraded schema. The result accepts every value that the original does.
func moveToDescriptions(root *schema.Node, picks keywordFilter) {
	if !contains(root, picks) {
		return
	}
	roots, loosened, targets := []*schema.Node{root}, picks, root.Targets()
	for _, ref := range slices.Sorted(maps.Keys(targets)) {
		target := targets[ref]
		// A target may lie under a keyword that is removed, where the walk from the root would miss it.
		if roots = append(roots, target); contains(target, picks) {
			loosened = func(m schema.Member) bool { return m.Key == "$ref" || picks(m) }
		}
	}
	root.Rearrange(func() {
		for _, root := range roots {
			root.Walk(func(s *schema.Node) {
				relaxNegations(s, loosened)
				describe(s, takeRules(s, picks)...)
			})
		}
	})
}

// relaxNegations replaces the keywords under which a looser schema would refuse more values.
func relaxNegations(s *schema.Node, loosened keywordFilter) {
	for _, group := range [...][]string{{"not"}, {"if", "then", "else"}, {"contains", "minContains", "maxContains"}} {
		if contains(s.Get(group[0]), loosened) {
			describe(s, takeRules(s, isOneOf(group...))...)
		}
	}
	branches := s.Get("oneOf")
	if branches == nil {
		return
	}
	if loosened(schema.Member{Key: "oneOf", Value: branches}) || slices.ContainsFunc(branches.Items, func(branch *schema.Node) bool { return contains(branch, loosened) }) {
		if s.Get("anyOf") == nil {
			s.Rename("oneOf", "anyOf")
		}
		describe(s, takeRules(s, isOneOf("oneOf"))...)
	}
}

// takeRules removes the picked keywords, and returns as text those that a model should know of.
func takeRules(s *schema.Node, picks keywordFilter) (rules []string) {
	taken := s.Take(picks)
	for _, group := range [...][]string{{"patternProperties", "additionalProperties", "unevaluatedProperties"}, {"prefixItems", "items"}} {
		// The others apply to whatever the first does not cover, so without it they would refuse valid values.
		if slices.ContainsFunc(taken, isOneOf(group[0])) {
			taken = append(taken, s.Take(isOneOf(group[1:]...))...)
		}
	}
	for _, m := range taken {
		switch {
		case !informsModel(m):
		case m.Value.Is(schema.String) && m.Key != "default" && m.Key != "const":
			rules = append(rules, m.Key+": "+m.Value.Text) // Quoting would double a pattern's backslashes.
		default:
			rules = append(rules, m.Key+": "+string(m.Value.Marshal()))
		}
	}
	return rules
}

func informsModel(m schema.Member) bool {
	switch m.Key {
	case "title", "$comment", "$defs", "readOnly", "writeOnly":
		return false
	case "default":
		return m.Value.Kind != schema.Null
	case "additionalProperties", "unevaluatedProperties":
		// Models keep to the listed properties without being told.
		return len(m.Value.Members) > 0
	case "items":
		return len(m.Value.Members) > 0 || m.Value.IsFalse()
	case "uniqueItems", "deprecated":
		return m.Value.IsTrue()
	default:
		return schema.IsKeyword(m.Key)
	}
}

// describe adds rules to the end of a schema's description.
func describe(s *schema.Node, rules ...string) {
	if len(rules) > 0 {
		text := s.Get("description").Str() + " (" + strings.Join(rules, ", ") + ")"
		s.Set("description", schema.NewString(strings.TrimSpace(text)))
	}
}

// asSentence states rules about the arguments as a whole, in at most one sentence.
func asSentence(rules []string) []string {
	if len(rules) == 0 {
		return nil
	}
	return []string{"Rules for the arguments: " + strings.Join(rules, ", ") + "."}
}
