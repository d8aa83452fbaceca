// Package grep finds the lines of a text that match a regular expression.
//
// Package regexp has the last word on every match, but reads only tens of megabytes a second. So two filters go
// first, each of which may pass a line that does not match and never drops one that does: a search for literal text
// that every match contains, and then a DFA.
package grep

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"regexp"
	"regexp/syntax"
	"sync"
)

// Matching takes memory for each step of the expanded pattern, times its groups.
const (
	MaxSteps  = 10_000
	MaxGroups = 100
)

const (
	// slowLine is the length from which matching one line can take long enough to need cancelling.
	slowLine = 4096
	// minScan is how far the DFA reads beyond a literal, so that a very common one does not make it stop and start all the time.
	minScan = 16
)

// ErrTooComplex is the error for a pattern over MaxSteps or MaxGroups.
var ErrTooComplex = errors.New("the pattern is too complex")

// Pattern is a compiled regular expression. It is safe for concurrent use.
type Pattern struct {
	expression *regexp.Regexp
	// prefilter may be nil.
	prefilter *prefilter
	program   *syntax.Prog
	bounds    []rune

	// A DFA changes as it runs, so each goroutine borrows one. A sync.Pool would keep them for a collection after the search.
	mu   sync.Mutex
	idle []*dfa
}

// Compile reads a pattern in the syntax of package regexp.
func Compile(pattern string) (*Pattern, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	if steps(parsed) > MaxSteps || parsed.MaxCap() > MaxGroups {
		return nil, ErrTooComplex
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	p := &Pattern{prefilter: newPrefilter(parsed), program: program, bounds: runeBounds(parsed)}
	// Only a match's start is wanted, and without greed .* need not run to the end of a long line.
	p.expression, err = regexp.Compile("(?U)" + pattern)
	return p, err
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

// Lines yields where each matching line starts in text, and where its first match starts in that line.
// Each line is matched alone, as TrimEnd leaves it. It stops early once ctx ends.
func (p *Pattern) Lines(ctx context.Context, text []byte) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		d := p.borrow()
		defer p.giveBack(d)
		literals := haystack{prefilter: p.prefilter, text: text}
		for from := 0; from < len(text) && ctx.Err() == nil; {
			until := len(text)
			if p.prefilter != nil {
				if from, until = literals.next(from); until == len(text) {
					return
				}
			}
			earliest, found := d.scan(ctx, text, from, until+minScan)
			if from = earliest; !found {
				continue
			}
			start, end := lineAround(text, earliest)
			if at := p.find(ctx, TrimEnd(text[start:end]), earliest-start); at >= 0 && !yield(start, at) {
				return
			}
			from = end
		}
	}
}

func (p *Pattern) borrow() (d *dfa) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return newDFA(p.program, p.bounds)
	}
	d, p.idle = p.idle[len(p.idle)-1], p.idle[:len(p.idle)-1]
	return d
}

func (p *Pattern) giveBack(d *dfa) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, d)
}

// TrimEnd returns a line without its LF or CRLF.
func TrimEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

// LastLine returns the offset after the last LF of text, or 0.
func LastLine(text []byte) int {
	// Only the forward search has vector instructions, so it rules out most of a long line.
	const stride = 512
	for len(text) > stride && bytes.IndexByte(text[len(text)-stride:], '\n') < 0 {
		text = text[:len(text)-stride]
	}
	return bytes.LastIndexByte(text, '\n') + 1
}

// lineAround returns the bounds of the line that holds an offset, with its line end.
func lineAround(text []byte, at int) (start, end int) {
	start = LastLine(text[:at])
	if length := bytes.IndexByte(text[at:], '\n'); length >= 0 {
		return start, at + length + 1
	}
	return start, len(text)
}

// find returns where the first match starts, or -1. None starts before earliest.
func (p *Pattern) find(ctx context.Context, line []byte, earliest int) int {
	// The byte before earliest is kept for ^ and \b to look at. A match at that byte only comes of cutting the line there.
	skipped := max(min(earliest, len(line))-1, 0)
	var match []int
	if rest := line[skipped:]; len(rest) < slowLine {
		match = p.expression.FindIndex(rest)
	} else {
		match = p.expression.FindReaderIndex(cancellable{ctx, bytes.NewReader(rest)})
	}
	switch {
	case match == nil || ctx.Err() != nil:
		return -1
	case match[0] == 0 && skipped > 0:
		return p.find(ctx, line, 0)
	}
	return skipped + match[0]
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
