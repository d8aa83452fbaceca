package call

import (
	"strings"
	"unicode/utf8"
)

// Costs are in sixteenths of a token.
const token = 16

// EstimateTokens returns a count meant to be at or above that of any current
// tokenizer, without loading one. It is never above the text's size in bytes.
func EstimateTokens(text string) int { return TokensUpTo([]byte(text), len(text)) }

// TokensUpTo is EstimateTokens for a text that may be far too long. Past limit, it stops counting and returns limit+1.
func TokensUpTo(text []byte, limit int) int {
	size, cost := spend(text, limit*token)
	if size < len(text) {
		return limit + 1
	}
	return (cost + token - 1) / token
}

// fitting returns the size of the longest start of text that fits tokens.
func fitting(text string, tokens int) int {
	if len(text) <= tokens {
		return len(text)
	}
	size, _ := spend([]byte(text), tokens*token)
	return size
}

// spend reads text until it ends or the next character would pass the budget.
func spend(text []byte, budget int) (size, cost int) {
	for previous := rune(0); size < len(text); {
		r, width := utf8.DecodeRune(text[size:])
		next := 0
		if r < utf8.RuneSelf {
			width, next = spendASCII(text[size:], budget-cost)
		} else {
			next = scriptCost(previous, r, width)
		}
		if width == 0 || next > budget-cost {
			break
		}
		size, cost, previous = size+width, cost+next, r
	}
	return size, cost
}

// spendASCII is spend for a run of ASCII. What comes before the run counts as NUL does: it is no letter, space or punctuation.
func spendASCII(text []byte, budget int) (size, cost int) {
	var previous byte
	var step uint64
	for i, c := range text {
		if c >= utf8.RuneSelf {
			return i, cost
		}
		step = asciiSteps[previous%utf8.RuneSelf][c] >> (step % 64)
		next := cost + int(uint8(step>>8))
		if next > budget {
			return i, cost
		}
		cost, previous = next, c
	}
	return len(text), cost
}

// freeLetters is how many letters of a word cost next to nothing.
const freeLetters = 3

// asciiSteps holds letterCost and symbolCost for each pair of characters, as a 16-bit step for each length of word.
// A step's high byte is its cost, and its low byte is the shift that picks the next step. No lookup then has to wait
// for the last one, which makes this several times faster than a table that is indexed by the length.
var asciiSteps = func() (steps [utf8.RuneSelf][utf8.RuneSelf]uint64) {
	const stepBits = 16
	for previous := range rune(utf8.RuneSelf) {
		for r := range rune(utf8.RuneSelf) {
			cost, nextWord := symbolCost(previous, r), 0
			for word := range freeLetters + 1 {
				if isLetter(r) {
					cost, nextWord = letterCost(previous, r, word)
				}
				steps[previous][r] |= uint64(cost<<8|min(nextWord, freeLetters)*stepBits) << (word * stepBits)
			}
		}
	}
	return steps
}()

// letterCost charges little for words and much for random letters, and tells them
// apart by their pairs of letters. word is how many letters the current token has so far.
func letterCost(previous, r rune, word int) (cost, nextWord int) {
	switch {
	case previous == ' ':
		return token / 16, 1 // The space was counted as a token, and the word joins it.
	case !isLetter(previous), isUpper(r) && !isUpper(previous):
		return token, 1
	case !commonPair(previous, r):
		return token * 7 / 8, 1
	case isUpper(r):
		return token / 2, word + 1
	case word < freeLetters:
		return token / 16, word + 1
	default:
		return token * 3 / 16, word + 1
	}
}

// symbolCost prices digits singly, as Qwen and Gemini do.
func symbolCost(previous, r rune) int {
	switch {
	case previous == ' ' && r == ' ':
		return token / 8
	case r == previous && strings.ContainsRune("-=*#._/\t\n", r):
		return token / 2
	case previous == ' ' && isPunctuation(r): // The space joins this token.
		return token / 4
	case isPunctuation(previous) && (isPunctuation(r) || r == '\n'):
		return token * 3 / 4
	default:
		return token
	}
}

// scriptCost is a token for each byte, the worst case, except for the scripts
// that every large vocabulary covers.
func scriptCost(previous, r rune, width int) int {
	switch {
	case r >= 'А' && r <= 'я':
		return token
	case r >= '\u3000' && r <= '\u30FF', r >= '\u4E00' && r <= '\u9FFF', r >= '\uAC00' && r <= '\uD7A3':
		return 2 * token
	case r >= '\u0900' && r <= '\u09FF', r >= '\u0E00' && r <= '\u0E7F': // Devanagari, Bengali and Thai.
		return 2 * token
	case r == previous && r >= '\u2500' && r <= '\u259F': // Rules and bars.
		return 2 * token
	default:
		return width * token
	}
}

func isUpper(r rune) bool  { return r >= 'A' && r <= 'Z' }
func isLetter(r rune) bool { return isUpper(r) || r >= 'a' && r <= 'z' }

func isPunctuation(r rune) bool { return r > ' ' && r <= '~' && !isLetter(r) && (r < '0' || r > '9') }

func commonPair(first, second rune) bool {
	return followerSets[(first|' ')-'a']&(1<<((second|' ')-'a')) != 0
}

// followerSets holds, for each letter, those that often follow it in English and in code.
var followerSets = func() (sets [26]uint32) {
	for first, followers := range [26]string{
		"bcdgiklmnprstuvy", "aeilouy", "aehiklortu", "aeiosu", "acdeflmnprstvwx", "aefioru", "aehior",
		"aeiot", "acdefglmnoprstvz", "s", "ei", "adeilostuy", "abeimop", "acdegiost",
		"cdfklmnoprstuvw", "aeloprtu", "u", "acdegimnorstuy", "acehiopstu", "aehiorstuy", "aceilmnprst",
		"aei", "aehio", "pt", "ops", "e",
	} {
		for _, second := range followers {
			sets[first] |= 1 << (second - 'a')
		}
	}
	return sets
}()
