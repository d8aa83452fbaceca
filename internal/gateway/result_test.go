package gateway

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

func forWindow(window int, overMCP bool) *pendingCall {
	s := &snapshot.Snapshot{}
	s.Manifest.ContextWindow = window
	return &pendingCall{view: &view{Snapshot: s}, overMCP: overMCP}
}

// fitWith fits the result of a tool that is advertised with this output schema, if there is one.
func (c *pendingCall) fitWith(outputSchema string, r call.Result) CallReply {
	entry := snapshot.Entry{}
	if outputSchema != "" {
		entry.OutputSchema = json.RawMessage(outputSchema)
	}
	c.Catalogue.Tools, c.Plan.Tools = []snapshot.Entry{entry}, []snapshot.Placement{{Level: catalog.Full}}
	return c.fit(withStructure(r, entry.OutputSchema)).forHTTP()
}

const (
	anyObject = `{"type":"object"}`
	// uncuttable has no room for the member that marks a cut.
	uncuttable = `{"type":"object","maxProperties":1,"properties":{"text":{"type":"string"}}}`
)

var image = call.Block{Kind: call.Image, JSON: []byte(`{"type":"image","mimeType":"image/png","data":"aGk="}`)}

func words(n int) string { return strings.Repeat("some words\n", n) }

func structure(n int) json.RawMessage { return fmt.Appendf(nil, `{"text":%q}`, words(n)) }

func embedded(n int) call.Block {
	return call.Block{Kind: call.Resource, JSON: fmt.Appendf(nil, `{"type":"resource","resource":{"uri":"file:///a","text":%q}}`, "first\n"+words(n)+"last")}
}

