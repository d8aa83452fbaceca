package call

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func records(count int) string {
	var items []string
	for i := range count {
		items = append(items, fmt.Sprintf(`{"id": %d, "name": "item %[1]d"}`, i))
	}
	return "{\n  \"items\": [\n    " + strings.Join(items, ",\n    ") + "\n  ],\n  \"total\": 12345678901234567890\n}\n"
}

func stdoutOf(text string) Result {
	return Result{Status: OK, Content: Streams(Output{Head: text}, Output{})}
}

func TestJSONLosesItsWhiteSpaceFirst(t *testing.T) {
	text, truncated := stdoutOf(`[1,` + strings.Repeat("\n ", 500) + `{"a b": "c  d"}]`).Text(100)
	if text != `[1,{"a b":"c  d"}]` || truncated {
		t.Errorf("got %q, truncated: %t", text, truncated)
	}
}

func TestJSONThatIsCutStaysValidAndGivesItsShape(t *testing.T) {
	for _, prose := range []string{"", "Found these:\n"} {
		whole := records(5000)
		if prose != "" {
			whole = strings.ReplaceAll(whole, "\n", "")
		}
		for _, tokens := range []int{256, 1024, 16000} {
			text, truncated := stdoutOf(prose + whole).Text(tokens)
			data, note, _ := strings.Cut(strings.TrimPrefix(text, prose), "\n")
			if cost := EstimateTokens(text); !truncated || cost > tokens || cost < tokens/2 || !json.Valid([]byte(data)) {
				t.Errorf("%d tokens: got %d, truncated: %t: %.300s", tokens, cost, truncated, text)
			}
			if !strings.HasSuffix(data, `"}],"total":12345678901234567890}`) || !strings.Contains(note, `{"items":[5000 of {"id":number,"name":string}],"total":number}`) {
				t.Errorf("%d tokens: got %s", tokens, text[max(len(text)-300, 0):])
			}
		}
	}
}

func TestOnlyObjectsAndArraysAreTakenAsJSON(t *testing.T) {
	for text, want := range map[string]string{
		"[] ": "[0 items]", "{\"a\":[[true]]}\n{}": `2 values, the first {"a":[1 of [1 of boolean]]}`,
		"": "", "1\n2": "", "[INFO] started": "", `{"a":1} done`: "", `{"a":[1,`: "", `{} {`: "", `[]]`: "",
	} {
		if data, ok := StringAsJSON(text); ok != (want != "") || ok && data.Shape(0) != want {
			t.Errorf("%q: got %t and %q, want %q", text, ok, data.Shape(0), want)
		}
	}
}

func FuzzShortenedJSONIsValid(f *testing.F) {
	for _, seed := range []string{records(9), `["` + strings.Repeat("世\\n", 40) + `"]`, "{}\n[1]\n[2]", `{"a":{"b":{"c":{"d":{"e":[1e400,"\ud800"]}}}}}`} {
		f.Add(seed, uint8(40))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		data, ok := StringAsJSON(text)
		if !ok {
			return
		}
		short, whole := data.Shorten(int(size), 0)
		if _, ok := StringAsJSON(short); !ok || len(short) > max(int(size), 2) {
			t.Fatalf("got %q for %d bytes", short, size)
		}
		var before, after any
		if whole && text == validUTF8(text) && json.Unmarshal([]byte(text), &before) == nil && (json.Unmarshal([]byte(short), &after) != nil || !reflect.DeepEqual(before, after)) {
			t.Fatalf("%q is said to be whole", short)
		}
	})
}

func TestAResultThatSurelyFitsIsNotCut(t *testing.T) {
	for _, piece := range []string{"plain words\n", "\x00\x01", "\xff", "世界", "1", "\x1b[31mred\x1b[0m\n"} {
		fitted := 0
		for count := 1; count < 3000; count += 1 + count/16 {
			r := stdoutOf(strings.Repeat(piece+" ", count)).WithNote("a note")
			tokens, fits := r.SurelyFits(1024)
			if !fits {
				continue
			}
			fitted++
			_, truncated := r.Text(1024)
			r.Tokens = tokens
			if text, _ := r.Text(1024); truncated || EstimateTokens(text) > 1024 {
				t.Errorf("%d of %q do not fit", count, piece)
			}
		}
		if fitted < 20 {
			t.Errorf("only %d results of %q fit", fitted, piece)
		}
	}
}
