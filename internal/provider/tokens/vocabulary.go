package tokens

import (
	"hash/maphash"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/tiktoken-go/tokenizer/codec"
)

var (
	o200k  = exact(codec.NewO200kBase)
	cl100k = exact(codec.NewCl100kBase)
	// Llama 3's and Qwen's vocabularies are cl100k plus words of other scripts.
	llama = &vocabulary{tokenize: func(word string) float64 { return extended(word, scriptOf(word).llama) }}
	qwen  = &vocabulary{tokenize: func(word string) float64 { return extended(word, scriptOf(word).qwen) + splitDigits(word) }}
	// sentencePiece stands for Gemini's, which is at least as large as o200k, and has single digits.
	sentencePiece = &vocabulary{tokenize: func(word string) float64 { return o200k.count([]byte(word)) + splitDigits(word) }}
)

// exact returns a real tokenizer's vocabulary. A new word, such as a tool's name, is mostly
// made of runs of letters and digits that are not new, so it is counted by those.
func exact(newCodec func() *codec.Codec) *vocabulary {
	v, tokenizer := new(vocabulary), sync.OnceValue(newCodec)
	v.tokenize = func(word string) float64 {
		if runEnd([]byte(word)) < len(word) {
			return v.sum([]byte(word), runEnd)
		}
		n, err := tokenizer().Count(word)
		if err != nil {
			n = len(word)
		}
		return float64(n)
	}
	return v
}

// extended counts for a vocabulary that adds to cl100k, so it needs no more
// tokens. How many it saves is taken as a share of what o200k saves.
func extended(word string, share float64) float64 {
	tokens := cl100k.count([]byte(word))
	if share > 0 {
		tokens -= share * max(0, tokens-o200k.count([]byte(word)))
	}
	return tokens
}

// script says what share of o200k's saving over cl100k each vocabulary gets on one writing system.
// Each share was reached or passed in about 49 of 50 passages of translated software messages.
type script struct {
	letters     *unicode.RangeTable
	qwen, llama float64
}

// scriptOf picks by the first entry that has any of the word's letters.
func scriptOf(word string) script {
	vietnamese := &unicode.RangeTable{R16: []unicode.Range16{{Lo: 0x1EA0, Hi: 0x1EF9, Stride: 1}}}
	for _, s := range [...]script{
		{unicode.Hiragana, 0.75, 0.85},
		{unicode.Katakana, 0.75, 0.85},
		{unicode.Han, 0.7, 0.55},
		{unicode.Hangul, 0.45, 0.7},
		{unicode.Cyrillic, 0.2, 0.38},
		{unicode.Arabic, 0.2, 0.73},
		{unicode.Thai, 0.55, 0.7},
		{unicode.Devanagari, 0, 0.6},
		{unicode.Greek, 0, 0.9},
		{vietnamese, 0.85, 0.95},
	} {
		if strings.ContainsFunc(word, func(r rune) bool { return r > unicode.MaxLatin1 && unicode.Is(s.letters, r) }) {
			return s
		}
	}
	return script{}
}

// splitDigits returns the tokens added by writing digits one to a token, instead of three.
func splitDigits(word string) (extra float64) {
	run := 0
	for _, c := range []byte(word) {
		if c < '0' || c > '9' {
			run = 0
		} else if run++; run%3 != 1 {
			extra++
		}
	}
	return extra
}

// vocabulary counts a text word by word, and remembers the words: a catalogue
// repeats few of them many times, and looking one up is far cheaper than tokenizing it.
type vocabulary struct {
	tokenize func(word string) float64
	// memo holds a word's hash above its count in sixteenths, in the slot that
	// the hash picks. So it has a fixed size, and needs no lock.
	memo [1 << 16]atomic.Uint64
}

var seed = maphash.MakeSeed()

func (v *vocabulary) count(text []byte) float64 { return v.sum(text, wordEnd) }

// sum adds up the counts of a text's pieces.
func (v *vocabulary) sum(text []byte, pieceEnd func([]byte) int) float64 {
	var sixteenths uint64
	for len(text) > 0 {
		end := pieceEnd(text)
		sixteenths += v.countWord(text[:end])
		text = text[end:]
	}
	return float64(sixteenths) / 16
}

func (v *vocabulary) countWord(word []byte) uint64 {
	const countMask = 1<<16 - 1
	hash := maphash.Bytes(seed, word)
	slot := &v.memo[hash&countMask]
	if entry := slot.Load(); entry&^countMask == hash&^countMask {
		return entry & countMask
	}
	sixteenths := uint64(v.tokenize(string(word))*16 + 0.5)
	if sixteenths <= countMask {
		slot.Store(hash&^countMask | sixteenths)
	}
	return sixteenths
}

// wordEnd finds the next place where each of these tokenizers is certain to
// start a token, so that the words' counts add up to the text's.
func wordEnd(text []byte) int {
	for i := 1; i < len(text)-1; i++ {
		switch before, c := text[i-1], text[i]; {
		case c == ' ':
			if next, _ := utf8.DecodeRune(text[i+1:]); !unicode.IsSpace(next) {
				return i
			}
		case c == '<' && before == '\n':
			return i
		case c == '"' || c == '<' || c == ',' || c == '.':
			if 'a' <= before && before <= 'z' {
				return i
			}
		}
	}
	return len(text)
}

// runEnd is like wordEnd for o200k and cl100k alone. It stops after the first run of ASCII letters
// or digits, unless an apostrophe or a character of another script could continue it.
func runEnd(text []byte) int {
	isLetter := func(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	for i := 1; i < len(text); i++ {
		before, c := text[i-1], text[i]
		if c < utf8.RuneSelf && (isLetter(before) && !isLetter(c) && c != '\'' || isDigit(before) && !isDigit(c)) {
			return i
		}
	}
	return len(text)
}
