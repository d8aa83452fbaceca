package files

import (
	"bytes"
	"context"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	maxPattern = 4096
	// Matching takes memory for each step of the expanded pattern, times its groups.
	maxPatternSteps = 10_000
	maxGroups       = 100
	// maxClues is where looking for each clue stops being quicker than matching.
	maxClues = 64
	// slowLine is the length from which matching one line can take long enough to need cancelling.
	slowLine = 4096
)

// matcher finds a pattern in lines. Looking first for the text that any match
// must hold is many times faster than running the expression on every line.
type matcher struct {
	ctx        context.Context
	expression *regexp.Regexp
	// clues is empty, or every match holds one of them.
	clues  []clue
	folded []byte
}

// clue is literal text. If fold is set, it is in lower case and stands for any.
type clue struct {
	text []byte
	fold bool
}

func newMatcher(ctx context.Context, pattern string, ignoreCase bool) (*matcher, error) {
	if pattern == "" || len(pattern) > maxPattern {
		return nil, refuse(call.InvalidArguments, "pattern must be 1 to %d bytes long.", maxPattern)
	}
	if ignoreCase {
		pattern = "(?i)" + pattern
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, refuse(call.InvalidArguments,
			`pattern is not valid: %v. Put \ before a literal ( [ { . * + or ?. There is no lookaround or backreference.`, err)
	}
	if steps(parsed) > maxPatternSteps || parsed.MaxCap() > maxGroups {
		return nil, refuse(call.InvalidArguments,
			"pattern is too complex: it may have %d groups, and repeat to %d characters. Use * or + for a large count.", maxGroups, maxPatternSteps)
	}
	expression, err := regexp.Compile(pattern)
	return &matcher{ctx: ctx, expression: expression, clues: cluesOf(parsed)}, err
}

// steps estimates the size of a pattern once its counts, such as {1000}, are written out.
func steps(node *syntax.Regexp) int {
	size := 0
	for _, part := range node.Sub {
		size += steps(part)
	}
	switch node.Op {
	case syntax.OpLiteral:
		return len(node.Rune)
	case syntax.OpRepeat:
		return size * max(node.Min, node.Max, 1)
	}
	return size + 1
}

func cluesOf(node *syntax.Regexp) (clues []clue) {
	switch node.Op {
	case syntax.OpLiteral:
		// An expression takes any invalid byte for RuneError, and folds more than ASCII.
		fold := node.Flags&syntax.FoldCase != 0
		if slices.Contains(node.Rune, utf8.RuneError) || fold && slices.Max(node.Rune) >= utf8.RuneSelf {
			return nil
		}
		if fold {
			return []clue{{bytes.ToLower([]byte(string(node.Rune))), true}}
		}
		return []clue{{text: []byte(string(node.Rune))}}
	case syntax.OpCapture, syntax.OpPlus:
		return cluesOf(node.Sub[0])
	case syntax.OpConcat:
		for _, part := range node.Sub {
			if found := cluesOf(part); shortest(found) > shortest(clues) {
				clues = found
			}
		}
	case syntax.OpAlternate:
		for _, branch := range node.Sub {
			found := cluesOf(branch)
			if len(found) == 0 || len(clues) > maxClues {
				return nil
			}
			clues = append(clues, found...)
		}
	}
	return clues
}

func shortest(clues []clue) int {
	if len(clues) == 0 {
		return 0
	}
	return len(slices.MinFunc(clues, func(a, b clue) int { return len(a.text) - len(b.text) }).text)
}

// find returns where the first match starts, or -1.
func (m *matcher) find(line []byte) int {
	if !m.mayMatch(line) {
		return -1
	}
	var match []int
	if len(line) < slowLine {
		match = m.expression.FindIndex(line)
	} else {
		match = m.expression.FindReaderIndex(cancellable{m.ctx, bytes.NewReader(line)})
	}
	if match == nil || m.ctx.Err() != nil {
		return -1
	}
	return match[0]
}

// mayMatch is false if no line of text can match.
func (m *matcher) mayMatch(text []byte) bool {
	return len(m.clues) == 0 || slices.ContainsFunc(m.clues, func(c clue) bool { return m.mayHold(text, c) })
}

func (m *matcher) mayHold(line []byte, c clue) bool {
	if !c.fold {
		return bytes.Contains(line, c.text)
	}
	m.folded = append(m.folded[:0], line...)
	for i, b := range m.folded {
		if b >= utf8.RuneSelf {
			return true // The Kelvin sign, for one, folds to k.
		}
		if b >= 'A' && b <= 'Z' {
			m.folded[i] += 'a' - 'A'
		}
	}
	return bytes.Contains(m.folded, c.text)
}

type cancellable struct {
	ctx  context.Context
	text *bytes.Reader
}

func (c cancellable) ReadRune() (rune, int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, 0, err
	}
	return c.text.ReadRune()
}
