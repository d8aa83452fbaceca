package call

import (
	"math"
	"strings"
	"unicode/utf8"
)

// Costs are in sixteenths of a token.
const token = 16

// EstimateTokens returns a count meant to be at or above that of any current
// tokenizer, without loading one. It is never above the text's size in bytes.
func EstimateTokens(text string) int {
	_, cost := spend(text, math.MaxInt, false)
	return (cost + token - 1) / token
}

// fitting returns the size of the longest start of text that fits tokens.
func fitting(text string, tokens int) int {
	size, _ := spend(text, tokens*token, true)
	return size
}

// spend reads text until it ends or the next character would pass the budget.
// No byte costs more than a token, so with sizeOnly it stops counting once the budget would pay for all the rest.
func spend(text string, budget int, sizeOnly bool) (size, cost int) {
	var previous rune
	var word uint8
	for size < len(text) {
		if sizeOnly && (len(text)-size)*token <= budget-cost {
			return len(text), cost
		}
		r, width, next := rune(text[size]), 1, 0
		if r < utf8.RuneSelf {
			// Any character outside ASCII comes before it as NUL does: it is no letter, space or punctuation.
			step := asciiSteps[word&3][min(previous, utf8.RuneSelf)&(utf8.RuneSelf-1)][r]
			next, word = int(step.cost), step.word
		} else {
			r, width = utf8.DecodeRuneInString(text[size:])
			next = scriptCost(previous, r, width)
		}
		if next > budget-cost {
			break
		}
		size, cost, previous = size+width, cost+next, r
	}
	return size, cost
}

// freeLetters is how many letters of a word cost next to nothing.
const freeLetters = 3

// asciiSteps holds letterCost and symbolCost for every length of word, previous
// character and character. Looking them up is several times faster than their branches.
var asciiSteps = func() (steps [freeLetters + 1][utf8.RuneSelf][utf8.RuneSelf]struct{ cost, word uint8 }) {
	for word := range steps {
		for previous := range rune(utf8.RuneSelf) {
			for r := range rune(utf8.RuneSelf) {
				cost, nextWord := symbolCost(previous, r), 0
				if isLetter(r) {
					cost, nextWord = letterCost(previous, r, word)
				}
				step := &steps[word][previous][r]
				step.cost, step.word = uint8(cost), uint8(min(nextWord, freeLetters))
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
