package schema

import (
	"regexp"
	"regexp/syntax"
	"sync/atomic"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// patternTimeout bounds one match of a pattern that needs backtracking.
const patternTimeout = 250 * time.Millisecond

// matcher is a compiled "pattern".
type matcher interface {
	MatchString(s string) bool
	String() string
}

// compilePattern prefers Go's engine, which takes linear time. What only
// ECMAScript can say, such as lookahead, goes to a backtracking one.
func compilePattern(pattern string) (matcher, error) {
	if re, err := regexp.Compile(pattern); err == nil {
		return re, nil
	}
	return compileBacktracker(pattern)
}

// isPattern reports whether compilePattern would succeed, without unrolling any repetition.
func isPattern(pattern string) bool {
	_, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		_, err = compileBacktracker(pattern)
	}
	return err == nil
}

func compileBacktracker(pattern string) (matcher, error) {
	re, err := regexp2.Compile(pattern, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = patternTimeout
	return &backtracker{Regexp: re}, nil
}

// backtracker refuses a value that it cannot match in time.
type backtracker struct {
	*regexp2.Regexp
	timedOut atomic.Pointer[time.Time]
}

func (b *backtracker) MatchString(s string) bool {
	// Without this pause, an array of slow values would cost a timeout each.
	if at := b.timedOut.Load(); at != nil && time.Since(*at) < 2*patternTimeout {
		return false
	}
	matched, err := b.Regexp.MatchString(s)
	if err != nil {
		b.timedOut.Store(new(time.Now()))
	}
	return matched
}
