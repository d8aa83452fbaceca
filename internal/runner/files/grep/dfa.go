package grep

import (
	"context"
	"encoding/binary"
	"maps"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
	"unsafe"
)

const (
	// maxCache bounds the bytes that one DFA's states take.
	maxCache = 4 << 20
	// A full cache is emptied only once it has served minServed bytes. A pattern
	// with endless states would otherwise spend all its time in making them.
	minServed = 256 << 10
	// lineEdge is what package syntax takes for the character before a text, and after it.
	lineEdge rune = -1
)

// dfa runs all the threads of a program at once, with one look-up for each character.
// It makes each state and transition when a text first needs it.
type dfa struct {
	program *syntax.Prog
	// bounds split the characters outside ASCII into ranges that the program cannot tell apart.
	bounds []rune
	// twoByteRanges spares the letters of most alphabets a search of bounds.
	twoByteRanges [1 << 11]uint16

	states map[string]*state
	// These have no threads: at the start of a line, after a word character, and after any other.
	start, afterWord, afterOther *state
	// size is the bytes that states takes, and served those that were scanned with it.
	size, served int

	// These are reused by each step.
	seen           []bool
	stack, threads []uint32
	key            []byte
}

// state is a place between two characters of a line.
type state struct {
	// ascii leads on by character, and wide by range. A transition is nil until it is known, and if it ends a match.
	ascii [utf8.RuneSelf]*state
	wide  []*state
	// threads are the instructions at which the matches that have begun go on.
	threads []uint32
	// previous stands for the last character: lineEdge, 'a' for a word character, or ' '. That is all that ^ and \b need.
	previous rune
}

func newDFA(program *syntax.Prog, bounds []rune) *dfa {
	d := &dfa{program: program, bounds: bounds, seen: make([]bool, len(program.Inst))}
	for r := range d.twoByteRanges {
		d.twoByteRanges[r] = uint16(d.rangeOf(rune(r)))
	}
	d.reset()
	return d
}

func (d *dfa) reset() {
	d.states, d.size, d.served = map[string]*state{}, 0, 0
	d.start, d.afterWord, d.afterOther = d.state(nil, lineEdge), d.state(nil, 'a'), d.state(nil, ' ')
}

// scan looks for a match in text, starting at from. It gives up beyond until, once no match is under way. No match starts
// between from and earliest, which is in the line that was found, if any. A line that the cache has no room to decide is found too.
func (d *dfa) scan(ctx context.Context, text []byte, from, until int) (earliest int, found bool) {
	if d.size > maxCache && d.served > minServed {
		d.reset()
	}
	s, at := d.afterOther, from
	if from == 0 || text[from-1] == '\n' {
		s = d.start
	} else if syntax.IsWordChar(rune(text[from-1])) {
		s = d.afterWord
	}
	for s != nil {
		if s, at, earliest = d.follow(s, text, at, earliest, until); at == len(text) || earliest > until {
			break
		}
		r, size := utf8.DecodeRune(text[at:])
		at += size
		// The CR of a line end is left out.
		if r != '\r' || at < len(text) && text[at] != '\n' {
			s = d.next(ctx, s, r)
		}
	}
	d.served += at - from
	if s == nil || at < len(text) {
		return earliest, s == nil
	}
	// The last line may have no end of its own.
	if text[at-1] != '\n' && d.next(ctx, s, '\n') == nil {
		return earliest, true
	}
	return len(text), false
}

// follow takes known transitions for as long as there are any. Nearly all of a scan's time is spent here.
func (d *dfa) follow(s *state, text []byte, at, earliest, until int) (_ *state, _, _ int) {
	for at < len(text) {
		if len(s.threads) == 0 {
			earliest = at
		}
		var next *state
		size := 1
		if b := text[at]; b < utf8.RuneSelf {
			next = s.ascii[b]
		} else if b >= 0xC2 && b < 0xE0 && at+1 < len(text) && !utf8.RuneStart(text[at+1]) {
			next, size = s.wide[d.twoByteRanges[int(b&0x1F)<<6|int(text[at+1]&0x3F)]], 2
		}
		if next == nil || earliest > until {
			break
		}
		s, at = next, at+size
	}
	return s, at, earliest
}