func TestWhatIsKeptOfAResult(t *testing.T) {
	with := func(text string, structured json.RawMessage, media ...call.Block) call.Result {
		return call.Result{Status: call.OK, Content: append([]call.Block{call.TextBlock(text)}, media...), Structured: structured}
	}
	for name, c := range map[string]struct {
		call                  *pendingCall
		result                call.Result
		schema                string
		structured, truncated bool
		media                 int
		says                  []string
	}{
		"all of a small one":            {call: forWindow(32768, true), result: with("hi", structure(1), image, embedded(1)), structured: true, media: 2, says: []string{"hi"}},
		"text before structure":         {call: forWindow(8192, true), result: with(words(150), structure(150)), truncated: true, says: []string{words(150), "structured form"}},
		"a listed structure is cut":     {call: forWindow(128000, true), result: with(words(9000), structure(9000)), schema: anyObject, structured: true, truncated: true, says: []string{words(30), "strings were cut"}},
		"or else by cutting the text":   {call: forWindow(128000, true), result: with(words(2500), structure(2500)), schema: uncuttable, structured: true, truncated: true, says: []string{"omitted"}},
		"but never overflows":           {call: forWindow(128000, true), result: with("", structure(9000)), schema: uncuttable, truncated: true, says: []string{`{"text":"some`, "do not repeat"}},
		"plain HTTP lists no schema":    {call: forWindow(128000, false), result: with(words(2500), structure(2500)), schema: anyObject, truncated: true, says: []string{words(2500)}},
		"a command's JSON as structure": {call: forWindow(8192, true), result: printed("{\"a\": 1}\n"), schema: anyObject, structured: true},
		"output that is not JSON":       {call: forWindow(8192, true), result: printed("sunny"), schema: anyObject, says: []string{"sunny", "not the JSON"}},
		"a structure that is refused":   {call: forWindow(128000, true), result: printed(`{"text":41}`), schema: uncuttable, truncated: true, says: []string{`{"text":41}`, "not what the tool declares: at '/text'"}},
		"even in a failure":             {call: forWindow(128000, true), result: call.Result{Status: call.Failed, Structured: []byte(`{"text":41}`)}, schema: uncuttable, truncated: true, says: []string{"41"}},
		"but only if it was listed":     {call: forWindow(128000, false), result: printed(`{"text":41}`), schema: uncuttable, structured: true},
		"JSON that the runner cut":      {call: forWindow(128000, true), result: call.Result{Status: call.OK, Content: call.Streams(call.Output{Head: "{", Omitted: 9, Tail: "}"}, call.Output{})}, schema: anyObject, truncated: true, says: []string{"too large"}},
		"no image for a small model":    {call: forWindow(8192, true), result: with("hi", nil, image), truncated: true, says: []string{"1 of 1 attachments left out"}},
		"a large file is cut":           {call: forWindow(8192, true), result: with("got it", nil, embedded(5000)), truncated: true, says: []string{"got it\n[file:///a]\nfirst", "omitted", "last"}},
		"a file is text on plain HTTP":  {call: forWindow(8192, false), result: with("got it", nil, embedded(0)), says: []string{"got it\n[file:///a]\nfirst\nlast"}},
	} {
		got := c.call.fitWith(c.schema, c.result)
		if (len(got.Structured) > len("{}")) != c.structured || len(got.Media) != c.media || got.Truncated != c.truncated {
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
	size := rapid.OneOf(rapid.IntRange(0, 1500), rapid.IntRange(2000, 6000))
	anyBlock := rapid.OneOf(rapid.Just(image), rapid.Map(size, embedded))
	testkit.Check(t, func(t *rapid.T) {
		c := forWindow(rapid.OneOf(rapid.IntRange(1024, 65536), rapid.Just(minOutputSchemaWindow)).Draw(t, "window"), rapid.Bool().Draw(t, "overMCP"))
		result := printed(rapid.String().Draw(t, "start") + words(size.Draw(t, "lines")))
		result.Content = append(result.Content, rapid.SliceOfN(anyBlock, 0, 4).Draw(t, "media")...)
		if rapid.Bool().Draw(t, "structured") {
			result.Structured = structure(size.Draw(t, "structure"))
		}
		got := c.fitWith(rapid.SampledFrom([]string{"", anyObject, uncuttable}).Draw(t, "schema"), result)

		cost := call.EstimateTokens(got.Text) + call.EstimateTokens(string(got.Structured))
		for _, raw := range got.Media {
			if string(raw) == string(image.JSON) {
				cost += call.ImageTokens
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

func TestTheModelGetsDataThatIsOnlyInTheStructure(t *testing.T) {
	const items = `{"items":[{"id":7,"title":"a\nb"},{"id":8,"done":true}]}`
	for text, want := range map[string]string{
		"Found 2.":                "Found 2.\n" + items,
		"":                        items,
		items:                     items,
		"7: a b; 8 is done: true": "7: a b; 8 is done: true",
		`{"id": 7, "title": "a\u000ab"}` + "\n" + `{"id": 8, "done": true}`: `{"id": 7, "title": "a\u000ab"}` + "\n" + `{"id": 8, "done": true}`,
	} {
		for _, overMCP := range []bool{false, true} {
			result := call.Result{Status: call.OK, Content: []call.Block{call.TextBlock(text)}, Structured: []byte(items)}
			if got := forWindow(8192, overMCP).fitWith("", result); got.Text != want {
				t.Errorf("%q: got %q", text, got.Text)
			}
		}
	}
}

func TestALongListWithAnOutputSchemaIsAShorterSuccess(t *testing.T) {
	const listOf = `{"type":"object","required":["rows"],"additionalProperties":false,"properties":{"rows":{"type":"array","minItems":%d}}}`
	rows := `{"rows":[` + strings.Repeat(`{"id":12345,"title":"some words"},`, 5000) + `{}]}`
	for minItems, starts := range map[int]string{1: `{"rows":[{"id":12345,`, 5000: `{}`} {
		c := forWindow(minOutputSchemaWindow, true)
		got := c.fitWith(fmt.Sprintf(listOf, minItems), call.Result{Status: call.OK, Structured: []byte(rows)})
		if err := c.outputValidator().Validate(got.Structured); err != nil || got.IsError || !got.Truncated || !strings.HasPrefix(string(got.Structured), starts) {
			t.Errorf("at least %d: got %.100s, %v", minItems, got.Structured, err)
		}
		if shortened := len(got.Structured) > 2; shortened && !strings.Contains(string(got.Structured), "_truncated") || !strings.HasPrefix(got.Text, `{"rows":[`) {
			t.Errorf("at least %d: the text is %.100s", minItems, got.Text)
		}
	}
}
