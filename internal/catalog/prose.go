package catalog

import (
	"strings"
	"unicode"
)

// shorten returns as many whole sentences as fit the width. If those say too
// little, it cuts at a word instead, and marks the cut.
func shorten(text string, width int) string {
	if width == 0 {
		return ""
	}
	runes := []rune(oneLine(text, 4*width))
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

// oneLine joins the words of a text with single spaces, stopping once it has
// enough characters to cut from.
func oneLine(text string, enough int) string {
	var line strings.Builder
	for word := range strings.FieldsSeq(text) {
		if line.Len() > 4*enough {
			break
		}
		if line.Len() > 0 {
			line.WriteByte(' ')
		}
		line.WriteString(word)
	}
	return line.String()
}

// firstSentence ends at the first full stop, or with the first line that the
// next one does not continue, as in a docstring.
func firstSentence(text string) string {
	runes := []rune(strings.TrimSpace(text))
	for i, r := range runes {
		if endsSentence(runes, i) || r == '\n' && endsLine(runes[:i], runes[i+1:]) {
			return string(runes[:i])
		}
	}
	return text
}

func endsLine(before, after []rune) bool {
	const shortestLine = 12 // Less is a heading, such as "Purpose:".
	for _, r := range after {
		if r == '\n' || !unicode.IsSpace(r) {
			return len(before) >= shortestLine && !unicode.IsLower(r)
		}
	}
	return false
}

// endsSentence reports whether a sentence ends just before runes[i].
func endsSentence(runes []rune, i int) bool {
	if i < 2 {
		return false
	}
	switch last := runes[i-1]; {
	case last == '.':
		return unicode.IsSpace(runes[i]) && !endsInAbbreviation(runes[:i-1])
	case last == '!' || last == '?':
		return unicode.IsSpace(runes[i]) && !unicode.IsSpace(runes[i-2])
	default:
		// Other scripts' full stops need no space after them, but keep their closing quote.
		return last > unicode.MaxASCII && unicode.Is(unicode.Sentence_Terminal, last) && !unicode.In(runes[i], unicode.Pe, unicode.Pf)
	}
}

// endsInAbbreviation recognises what stands before the dot of "e.g.", "vs." or a list's "1.".
func endsInAbbreviation(runes []rune) bool {
	start := len(runes)
	for start > 0 && !unicode.IsSpace(runes[start-1]) && runes[start-1] != '(' {
		start--
	}
	switch word := strings.ToLower(string(runes[start:])); word {
	case "e.g", "i.e", "eg", "ie", "ex", "vs", "cf", "approx", "incl", "u.s", "z.b", "mr", "mrs", "dr":
		return true
	default:
		return word == "1" && (start < 2 || runes[start-1] == '\n' || runes[start-2] == ':')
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