func (d *dfa) rangeOf(r rune) int {
	i, _ := slices.BinarySearch(d.bounds, r+1)
	return i
}

// next returns the state after r. It is nil if a match ends before r, the cache is full or ctx has ended.
func (d *dfa) next(ctx context.Context, s *state, r rune) *state {
	var known **state
	switch {
	case r == '\r':
		// follow must stop at each CR, which may be part of a line end. So its transition is kept with the wide ones.
		known = &s.wide[len(d.bounds)+1]
	case r < utf8.RuneSelf:
		known = &s.ascii[r]
	default:
		known = &s.wide[d.rangeOf(r)]
	}
	if *known == nil && d.size <= maxCache && ctx.Err() == nil {
		*known = d.step(s, r)
	}
	return *known
}

// step works out a transition, by running the threads of s and a new one up to r and over it.
func (d *dfa) step(s *state, r rune) *state {
	if r == '\n' {
		r = lineEdge
	}
	holds := syntax.EmptyOpContext(s.previous, r)
	clear(d.seen)
	d.threads = d.threads[:0]
	d.stack = append(append(d.stack[:0], s.threads...), uint32(d.program.Start))
	for len(d.stack) > 0 {
		pc := d.stack[len(d.stack)-1]
		d.stack = d.stack[:len(d.stack)-1]
		if d.seen[pc] {
			continue
		}
		d.seen[pc] = true
		switch inst := &d.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return nil
		case syntax.InstAlt, syntax.InstAltMatch:
			d.stack = append(d.stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			d.stack = append(d.stack, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				d.stack = append(d.stack, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(r) {
				d.threads = append(d.threads, inst.Out)
			}
		}
	}
	slices.Sort(d.threads)
	switch {
	case r == lineEdge:
		return d.start
	case syntax.IsWordChar(r):
		return d.state(slices.Compact(d.threads), 'a')
	}
	return d.state(slices.Compact(d.threads), ' ')
}

// state returns the one state that has these threads and this previous character.
func (d *dfa) state(threads []uint32, previous rune) *state {
	d.key = append(d.key[:0], byte(previous))
	for _, pc := range threads {
		d.key = binary.LittleEndian.AppendUint32(d.key, pc)
	}
	s := d.states[string(d.key)]
	if s == nil {
		s = &state{wide: make([]*state, len(d.bounds)+2), threads: slices.Clone(threads), previous: previous}
		d.states[string(d.key)] = s
		d.size += int(unsafe.Sizeof(*s)) + len(s.wide)*int(unsafe.Sizeof(s)) + 2*len(d.key)
	}
	return s
}

// runeBounds returns, in order, each character outside ASCII that a pattern may treat unlike the one before it.
func runeBounds(pattern *syntax.Regexp) []rune {
	bounds := map[rune]bool{}
	eachRange(pattern, func(first, last rune) { bounds[first], bounds[last+1] = true, true })
	maps.DeleteFunc(bounds, func(r rune, _ bool) bool { return r <= utf8.RuneSelf || r > unicode.MaxRune })
	return slices.Sorted(maps.Keys(bounds))
}

// eachRange visits the ranges of characters that the parts of a pattern match.
func eachRange(node *syntax.Regexp, visit func(first, last rune)) {
	switch node.Op {
	case syntax.OpLiteral:
		for _, r := range node.Rune {
			for _, variant := range variants(r, node.Flags) {
				visit(variant, variant)
			}
		}
	case syntax.OpCharClass:
		for span := range slices.Chunk(node.Rune, 2) {
			visit(span[0], span[1])
		}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		visit(0, unicode.MaxRune)
	}
	for _, part := range node.Sub {
		eachRange(part, visit)
	}
}

// variants returns the characters that r matches in a literal, itself first.
func variants(r rune, flags syntax.Flags) []rune {
	all := []rune{r}
	for other := unicode.SimpleFold(r); flags&syntax.FoldCase != 0 && other != r; other = unicode.SimpleFold(other) {
		all = append(all, other)
	}
	return all
}
