package grep

import "math/bits"

// window is how many bytes of each needle a set looks for.
const window = 4

// needleSet looks for many needles in one pass, by the shift-or method. The needles are dealt into eight groups,
// and each byte of the state has a bit for each group. A bit is clear while the text fits the start of such a needle.
type needleSet struct {
	groups [8][]*needle
	// misfits has, for a byte of text, a byte for each place in the window: the groups that cannot have it there.
	misfits [256]uint64
}

func newNeedleSet(needles []*needle) *needleSet {
	s := &needleSet{}
	for b := range s.misfits {
		s.misfits[b] = 1<<(8*window) - 1
	}
	for i, n := range needles {
		group := i % len(s.groups)
		s.groups[group] = append(s.groups[group], n)
		for place := range window {
			for b := range s.misfits {
				if place >= len(n.text) || byte(b)|n.loose[place] == n.text[place] {
					s.misfits[b] &^= 1 << (8*place + group)
				}
			}
		}
	}
	return s
}

func (s *needleSet) index(text []byte) int {
	state, at := ^uint64(0), 0
	for {
		var fits uint32
		if state, at, fits = s.skip(text, state, at); fits == 0 {
			break
		}
		// The highest byte is for the window that ended first.
		for fits = bits.ReverseBytes32(fits); fits != 0; fits &= fits - 1 {
			bit := bits.TrailingZeros32(fits)
			if start := at - 3 - window + bit/8; s.groupStarts(bit%8, text[start:]) {
				return start
			}
		}
	}
	// No window was completed for the last few places.
	for start := max(at-window+1, 0); start < len(text); start++ {
		for group := range s.groups {
			if s.groupStarts(group, text[start:]) {
				return start
			}
		}
	}
	return len(text)
}

// skip takes in four bytes at a time, until a window that ends among them fits some groups, or fewer are left.
func (s *needleSet) skip(text []byte, state uint64, at int) (_ uint64, _ int, fits uint32) {
	for at+4 <= len(text) {
		b := text[at : at+4 : at+4]
		state = state<<32 | (s.misfits[b[0]]<<24 | s.misfits[b[1]]<<16 | (s.misfits[b[2]]<<8 | s.misfits[b[3]]))
		at += 4
		if fits = ^uint32(state >> (8 * (window - 1))); fits != 0 {
			break
		}
	}
	return state, at, fits
}

func (s *needleSet) groupStarts(group int, text []byte) bool {
	for _, n := range s.groups[group] {
		if n.starts(text) {
			return true
		}
	}
	return false
}
