package catalog

import (
	"slices"
	"strings"
	"unicode"
)

// shorten returns as many whole sentences as fit the width. If those say too
// little, it cuts at a word instead, and marks the cut.
func shorten(text string, width int) string {
	if width == 0 {
		return ""
	}
	runes := []rune(strings.Join(strings.Fields(text), " "))
	sentence, word, letter, used := 0, 0, 0, 0
	for i, r := range runes {
		if endsSentence(runes, i) {
			sentence = i
		}
		if breaksWord(runes, i) {
			word = i
		}
		if breaksLetter(runes, i) {
			letter = i
		}
		if used += columns(r); used <= width {
			continue
		}
		if sentence > 0 && sentence >= i/5 {
			return string(runes[:sentence])
		}
		if word < i/3 {
			word = letter // A script with no spaces, such as Thai, or a long address.
		}
		return strings.TrimRight(string(runes[:word]), " ,;:([{-、，：；（") + "…"
	}
	return string(runes)
}

// firstSentence ends at the first full stop, or with the first line that the
// next one does not continue, as in a docstring.
func firstSentence(text string) string {
	const searched = 2048 // Bytes: far more than a stub keeps.
	text = strings.TrimSpace(text)
	runes := []rune(text[:min(len(text), searched)])
	for i, r := range runes {
		if endsSentence(runes, i) || r == '\n' && endsLine(runes[:i], runes[i+1:]) {
			return string(runes[:i])
		}
	}
	return text
}

func endsLine(before, after []rune) bool {
	const shortestLine = 12 // Less is a heading, such as "Purpose:".
	next := slices.IndexFunc(after, func(r rune) bool { return r == '\n' || !unicode.IsSpace(r) })
	return len(before) >= shortestLine && next >= 0 && !unicode.IsLower(after[next]) && !endsMidClause(before)
}

// linkingWords never end a sentence.
var linkingWords = []string{"a", "an", "the", "of", "in", "on", "to", "for", "from", "with", "by", "and", "or"}

// endsMidClause recognises a wrapped line, although the next may start with a capital.
func endsMidClause(line []rune) bool {
	word := lastWord(line)
	return slices.Contains(linkingWords, word) || strings.HasSuffix(word, ",")
}

func lastWord(runes []rune) string {
	start := len(runes)
	for start > 0 && !unicode.IsSpace(runes[start-1]) && runes[start-1] != '(' {
		start--
	}
	return string(runes[start:])
}

// endsSentence reports whether a sentence ends just before runes[i].
func endsSentence(runes []rune, i int) bool {
	if i < 2 {
		return false
	}
	switch last := runes[i-1]; last {
	case '.':
		return unicode.IsSpace(runes[i]) && !endsInAbbreviation(runes[:i-1])
	case '!', '?':
		return unicode.IsSpace(runes[i]) && !unicode.IsSpace(runes[i-2])
	default:
		// Other scripts' full stops need no space after them, but keep their closing quote.
		return last > unicode.MaxASCII && unicode.Is(unicode.Sentence_Terminal, last) && !unicode.In(runes[i], unicode.Pe, unicode.Pf)
	}
}

// endsInAbbreviation recognises what stands before the dot of "e.g.", "vs." or a list's "1.".
func endsInAbbreviation(runes []rune) bool {
	switch word := strings.ToLower(lastWord(runes)); word {
	case "e.g", "i.e", "eg", "ie", "ex", "vs", "cf", "approx", "incl", "u.s", "z.b", "mr", "mrs", "dr":
		return true
	default:
		return word == "1" && (len(runes) < 3 || slices.ContainsFunc(runes[len(runes)-3:], func(r rune) bool { return r == '\n' || r == ':' }))
	}
}

func breaksWord(runes []rune, i int) bool {
	return runes[i] == ' ' || i > 0 && (isIdeographic(runes[i-1]) || isIdeographic(runes[i])) && breaksLetter(runes, i)
}

// breaksLetter reports whether a cut before runes[i] leaves accents, vowel
// signs, emoji and flags whole.
func breaksLetter(runes []rune, i int) bool {
	const joiner = '\u200d'
	r := runes[i]
	if r <= unicode.MaxASCII || i == 0 {
		return true
	}
	isFlag := func(r rune) bool { return unicode.Is(unicode.Regional_Indicator, r) }
	return !unicode.In(r, unicode.M, unicode.Sk, unicode.Cf) && runes[i-1] != joiner && (!isFlag(r) || !isFlag(runes[i-1]))
}

// isIdeographic reports whether r is of a script that may be cut between any two characters.
func isIdeographic(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

func columns(r rune) int {
	if isIdeographic(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Hangul, r) {
		return 2
	}
	return 1
}
