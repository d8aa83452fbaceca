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
	// maxLiterals is where looking for each literal stops being quicker than matching.
	maxLiterals = 64
	// slowLine is the length from which matching one line can take long enough to need cancelling.
	slowLine = 4096
)

// matcher finds a pattern in lines. It first looks for literal text that every match must contain, which is many
// times faster than running the expression on each line.
type matcher struct {
	ctx        context.Context
	expression *regexp.Regexp
	// Every match contains one of literals, unless there are none.
	literals []literal
	folded   []byte
}

// literal is text in a pattern. If fold is set, it is in lower case and matches either case.
type literal struct {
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
	return &matcher{ctx: ctx, expression: expression, literals: requiredLiterals(parsed)}, err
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

func requiredLiterals(node *syntax.Regexp) (literals []literal) {
	switch node.Op {
	case syntax.OpLiteral:
		// A regular expression reads any invalid byte as RuneError, and folds the case of more than ASCII.
		fold := node.Flags&syntax.FoldCase != 0
		if slices.Contains(node.Rune, utf8.RuneError) || fold && slices.Max(node.Rune) >= utf8.RuneSelf {
			return nil
		}
		if fold {
			return []literal{{bytes.ToLower([]byte(string(node.Rune))), true}}
		}
		return []literal{{text: []byte(string(node.Rune))}}
	case syntax.OpCapture, syntax.OpPlus:
		return requiredLiterals(node.Sub[0])
	case syntax.OpConcat:
		for _, part := range node.Sub {
			if found := requiredLiterals(part); shortest(found) > shortest(literals) {
				literals = found
			}
		}
	case syntax.OpAlternate:
		for _, branch := range node.Sub {
			found := requiredLiterals(branch)
			if len(found) == 0 || len(literals) > maxLiterals {
				return nil
			}
			literals = append(literals, found...)
		}
	}
	return literals
}

func shortest(literals []literal) int {
	if len(literals) == 0 {
		return 0
	}
	return len(slices.MinFunc(literals, func(a, b literal) int { return len(a.text) - len(b.text) }).text)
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
	return len(m.literals) == 0 || slices.ContainsFunc(m.literals, func(c literal) bool { return m.mayHold(text, c) })
}

func (m *matcher) mayHold(line []byte, c literal) bool {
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
