package keyword

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// maxWord is the longest word in bytes. A longer one is a hash or a blob.
const maxWord = 40

// class is the kind of a character, by which words are split.
type class uint8

const (
	separator class = iota
	lower           // Also the letters of scripts without case.
	upper
	digit
	unspaced // Letters of scripts that put no space between words.
)

// splitter cuts text into lower-case words without accents. Its buffers are
// reused, so the words are valid until the next call.
type splitter struct {
	letters []byte
	words   []word
}

// word is a range of splitter.letters. Neighbouring words have no separator there, so two of them also make one
// range.
type word struct {
	start, end int
	// whole marks an unsplit identifier, such as GitHub or s3. It comes after its parts in the list of words.
	whole bool
}

// split returns the words of text: an identifier's parts and then the whole of
// it, and each pair of characters in a script that has no spaces.
func (s *splitter) split(text string) []word {
	s.letters, s.words = s.letters[:0], s.words[:0]
	text = norm.NFKC.String(text)
	for len(text) > 0 {
		r, width := utf8.DecodeRuneInString(text)
		switch classOf(r) {
		case separator:
			text = text[width:]
		case unspaced:
			text = s.pairs(text)
		default:
			text = s.identifier(text)
		}
	}
	return s.words
}

func (s *splitter) text(w word) []byte { return s.letters[w.start:w.end] }

// identifier takes the letters and digits at the start of text, and returns the rest.
func (s *splitter) identifier(text string) string {
	start, part, previous := len(s.letters), len(s.letters), separator
	for len(text) > 0 {
		r, width := utf8.DecodeRuneInString(text)
		current := classOf(r)
		if current == separator || current == unspaced {
			break
		}
		text = text[width:]
		if previous != separator && startsPart(previous, current, text) {
			s.add(word{start: part, end: len(s.letters)})
			part = len(s.letters)
		}
		s.letters, previous = appendFolded(s.letters, r), current
	}
	s.add(word{start: part, end: len(s.letters)})
	if part != start {
		s.add(word{start: start, end: len(s.letters), whole: true})
	}
	return text
}

// startsPart reports whether a new part of an identifier starts here, as in getUser, utf8 and HTTPServer. The
// plural "URLs" is one part.
func startsPart(previous, current class, rest string) bool {
	if previous == upper && current == upper {
		return startsLower(rest) && (rest[0] != 's' || startsLower(rest[1:]))
	}
	return previous != current && (previous != upper || current != lower)
}

// pairs takes the unspaced characters at the start of text, and returns the rest.
func (s *splitter) pairs(text string) string {
	previous := -1
	for len(text) > 0 {
		r, width := utf8.DecodeRuneInString(text)
		if classOf(r) != unspaced {
			break
		}
		current := len(s.letters)
		s.letters, text = append(s.letters, text[:width]...), text[width:]
		if previous >= 0 {
			s.add(word{start: previous, end: len(s.letters), whole: true})
		}
		if unicode.Is(unicode.Han, r) { // One such character is often a word.
			s.add(word{start: current, end: len(s.letters), whole: true})
		}
		previous = current
	}
	return text
}

func (s *splitter) add(w word) {
	if w.end-w.start <= maxWord {
		s.words = append(s.words, w)
	}
}

func startsLower(text string) bool { return text != "" && 'a' <= text[0] && text[0] <= 'z' }
func startsDigit(text string) bool { return text != "" && '0' <= text[0] && text[0] <= '9' }

func classOf(r rune) class {
	switch {
	case unicode.IsUpper(r):
		return upper
	case unicode.IsDigit(r):
		return digit
	case !unicode.IsLetter(r) && !unicode.IsMark(r):
		return separator
	case r == 'ー', r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai):
		return unspaced
	default:
		return lower
	}
}

// appendFolded appends r in lower case, and a Latin letter without its accents.
func appendFolded(letters []byte, r rune) []byte {
	r = unicode.ToLower(r)
	if r < utf8.RuneSelf {
		return append(letters, byte(r))
	}
	at := len(letters)
	letters = utf8.AppendRune(letters, r)
	if parts := norm.NFD.Properties(letters[at:]).Decomposition(); len(parts) > 0 && parts[0] < utf8.RuneSelf {
		return append(letters[:at], parts[0])
	}
	return letters
}

// Spell writes an identifier as words: getUserID becomes "get user id".
func Spell(identifier string) string {
	var s splitter
	var parts []string
	for _, w := range s.split(identifier) {
		if !w.whole {
			parts = append(parts, string(s.text(w)))
		}
	}
	return strings.Join(parts, " ")
}
