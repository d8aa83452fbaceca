package call

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/testkit"
)

func printed(status Status, stdout, stderr string) Result {
	return Result{Status: status, Content: Streams(Output{Head: stdout}, Output{Head: stderr})}
}

func (r Result) exiting(code int) Result {
	r.ExitCode = &code
	return r
}

func serversText(text string) Block {
	quoted, _ := json.Marshal(text)
	return Block{Kind: Text, JSON: []byte(`{"type":"text","text":` + string(quoted) + `}`)}
}

var image = Block{Kind: Image, JSON: []byte(`{"type":"image"}`)}

func TestText(t *testing.T) {
	killed := printed(Timeout, "so far\n", "").WithNote("Up.")
	killed.Signal = "SIGTERM"
	for want, r := range map[string]Result{
		"hello\n":                            printed(OK, "hello\n", "").exiting(0),
		"no line end":                        {Status: OK, Content: Streams(Output{Head: "no line", Tail: " end"}, Output{})},
		"[no output]":                        printed(OK, "\n", "").exiting(0),
		"[failed, with no output]":           {Status: Failed},
		"[busy]":                             {Status: Busy},
		"[exit code 1]":                      printed(OK, "", "").exiting(1),
		"a\n[stderr]\nb\n[exit code 2]":      printed(Failed, "a", "b\n").exiting(2),
		"so far\n[killed by SIGTERM]\n[Up.]": killed,
		"one\ntwo":                           {Status: OK, Content: []Block{serversText("one"), image, serversText("two")}},
		"50%\r100%\x1b[1m\b":                 {Status: OK, Content: []Block{serversText("50%\r100%\x1b[1m\b")}},
		"[the result is not text]":           {Status: OK, Content: []Block{image}},
	} {
		if got, truncated := r.Text(1000); got != want || truncated {
			t.Errorf("got %q, %t, want %q", got, truncated, want)
		}
	}
	got, truncated := Result{Status: OK, Content: Streams(Output{Head: "a", Omitted: 7, Tail: "z"}, Output{})}.Text(0)
	if got != "a\n[... 7 bytes omitted ...]\nz" || !truncated {
		t.Errorf("got %q, %t", got, truncated)
	}
}

func TestAServersBlocksKeepTheirOrderAndBytesUnlessTheyAreCut(t *testing.T) {
	for _, lines := range []int{1, 100} {
		r := Result{Status: OK, Content: []Block{image, serversText(numberedLines(lines)), image, serversText("end")}}
		if got, truncated := r.Fit(5000); !reflect.DeepEqual(got, r.Content) || truncated {
			t.Errorf("got %s", TextOf(got))
		}
		if got, _ := r.WithNote("Mind.").Fit(5000); !reflect.DeepEqual(got, append(r.Content, TextBlock("[Mind.]"))) {
			t.Errorf("with a note: got %s", TextOf(got))
		}
	}
	got, truncated := Result{Status: OK, Content: []Block{image, serversText(numberedLines(5000)), image, serversText("end")}}.Fit(500)
	if len(got) != 3 || !strings.HasSuffix(got[1].Head, "line 5000\nend") || got[2].Kind != Image || !truncated {
		t.Errorf("got %s", TextOf(got))
	}
}

func TestTheRunnersCountChangesNothingThatTheModelReads(t *testing.T) {
	piece := rapid.SampledFrom([]string{" ", "\n", "\t", "word", " \nan", "<", "世", `"`})
	text := rapid.Custom(func(t *rapid.T) Block {
		return serversText(strings.Repeat(strings.Join(rapid.SliceOfN(piece, 0, 4).Draw(t, "pieces"), ""), rapid.IntRange(1, 200).Draw(t, "times")))
	})
	testkit.CheckTimes(t, 500, func(t *rapid.T) {
		r := Result{Status: OK, Content: rapid.SliceOfN(text, 0, 3).Draw(t, "blocks"), Notes: rapid.SliceOfN(rapid.Just("Mind."), 0, 1).Draw(t, "notes")}
		want, truncated := r.Fit(400)
		var fits bool
		if r.Tokens, fits = r.SurelyFits(400); fits && truncated {
			t.Fatal("a result that was said to fit is cut")
		}
		if got, _ := r.Fit(400); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q, want %q", TextOf(got), TextOf(want))
		}
	})
}

