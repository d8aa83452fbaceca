package catalog_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/catalogtest"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

func toolAt(t rapid.TB, tool catalog.Tool, level catalog.Level) catalog.Tool {
	shown, err := tool.At(level)
	if err != nil {
		t.Fatal(err)
	}
	return shown
}

func TestLevelsShortenOnlyProse(t *testing.T) {
	const full = `{"title":"Args","properties":{"title":{"type":"string","title":"Title","examples":["x"],` +
		`"description":"The title of the issue. It is shown in lists and in notifications."},` +
		`"description":{"enum":[{"description":"data"}],"default":{"title":"data"}}}}`
	const rest = `"description":{"enum":[{"description":"data"}],"default":{"title":"data"}}}}`
	tool := catalog.Tool{Description: "Opens an issue. Needs write access.", InputSchema: json.RawMessage(full)}
	for level, want := range map[catalog.Level][2]string{
		catalog.Full:    {tool.Description, full},
		catalog.Compact: {tool.Description, `{"properties":{"title":{"type":"string","description":"The title of the issue."},` + rest},
		catalog.Stub:    {"Opens an issue.", `{"properties":{"title":{"type":"string"},` + rest},
	} {
		if got := toolAt(t, tool, level); got.Description != want[0] || string(got.InputSchema) != want[1] {
			t.Errorf("%s: got %q, %s", level, got.Description, got.InputSchema)
		}
	}
	tool.Summary = "Open issue."
	if compact, stub := toolAt(t, tool, catalog.Compact), toolAt(t, tool, catalog.Stub); compact.Description != tool.Summary || stub.Description != tool.Summary {
		t.Errorf("with a summary: got %q and %q", compact.Description, stub.Description)
	}
	if _, err := tool.At(catalog.Hidden); err == nil {
		t.Error("a hidden tool was shown")
	}
}

func TestAStubIsOneSentenceInAnyScript(t *testing.T) {
	for text, want := range map[string]string{
		"Reads v1.2 files, e.g. a.txt, fast. Then more.":     "Reads v1.2 files, e.g. a.txt, fast.",
		"Matches * and ? in names. Then more.":               "Matches * and ? in names.",
		"\n    Get the weather\n\n    Args:\n  city: a name": "Get the weather",
		"Get the weather for\n  any city. Then more.":        "Get the weather for any city.",
		"Lists the issues of a repository on\nGitHub. More.": "Lists the issues of a repository on GitHub.",
		"Purpose:\nList the open issues. Then more.":         "Purpose: List the open issues.",
		"查询天气。支持所有城市。":                                       "查询天气。",
		"मौसम बताता है। और भी।":                              "मौसम बताता है।",
		"ما الطقس؟ المزيد":                                   "ما الطقس؟",
		strings.Repeat("wording, ", 30):                      strings.Repeat("wording, ", 10) + "wording…",
		strings.Repeat("天", 80):                              strings.Repeat("天", 50) + "…",
		strings.Repeat("날씨를 ", 30):                           strings.Repeat("날씨를 ", 13) + "날씨를…",
		strings.Repeat("ที่", 60):                            strings.Repeat("ที่", 33) + "…",
		strings.Repeat("👩‍💻", 60):                            strings.Repeat("👩‍💻", 33) + "…",
	} {
		if got := toolAt(t, catalog.Tool{Description: text}, catalog.Stub).Description; got != want {
			t.Errorf("%q:\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestShortenedProseIsABoundedStartOfTheText(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		text := catalogtest.RandomProse(t) + rapid.String().Draw(t, "tail")
		line := strings.Join(strings.Fields(text), " ")
		for level, most := range map[catalog.Level]int{catalog.Compact: 151, catalog.Stub: 101} {
			got := toolAt(t, catalog.Tool{Description: text}, level).Description
			if utf8.RuneCountInString(got) > most || !strings.HasPrefix(line, strings.TrimSuffix(got, "…")) || got == "" && line != "" {
				t.Fatalf("%s of %q: got %q", level, text, got)
			}
		}
	})
}

func TestEveryLevelAcceptsExactlyWhatTheOriginalDoes(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		tool, valid := catalogtest.RandomTool(t)
		candidates := catalogtest.NearMisses(valid)
		original, err := schema.Compile(tool.InputSchema)
		if err != nil || original.Validate(valid) != nil {
			t.Fatalf("%s refuses %v: %v", tool.InputSchema, valid, err)
		}
		for _, level := range []catalog.Level{catalog.Compact, catalog.Stub} {
			shown, err := schema.Compile(toolAt(t, tool, level).InputSchema)
			if err != nil {
				t.Fatal(err)
			}
			for _, arguments := range candidates {
				if (shown.Validate(arguments) == nil) != (original.Validate(arguments) == nil) {
					t.Fatalf("%s disagrees with %s on %v", level, tool.InputSchema, arguments)
				}
			}
		}
	})
}

func TestSafeParameterName(t *testing.T) {
	for name, want := range map[string]string{"page[size]": "page_size", "$filter": "_filter", "2fa": "_2fa", "ok_1": "ok_1", "": "_"} {
		if got := catalog.SafeParameterName(name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
	long := strings.Repeat("a", 64)
	for _, pair := range [][2]string{{"城市", "天气"}, {long + "1", long + "2"}} {
		if catalog.SafeParameterName(pair[0]) == catalog.SafeParameterName(pair[1]) {
			t.Errorf("%q are given one name", pair)
		}
	}
	safe := regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)
	testkit.Check(t, func(t *rapid.T) {
		got := catalog.SafeParameterName(rapid.StringN(0, 100, -1).Draw(t, "name"))
		if !safe.MatchString(got) || catalog.SafeParameterName(got) != got {
			t.Fatalf("got %q", got)
		}
	})
}
