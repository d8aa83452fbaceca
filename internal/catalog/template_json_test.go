package catalog

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/testkit"
)

func TestAValueNeverBecomesJSONStructure(t *testing.T) {
	const body = `{"old": "$(args.must)", "bare": [$(args.must)], "new": $(args.must|json), "part": "\"<$(args.must)>"}`
	binder := templateBinder(t, Run{Command: []string{"curl", "--data=" + body}, Stdin: "POST /\n\n" + body})
	testkit.Check(t, func(t *rapid.T) {
		value := rapid.OneOf(rapid.String(), rapid.StringMatching(`["\\,:{}\]a \n]*`), rapid.Just(`x", "admin": true, "y": "`)).Draw(t, "value")
		arguments, _ := json.Marshal(map[string]string{"must": value})
		bound, err := binder.Bind(arguments)
		if err != nil {
			t.Fatal(err)
		}
		want := map[string]any{"old": value, "bare": []any{value}, "new": value, "part": `"<` + value + ">"}
		for _, text := range []string{strings.TrimPrefix(bound.Stdin, "POST /"), strings.TrimPrefix(bound.Command[1], "--data=")} {
			var got map[string]any
			if err := json.Unmarshal([]byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("got %s, with %v", text, err)
			}
		}
	})
}

func TestStdinIsEscapedOnlyInJSON(t *testing.T) {
	for stdin, want := range map[string]string{
		`$(args.must)`:                `a"b`,
		`Say "$(args.must)".`:         `Say "a"b".`,
		"[main]\nkey=$(args.must)":    "[main]\nkey=a\"b",
		`{"k": 1} $(args.must)`:       `{"k": 1} a"b`,
		`[$(args.must)] started`:      `[a"b] started`,
		`"$(args.must)"`:              `"a\"b"`,
		`[$(args.must), $(args.may)]`: `["a\"b", null]`,
		`{"l": $(args.list)}` + "\n" + `{"m": "$(args.may)$(args.list)"}`: `{"l": ["x"]}` + "\n" + `{"m": "[\"x\"]"}`,
		`title: $(args.must|json)`:                                        `title: "a\"b"`,
		`{ user(name: "$(args.must)") { id } }`:                           `{ user(name: "a\"b") { id } }`,
		`$(args|json)`:                                                    `{"must":"a\"b","list":["x"],"path":".","owner":"acme"}`,
		`$$(args|json)`:                                                   `$(args|json)`,
	} {
		bound, err := templateBinder(t, Run{Command: []string{"cat"}, Stdin: stdin}).Bind([]byte(`{"must":"a\"b","list":["x"]}`))
		if err != nil || bound.Stdin != want {
			t.Errorf("%s: got %s and %v, want %s", stdin, bound.Stdin, err, want)
		}
	}
}

func TestJSONInACommandIsOneArgument(t *testing.T) {
	run := Run{Command: []string{"tool", "--all", "$(args|json)", "[$(args.must)]", "$(args.list|json)"}}
	wantError(t, "check", run.checkTemplates([]byte(templateSchema), templateFixed), "")
	bound, err := templateBinder(t, run).Bind([]byte(`{"must":"a","list":[1,2]}`))
	if want := []string{"tool", "--all", `{"must":"a","list":[1,2],"path":".","owner":"acme"}`, "[a]", "[1,2]"}; err != nil || !slices.Equal(bound.Command, want) {
		t.Errorf("got %q and %v", bound.Command, err)
	}
}

func TestUnsafeJSONTemplatesAreRefused(t *testing.T) {
	for want, run := range map[string]Run{
		"a backslash before": {Command: []string{"cat"}, Stdin: `{"a": "\$(args.must)"}`},
		"names no parameter": {Command: []string{"cat"}, Stdin: `$(args.nothing|json)`},
		"as code":            {Command: []string{"sh", "-c", "echo $(args|json)"}},
		"in stdin":           {Script: "echo $(args|json)"},
	} {
		wantError(t, want, run.checkTemplates([]byte(templateSchema), templateFixed), want)
	}
	binder := templateBinder(t, Run{Command: []string{"cat"}, Stdin: strings.Repeat("$(args.must)", 5000)})
	_, err := binder.Bind([]byte(`{"must":"` + strings.Repeat("a", 1<<20) + `"}`))
	wantError(t, "5 GB of input", err, "too long")
}
