package grep

import (
	"bytes"
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/runner/files/grep/greptest"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

type failer interface{ Fatalf(string, ...any) }

// checkAgainstRegexp compares Lines with package regexp on each line. It also
// checks that the DFA passes no line in vain, which would only show as lost speed.
func checkAgainstRegexp(ctx context.Context, t failer, p *Pattern, pattern string, text []byte) {
	reference := regexp.MustCompile(pattern)
	d := newDFA(p.program, p.bounds)
	var got, want [][2]int
	start := 0
	for line := range bytes.Lines(text) {
		match := reference.FindIndex(TrimEnd(line))
		if match != nil {
			want = append(want, [2]int{start, match[0]})
		} else if _, found := d.scan(ctx, line, 0, len(line)); found && d.size <= maxCache {
			t.Fatalf("the DFA of %q passes %q", pattern, line)
		}
		start += len(line)
	}
	for start, at := range p.Lines(ctx, text) {
		got = append(got, [2]int{start, at})
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%q in %.300q: got %.20v, want %.20v", pattern, text, got, want)
	}
}

func mustCompile(t failer, pattern string) *Pattern {
	p, err := Compile(pattern)
	if err != nil {
		t.Fatalf("%q: %v", pattern, err)
	}
	return p
}

func FuzzLines(f *testing.F) {
	for _, pattern := range []string{
		`foo|ba+r`, `(ab)+c?\d`, `(?i)k(elvin|)`, `(?i)é`, `a|.`, `\x{FFFD}`, `^$`, `\bb|^a`, `\B.\r?$`, `(?i)привет`, `[^a]\pL{2}\z`, `(?s)a.*?b`, `o\nb`,
		`(?i)kelvin|bar|o|ПРИВЕТ|--k`, `\w+ \Bbar`,
	} {
		f.Add(pattern, []byte("\u212Aelvin BAAR abab1 É \xff\r\n\r\nfoo\nb ПРИ\u1C80ЕТ a\rb\r\r\n"+strings.Repeat("-", 70)+"Kelvin bar\r"))
	}
	f.Fuzz(func(t *testing.T, pattern string, text []byte) {
		if p, err := Compile(pattern); err == nil {
			checkAgainstRegexp(t.Context(), t, p, pattern, text)
		}
	})
}

func TestLinesAgreeWithRegexp(t *testing.T) {
	pieces := rapid.SampledFrom(append([]string{"\n", "\r\n", "\r", "\xff", "\xd0", "\uFFFD", strings.Repeat("-", 29)}, greptest.Words...))
	testkit.Check(t, func(t *rapid.T) {
		pattern := rapid.SampledFrom([]string{"", "(?i)"}).Draw(t, "flags") + greptest.Pattern("^", "$", `\b`, `\B`, `\A`, `\z`, `\r`, `\W`, `\pL`, `\x{FFFD}`).Draw(t, "pattern")
		text := strings.Join(rapid.SliceOfN(pieces, 50, 300).Draw(t, "text"), "")
		checkAgainstRegexp(t.Context(), t, mustCompile(t, pattern), pattern, []byte(text))
	})
}

func TestANeedleIsFoundAtEveryOffset(t *testing.T) {
	// The filler has the needle's rare bytes, so that both ways of looking for it are used.
	filler := strings.Repeat("xq-q-", 30)
	for _, pattern := range []string{"xqe", "(?i)XQE", "xqe|q-q-q|ab|cdefg"} {
		p := mustCompile(t, pattern)
		for before := range len(filler) {
			for after := range 40 {
				text := filler[:before] + "xqe" + filler[:after]
				if got := p.prefilter.finders[0].index([]byte(text)); got != before {
					t.Fatalf("%s in %q: got %d, want %d", pattern, text, got, before)
				}
			}
		}
	}
}

func TestAPatternWithEndlessStatesTakesBoundedMemory(t *testing.T) {
	const pattern = `[ac][abc]{20}[cd]$`
	random := rand.New(rand.NewPCG(1, 1))
	text := make([]byte, 20_000)
	for i := range text {
		text[i] = "aaaaaaaaaaaaaaaaaaaabbbbbbbbbbbbbbbbbbbbcccccccc\n"[random.IntN(49)]
	}
	p := mustCompile(t, pattern)
	checkAgainstRegexp(t.Context(), t, p, pattern, text)

	d := newDFA(p.program, p.bounds)
	for line := range bytes.Lines(text) {
		d.scan(t.Context(), line, 0, len(line))
	}
	if d.size <= maxCache || d.size > maxCache+4096 {
		t.Fatalf("the cache holds %d bytes, want just over %d", d.size, maxCache)
	}
	// Once it has served its time, the cache makes room for other text.
	d.served = minServed + 1
	if _, found := d.scan(t.Context(), []byte("other text"), 0, 10); found || d.size > maxCache {
		t.Errorf("found is %t, with a cache of %d bytes", found, d.size)
	}
}
