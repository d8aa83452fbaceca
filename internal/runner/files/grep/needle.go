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

// commonBytes are roughly in the order of their frequency in code and prose. Any other byte is rarer.
const commonBytes = " etrnisao\tlcd0up,m\"f_.h/g1()=:-b2yvx'*ESTARCI3w4;kN{}OPD68L5MF97"

// needle is literal text, in which some bits may not count: those in which its letters differ from their other cases.
type needle struct {
	// text has all the bits of loose set.
	text, loose []byte
	// rarest and second are the places of the two bytes that are looked for first.
	rarest, second int
}

// newNeedle also returns the other cases that it does not find: those of another length, as the Kelvin sign is of k.
func newNeedle(literal []rune, flags syntax.Flags) (_ *needle, odd []rune) {
	text := []byte(string(literal))
	loose := make([]byte, len(text))
	for at, r := range string(literal) {
		for _, variant := range variants(r, flags) {
			if utf8.RuneLen(variant) != utf8.RuneLen(r) {
				odd = append(odd, variant)
				continue
			}
			for i, b := range []byte(string(variant)) {
				loose[at+i] |= b ^ text[at+i]
			}
		}
	}
	places := make([]int, len(text))
	for i := range text {
		text[i], places[i] = text[i]|loose[i], i
	}
	slices.SortStableFunc(places, func(a, b int) int { return cmp.Compare(rarity(text[b]), rarity(text[a])) })
	return &needle{text: text, loose: loose, rarest: places[0], second: places[min(1, len(places)-1)]}, odd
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
		if at += n.skip(text[at:]); n.starts(text[at:]) {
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

// starts reports whether text starts with the needle.
func (n *needle) starts(text []byte) bool {
	for i, b := range n.text {
		if i == len(text) || text[i]|n.loose[i] != b {
			return false
		}
	}
	return true
}
