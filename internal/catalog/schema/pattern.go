package schema

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// Limits on one match of a pattern that needs backtracking.
const (
	patternTimeout = 250 * time.Millisecond
	maxBacktracks  = 1 << 20
)

// maxPatternSize bounds all of a schema's patterns together, since a{1000} compiles to 1,000 instructions.
const maxPatternSize = 500_000

// These find constructs in a pattern's source.
var (
	characterClass = regexp.MustCompile(`\\[wWdDsSbB]`)
	ignoresCase    = regexp.MustCompile(`\(\?[msU]*i`)
	wideRange      = regexp.MustCompile(`-(?:\\x\{[[:xdigit:]]{4}|[^\x00-\x{7FF}])`)
)

// ErrSlowPattern means that a match was abandoned, so its answer is unknown.
var ErrSlowPattern = errors.New("a text takes too long to match against its pattern")

// Pattern is a compiled "pattern". It is safe for concurrent use.
type Pattern struct {
	// Size is the most work that one byte of text costs. It is 0 for a pattern
	// that needs backtracking, whose cost is known only afterwards.
	Size         int
	source       string
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

// compilePattern prefers Go's engine, which takes linear time. What only
// ECMAScript can say, such as lookahead, goes to a backtracking one.
func compilePattern(source string) (*Pattern, error) {
	if re, err := regexp.Compile(source); err == nil {
		return &Pattern{Size: patternSize(source), source: source, linear: re}, nil
	}
	return compileBacktracking(source, regexp2.ECMAScript|regexp2.Unicode)
}

// compileUnicodePattern lets \w, \d, \s and \b cover every script, as Python, Rust and .NET do.
func compileUnicodePattern(source string) (*Pattern, error) {
	if characterClass.MatchString(source) {
		if p, err := compileBacktracking(source, regexp2.None); err == nil {
			return p, nil
		}
	}
	return compilePattern(source)
}

func compileBacktracking(source string, options regexp2.RegexOptions) (*Pattern, error) {
	re, err := regexp2.Compile(source, options, regexp2.OptionMaxBacktrackingStackSize(maxBacktracks))
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = patternTimeout
	return &Pattern{source: source, backtracking: re}, nil
}

func (p *Pattern) String() string { return p.source }

// Match reports whether the text contains a match. Its only error is ErrSlowPattern.
func (p *Pattern) Match(text string) (bool, error) {
	if p.linear != nil {
		return p.linear.MatchString(text), nil
	}
	matched, err := p.backtracking.MatchString(text)
	if err != nil {
		return false, ErrSlowPattern
	}
	return matched, nil
}

// MatchString is Match for the validator, whose interface has no error. It panics
// with ErrSlowPattern, because false would accept the value under "not".
func (p *Pattern) MatchString(text string) bool {
	matched, err := p.Match(text)
	if err != nil {
		panic(err)
	}
	return matched
}

// isPattern reports whether compilePattern would succeed, without unrolling any repetition.
func isPattern(source string) bool {
	_, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		_, err = compileBacktracking(source, regexp2.ECMAScript|regexp2.Unicode)
	}
	return err == nil
}

// patternSize estimates a pattern's compiled size.
func patternSize(source string) int {
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return 8 * len(source) // The backtracking engine unrolls nothing, but recurses on nested groups.
	}
	return unrolledSize(parsed)
}

func unrolledSize(re *syntax.Regexp) int {
	size := 1 + len(re.Rune)
	if re.Op == syntax.OpCharClass {
		size = 1 + len(re.Rune)/16 // A class is one instruction, with a table of ranges.
	}
	for _, sub := range re.Sub {
		size += unrolledSize(sub)
	}
	return size * max(1, re.Min, re.Max)
}

func checkPatternSizes(root *Node) error {
	total := 0
	add := func(source string) {
		if ignoresCase.MatchString(source) {
			// Go's parser visits every character of such a range, which takes milliseconds.
			total += 10_000 * len(wideRange.FindAllStringIndex(source, -1))
		}
		if source != "" && total <= maxPatternSize {
			total += patternSize(source)
		}
	}
	root.Walk(func(s *Node) {
		add(s.Get("pattern").Str())
		for _, m := range s.Get("patternProperties").Fields() {
			add(m.Key)
		}
	})
	if total > maxPatternSize {
		return fmt.Errorf("the schema's patterns compile to more than %d instructions: use maxLength in place of long repetitions, and no (?i) on wide ranges", maxPatternSize)
	}
	return nil
}
