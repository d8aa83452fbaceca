package grep

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// With more than maxLiterals, so many places look like one of them that the DFA alone is quicker.
	maxLiterals = 32
	// maxApart is how many needles are quicker to look for one by one than as a set.
	maxApart = 3
	// maxNeedleRunes bounds the cost of each false start.
	maxNeedleRunes = 16
)

// finder returns the first place in a text of what it looks for, or the length of the text.
type finder interface{ index(text []byte) int }

// prefilter finds the places where a match may be, by literal text that every match contains.
type prefilter struct {
	finders []finder
	// leads has the ASCII characters that a match may hold up to the end of its literal.
	leads [utf8.RuneSelf]bool
}

// newPrefilter returns nil for a pattern that has no such literals.
func newPrefilter(pattern *syntax.Regexp) *prefilter {
	literals, leading := requiredLiterals(pattern)
	if len(literals) == 0 {
		return nil
	}
	f := &prefilter{}
	for _, node := range leading {
		f.addLeads(node)
	}
	f.leads['\n'] = false
	var needles []*needle
	var odd []rune
	for _, literal := range literals {
		n, others := newNeedle(literal.Rune[:min(len(literal.Rune), maxNeedleRunes)], literal.Flags)
		needles, odd = append(needles, n), append(odd, others...)
	}
	if len(needles) > maxApart {
		f.finders, needles = []finder{newNeedleSet(needles)}, nil
	}
	slices.Sort(odd)
	for _, r := range slices.Compact(odd) {
		n, _ := newNeedle([]rune{r}, 0)
		n.rarest, n.second = 0, 1 // Such a case is far from the rest of its script, so its first byte is the rare one.
		needles = append(needles, n)
	}
	for _, n := range needles {
		f.finders = append(f.finders, n)
	}
	return f
}

// requiredLiterals returns literals of which every match contains one, and the parts that match up to that one's end.
func requiredLiterals(node *syntax.Regexp) (literals, leading []*syntax.Regexp) {
	switch node.Op {
	case syntax.OpLiteral:
		// A regular expression reads any invalid byte as RuneError.
		if !strings.ContainsRune(string(node.Rune), utf8.RuneError) {
			return []*syntax.Regexp{node}, []*syntax.Regexp{node}
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat:
		if node.Op != syntax.OpRepeat || node.Min > 0 {
			return requiredLiterals(node.Sub[0])
		}
	case syntax.OpConcat:
		for i, part := range node.Sub {
			if found, parts := requiredLiterals(part); shortest(found) > shortest(literals) {
				literals, leading = found, slices.Concat(node.Sub[:i], parts)
			}
		}
	case syntax.OpAlternate:
		for _, branch := range node.Sub {
			found, parts := requiredLiterals(branch)
			literals, leading = append(literals, found...), append(leading, parts...)
			if len(found) == 0 || len(literals) > maxLiterals {
				return nil, nil
			}
		}
	}
	return literals, leading
}

func shortest(literals []*syntax.Regexp) int {
	if len(literals) == 0 {
		return 0
	}
	return len(slices.MinFunc(literals, func(a, b *syntax.Regexp) int { return len(a.Rune) - len(b.Rune) }).Rune)
}

func (f *prefilter) addLeads(node *syntax.Regexp) {
	eachRange(node, func(first, last rune) {
		for r := first; r <= last && r < utf8.RuneSelf; r++ {
			f.leads[r] = true
		}
	})
}

// haystack remembers where each finder's next place is, so that none passes over the same text twice.
type haystack struct {
	*prefilter
	text   []byte
	places []int
}

// next returns the first literal's place from an offset on, or the length of the text, and
// an offset before which no match starts. The offset may only grow.
func (h *haystack) next(from int) (earliest, place int) {
	for i, f := range h.finders {
		if i == len(h.places) {
			h.places = append(h.places, -1)
		}
		if h.places[i] < from {
			h.places[i] = from + f.index(h.text[from:])
		}
	}
	place = slices.Min(h.places)
	earliest = place
	for earliest > from && place < len(h.text) && (h.text[earliest-1] >= utf8.RuneSelf || h.leads[h.text[earliest-1]]) {
		earliest--
	}
	return earliest, place
}
