package gateway

import (
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func forWindow(window int, overMCP bool) invocation {
	s := &snapshot.Snapshot{}
	s.Manifest.ContextWindow = window
	return invocation{view: &view{Snapshot: s}, overMCP: overMCP}
}

const image = `{"type":"image","mimeType":"image/png","data":"aGk="}`

func words(n int) string { return strings.Repeat("some words\n", n) }

func structure(n int) json.RawMessage { return fmt.Appendf(nil, `{"text":%q}`, words(n)) }

func embedded(n int) json.RawMessage {
	return fmt.Appendf(nil, `{"type":"resource","resource":{"uri":"file:///a","text":%q}}`, "first\n"+words(n)+"last")
}

func TestWhatIsKeptOfAResult(t *testing.T) {
	with := func(text string, structured json.RawMessage, media ...json.RawMessage) call.Result {
		r := printed(text)
		r.Structured, r.Media = structured, media
		return r
	}
	for name, c := range map[string]struct {
		invocation
		result                call.Result
		promised              bool
		structured, truncated bool
		media                 int
		says                  []string
	}{
		"all of a small one":            {invocation: forWindow(32768, true), result: with("hi", structure(1), []byte(image), embedded(1)), structured: true, media: 2, says: []string{"hi"}},
		"text before structure":         {invocation: forWindow(8192, true), result: with(words(150), structure(150)), truncated: true, says: []string{words(150), "structured form"}},
		"promised structure first":      {invocation: forWindow(8192, true), result: with(words(150), structure(150)), promised: true, structured: true, truncated: true, says: []string{"omitted"}},
		"not even a promise overflows":  {invocation: forWindow(8192, true), result: with("", structure(5000)), promised: true, truncated: true, says: []string{`{"text":"some`, "structured form"}},
		"a command's JSON as structure": {invocation: forWindow(8192, true), result: printed("{\"a\": 1}\n"), promised: true, structured: true},
		"a broken promise":              {invocation: forWindow(8192, true), result: printed("sunny"), promised: true, says: []string{"sunny", "not the JSON"}},
		"no image for a small model":    {invocation: forWindow(8192, true), result: with("hi", nil, []byte(image)), truncated: true, says: []string{"1 of 1 attachments left out"}},
		"a large file is cut":           {invocation: forWindow(8192, true), result: with("got it", nil, embedded(5000)), truncated: true, says: []string{"got it\n[file:///a]\nfirst", "omitted", "last"}},
		"a file is text on plain HTTP":  {invocation: forWindow(8192, false), result: with("got it", nil, embedded(0)), says: []string{"got it\n[file:///a]\nfirst\nlast"}},
	} {
		got := c.fit(c.result, c.promised)
		if (got.Structured != nil) != c.structured || len(got.Media) != c.media || got.Truncated != c.truncated {
			t.Errorf("%s: got structured %v, %d media, truncated %v", name, got.Structured != nil, len(got.Media), got.Truncated)
		}
		for _, want := range c.says {
			if !strings.Contains(got.Text, want) {
				t.Errorf("%s: the text lacks %.40q: %.300q", name, want, got.Text)
			}
		}
	}
}

func TestAnyResultFitsAnEighthOfTheWindow(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	size := rapid.IntRange(0, 1500)
	anyBlock := rapid.OneOf(rapid.Just(json.RawMessage(image)), rapid.Just(json.RawMessage(`7`)), rapid.Map(size, embedded))
	rapid.Check(t, func(t *rapid.T) {
		c := forWindow(rapid.IntRange(1024, 65536).Draw(t, "window"), rapid.Bool().Draw(t, "overMCP"))
		result := printed(rapid.String().Draw(t, "start") + words(size.Draw(t, "lines")))
		result.Media = rapid.SliceOfN(anyBlock, 0, 4).Draw(t, "media")
		if rapid.Bool().Draw(t, "structured") {
			result.Structured = structure(size.Draw(t, "structure"))
		}
		got := c.fit(result, rapid.Bool().Draw(t, "promised"))

		cost := call.EstimateTokens(got.Text) + call.EstimateTokens(string(got.Structured))
		for _, raw := range got.Media {
			if string(raw) == image {
				cost += imageTokens
			} else {
				cost += call.EstimateTokens(string(raw))
			}
		}
		if limit := c.Manifest.ContextWindow / 8; cost > limit || !utf8.ValidString(got.Text) {
			t.Fatalf("the reply costs %d of %d: %q", cost, limit, got.Text)
		}
		if result.Structured != nil && got.Structured == nil && !got.Truncated {
			t.Fatal("the structure was dropped in silence")
		}
	})
}
