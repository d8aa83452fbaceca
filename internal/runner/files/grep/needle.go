package grep

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// maxNeedles is where a pass over the text for each needle stops being quicker than one pass of the DFA.
	maxNeedles = 12
	// maxNeedleRunes bounds the cost of each false start.
	maxNeedleRunes = 16
	// commonBytes are roughly in the order of their frequency in code and prose. Any other byte is rarer.
	commonBytes = " etrnisao\tlcd0up,m\"f_.h/g1()=:-b2yvx'*ESTARCI3w4;kN{}OPD68L5MF97"
)

// needle is literal text, in which some bits may not count: those in which its letters differ from their other cases.
type needle struct {
	// text has all the bits of loose set.
	text, loose []byte
	// rarest and second are the places of the two bytes that are looked for first.
	rarest, second int
}

// requiredNeedles returns needles of which every match contains one, or none if it finds no such few.
func requiredNeedles(pattern *syntax.Regexp) (needles []needle) {
	var odd []rune
	for _, literal := range requiredLiterals(pattern) {
		var text, loose []byte
		for _, r := range literal.Rune[:min(len(literal.Rune), maxNeedleRunes)] {
			at := len(text)
			text = utf8.AppendRune(text, r)
			loose = append(loose, make([]byte, len(text)-at)...)
			for _, variant := range variants(r, literal.Flags) {
				// A case of another length, as the Kelvin sign is of k, shifts the rest. It becomes a needle of its own.
				if utf8.RuneLen(variant) != utf8.RuneLen(r) {
					odd = append(odd, variant)
					continue
				}
				for i, b := range []byte(string(variant)) {
					loose[at+i] |= b ^ text[at+i]
				}
			}
		}
		needles = append(needles, newNeedle(text, loose))
	}
	slices.Sort(odd)
	for _, r := range slices.Compact(odd) {
		needles = append(needles, newNeedle([]byte(string(r)), make([]byte, utf8.RuneLen(r))))
	}
	if len(needles) > maxNeedles {
		return nil
	}
	return needles
}

// requiredLiterals returns literals of which every match contains one.
func requiredLiterals(node *syntax.Regexp) (literals []*syntax.Regexp) {
	switch node.Op {
	case syntax.OpLiteral:
		// A regular expression reads any invalid byte as RuneError.
		if !strings.ContainsRune(string(node.Rune), utf8.RuneError) {
			return []*syntax.Regexp{node}
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat:
		if node.Op != syntax.OpRepeat || node.Min > 0 {
			return requiredLiterals(node.Sub[0])
		}
	case syntax.OpConcat:
		for _, part := range node.Sub {
			if found := requiredLiterals(part); shortest(found) > shortest(literals) {
				literals = found
			}
		}
	case syntax.OpAlternate:
		for _, branch := range node.Sub {
			found := requiredLiterals(branch)
			if literals = append(literals, found...); len(found) == 0 || len(literals) > maxNeedles {
				return nil
			}
		}
	}
	return literals
}

func shortest(literals []*syntax.Regexp) int {
	if len(literals) == 0 {
		return 0
	}
	return len(slices.MinFunc(literals, func(a, b *syntax.Regexp) int { return len(a.Rune) - len(b.Rune) }).Rune)
}

func newNeedle(text, loose []byte) needle {
	places := make([]int, len(text))
	for i := range text {
		text[i], places[i] = text[i]|loose[i], i
	}
	slices.SortStableFunc(places, func(a, b int) int { return cmp.Compare(rarity(text[b]), rarity(text[a])) })
	return needle{text: text, loose: loose, rarest: places[0], second: places[min(1, len(places)-1)]}
}

func rarity(b byte) int {
	if rank := strings.IndexByte(commonBytes, b); rank >= 0 {
		return rank
	}
	// The letters of a script share their first bytes.
	if b >= 0xC0 {
		return len(commonBytes)
	}
	return len(commonBytes) + 1
}

// index returns where the needle first is in text, or the length of text.
func (n *needle) index(text []byte) int {
	at, starts := 0, len(text)-len(n.text)+1
	// IndexByte has vector instructions, and is the quickest for as long as the byte proves rare.
	for misses := 0; n.loose[n.rarest] == 0 && at < starts && misses < 4+at/256; misses++ {
		skip := bytes.IndexByte(text[at+n.rarest:starts+n.rarest], n.text[n.rarest])
		if skip < 0 {
			return len(text)
		}
		if at += skip; n.starts(text[at:]) {
			return at
		}
		at++
	}
	for ; at < starts; at++ {
		if at += n.skip(text[at:]); at < starts && n.starts(text[at:]) {
			return at
		}
	}
	return len(text)
}

// skip returns how many places it can rule out at the start of text, by testing two bytes of the needle at eight places at once.
func (n *needle) skip(text []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	a, b := text[n.rarest:], text[n.second:]
	wantA, wantB := ones*uint64(n.text[n.rarest]), ones*uint64(n.text[n.second])
	strict := ones * uint64(^(n.loose[n.rarest] | n.loose[n.second]))
	// hits sets the high bit of the first byte at which both agree, and of none before it.
	hits := func(a, b []byte) uint64 {
		differ := (binary.LittleEndian.Uint64(a) ^ wantA | (binary.LittleEndian.Uint64(b) ^ wantB)) & strict
		return (differ - ones) &^ differ & highs
	}
	at := 0
	for end := min(len(a), len(b)) - 32; at <= end; at += 32 {
		a, b := a[at:at+32:at+32], b[at:at+32:at+32]
		if hits(a, b)|hits(a[8:], b[8:])|hits(a[16:], b[16:])|hits(a[24:], b[24:]) == 0 {
			continue
		}
		for i := 0; ; i += 8 {
			if found := hits(a[i:], b[i:]); found != 0 {
				return at + i + bits.TrailingZeros64(found)/8
			}
		}
	}
	return at
}

// starts reports whether text, which is long enough, starts with the needle.
func (n *needle) starts(text []byte) bool {
	for i, b := range n.text {
		if text[i]|n.loose[i] != b {
			return false
		}
	}
	return true
}

// haystack remembers where each needle is next, so that none passes over the same text twice.
type haystack struct {
	text    []byte
	needles []needle
	places  [maxNeedles]int
}

// next returns the first place of any needle from an offset on, or the length of the text. The offset only grows.
func (h *haystack) next(from int) int {
	for i := range h.needles {
		if from == 0 || h.places[i] < from {
			h.places[i] = from + h.needles[i].index(h.text[from:])
		}
	}
	return slices.Min(h.places[:len(h.needles)])
}
