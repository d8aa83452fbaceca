// Package greptest generates patterns, and words that they often match.
package greptest

import (
	"fmt"
	"regexp"
	"strings"

	"pgregory.net/rapid"
)

// Words have letters of each length in UTF-8, and some whose other case has another length.
var Words = []string{
	"a", "b", "ab", "B", "needle", "Needle", "NEEDLE", "kiss", "\u212Aiſs", "été", "ÉTÉ", "вот", "ВОТ", "\u1C80от", "日本", "🙂", "7", "42", " ", "\t", "_", "(x)", ".",
}

// Pattern generates patterns that mean the same to RE2 and to ripgrep, but for any extra parts.
func Pattern(extra ...string) *rapid.Generator[string] {
	parts := append([]string{".", "[a-z]", "[^a-z]", "[0-9]", "[ \t]", "[é-я]", "[Nn]"}, extra...)
	for _, word := range Words {
		parts = append(parts, regexp.QuoteMeta(word))
	}
	pattern := rapid.SampledFrom(parts)
	for range 2 {
		part := rapid.OneOf(rapid.SampledFrom(parts), group(pattern))
		sequence := joined(part, "")
		pattern = joined(sequence, "|")
	}
	// Anchors go only at the ends, since ripgrep 13 finds no $^ in an empty line.
	forms := rapid.SampledFrom([]string{"%s", "%s", "^%s", "%s$", "^(%s)$"})
	return rapid.Custom(func(t *rapid.T) string { return fmt.Sprintf(forms.Draw(t, "anchors"), pattern.Draw(t, "pattern")) })
}

func group(inner *rapid.Generator[string]) *rapid.Generator[string] {
	counts := rapid.SampledFrom([]string{"", "+", "?", "*", "+?", "{2}", "{0,2}", "{1,3}"})
	return rapid.Custom(func(t *rapid.T) string { return "(" + inner.Draw(t, "group") + ")" + counts.Draw(t, "count") })
}

func joined(part *rapid.Generator[string], separator string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(part, 1, 3), func(parts []string) string { return strings.Join(parts, separator) })
}