func TestOnlyRedrawnProgressIsDroppedAndNeverInSilence(t *testing.T) {
	var progress strings.Builder
	for i := 1; i <= 5000; i++ {
		fmt.Fprintf(&progress, "\r%d/5000", i)
	}
	for raw, want := range map[string]string{
		progress.String() + "\n":                         "5000/5000\n",
		"Receiving: 10% (1/10), 2 MiB\rdone\r\nnext\r\n": "done\nnext\n",
		"⠋ working\r⠙ working\rdone":                     "done",
		"spin\x1b[2K\x1b[1Gdone":                         "done",
		"gone\r\x1b[K\nkept":                             "\nkept",
		"a 1%\nb 1%\n\x1b[2Aa 100%\nb 100%\n":            "a 100%\nb 100%\n",
		"a 1%\nb 1%\n\x1b[2A\x1b[2K\ra ok\r\x1b[2Bend":   "a ok\nb 1%\nend",
		"keep\nx\ny\n\x1b[2A\x1b[Jz":                     "keep\nz",
		"\x1b[99999999999999999999Ax\x1b[99By":           "y",
		"12\b\b13":                                       "13",
	} {
		if got, truncated := printed(OK, raw, "").Text(0); got != joinLines(want, "[progress that was drawn over is left out]") || !truncated {
			t.Errorf("%.60q: got %q, want %q and a note", raw, got, want)
		}
	}
	for raw, want := range map[string]string{
		"id,name\r1,a\r2,b":                                   "id,name\n1,a\n2,b",
		"day,share\r1/2/2020,5%\r":                            "day,share\n1/2/2020,5%",
		"1/2/2020\t5%\r2/2/2020\t6%":                          "1/2/2020\t5%\n2/2/2020\t6%",
		"Dear all,\r\rit works.\rBye":                         "Dear all,\nit works.\nBye",
		"ok\xff\xfe\n":                                        "ok\uFFFD\n",
		"\x1b[1;31mred\x1b[0m \x1b[38:5:2mgreen\x1b(B\x1b[m":  "red green",
		"\x1b[01m\x1b[Kmatch\x1b[m\x1b[K rest":                "match rest",
		"\x1b]0;title\atext":                                  "text",
		"\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\": "link",
		"\x1b]0;never closed\nkept":                           "\nkept",
		"working |\b/\b-\bdone":                               "working done",
		"\x1b[?25lhidden cursor\x1b[?25h\a\u009b":             "hidden cursor",
		"one\x00two\tthree\x1ffour":                           "one two\tthree␟four",
		"cut short\x1b[3":                                     "cut short",
	} {
		if got, truncated := printed(OK, raw, "").Text(0); got != want || truncated {
			t.Errorf("%.60q: got %q, want %q", raw, got, want)
		}
	}
}

func numberedLines(count int) string {
	var text strings.Builder
	for i := 1; i <= count; i++ {
		fmt.Fprintf(&text, "this is line %d\n", i)
	}
	return text.String()
}

func TestTextKeepsBothEndsAndCountsTheRest(t *testing.T) {
	whole := numberedLines(5000)
	r := printed(Failed, whole, "the cause\n").exiting(1)
	text, truncated := r.Text(1024)
	stdout, ending, _ := strings.Cut(text, "[stderr]\n")
	head, rest, _ := strings.Cut(stdout, "[... ")
	count, tail, _ := strings.Cut(rest, " bytes omitted ...]\n")
	omitted, _ := strconv.Atoi(count)
	switch {
	case !truncated || ending != "the cause\n[exit code 1]":
		t.Errorf("ends in %q, and truncated is %t", ending, truncated)
	case !strings.HasPrefix(whole, head) || !strings.HasSuffix(whole, "\n"+tail) || len(head)+omitted+len(tail) != len(whole):
		t.Errorf("whole lines and the count do not add up to the output:\n%s", text)
	case EstimateTokens(head) < 450 || EstimateTokens(tail) < 450:
		t.Errorf("the head takes %d tokens and the tail %d, of 1024", EstimateTokens(head), EstimateTokens(tail))
	}
}

func checkText(t interface{ Fatalf(string, ...any) }, r Result, maxTokens int) string {
	text, truncated := r.Text(maxTokens)
	whole, _ := r.Text(0)
	switch {
	case !utf8.ValidString(text) || strings.ContainsFunc(text, isControl):
		t.Fatalf("%q is not clean", text)
	case EstimateTokens(text) > maxTokens:
		t.Fatalf("%q takes %d tokens", text, EstimateTokens(text))
	case text != whole && (!truncated || EstimateTokens(whole) <= maxTokens):
		t.Fatalf("%q became %q, and truncated is %t", whole, text, truncated)
	}
	return text
}

func TestTextAlwaysFits(t *testing.T) {
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\n", "word ", "\r", "\x1b[A", "\xff", "😀", "12345", "    "}))
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), ""), rapid.IntRange(1, 30).Draw(t, "times"))
	})
	output := rapid.Custom(func(t *rapid.T) Output {
		return Output{text.Draw(t, "head"), rapid.SampledFrom([]int64{0, 1, 1 << 34}).Draw(t, "omitted"), text.Draw(t, "tail")}
	})
	testkit.CheckTimes(t, 1000, func(t *rapid.T) {
		r := Result{Status: Timeout, Content: Streams(output.Draw(t, "stdout"), output.Draw(t, "stderr")), Notes: []string{"Timed out."}}
		maxTokens := rapid.IntRange(1, 600).Draw(t, "maxTokens")
		if text := checkText(t, r, maxTokens); maxTokens >= 128 && !strings.Contains(text, "[Timed out.]") {
			t.Fatalf("the note is lost from %q", text)
		}
	})
}

func FuzzText(f *testing.F) {
	f.Add("a\x1b[1Ab\rc\x1b]0;t\a\xff", "\x1b[2K\b😀", uint8(40))
	f.Fuzz(func(t *testing.T, stdout, stderr string, maxTokens uint8) {
		checkText(t, printed("", stdout, stderr), int(maxTokens)+1)
	})
}

func BenchmarkText(b *testing.B) {
	for name, text := range map[string]string{"short": "hello\n", "64KiB": numberedLines(3700)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				printed(OK, text, "").Text(1024)
			}
		})
	}
}
