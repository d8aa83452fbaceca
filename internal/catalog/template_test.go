package catalog

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/testkit"
)

const templateSchema = `{"type":"object","required":["must"],"properties":{
	"must":{"type":"string"}, "may":{"type":"string"}, "path":{"type":"string","default":"."},
	"n":{"type":"integer"}, "list":{"type":"array"}, "more":{"type":"array"},
	"mode":{"enum":["fast","slow"]}, "on":{"type":"boolean"}, "owner":{"type":"string"}}}`

var templateFixed = map[string]json.RawMessage{"owner": json.RawMessage(`"acme"`)}

func TestCheckTemplatesOfCommands(t *testing.T) {
	for command, want := range map[string]string{
		"grep -rnE --max-count=$(args.n) -- $(args.must) $(args.path)": "",
		"ls -la $(args.may)":                      "",
		"git log $(args.may) -- $(args.list)":     "",
		"make TARGET=$(args.may) all":             "",
		"tool $(args.may) --verbose":              "",
		"gh --repo $(args.owner) $(args.must)":    "",
		"awk {print$(NF)} $$(args.nothing)":       "",
		"sort --$(args.mode)":                     "",
		"head -$(args.n)":                         "",
		`sh -c echo"$1" sh $(args.must)`:          "",
		"sh run.sh -c $(args.must)":               "",
		"cat $(args.nothing)":                     "names no parameter",
		"cat $(args.must":                         "unfinished",
		"cat $(arg.must)":                         "not $(arg.NAME)",
		"$(args.must)":                            "command[0] is literal",
		"head -n $(args.n) $(args.must)":          `command[2]: "n" is optional`,
		"cp $(args.may) $(args.must)":             `"may" is optional`,
		"cp -- $(args.may) --x":                   `"may" is optional`,
		"git log -n $(args.n) -- $(args.path)":    `"n" is optional`,
		"gh -f name=$(args.may) --silent":         `"may" is optional`,
		"tool --$(args.must)":                     "could name any option",
		"tool $(args.list):$(args.more)":          "only one array",
		"sh -c $(args.must)":                      "as code",
		"env /bin/bash -ec x$(args.must)":         "as code",
		"bash -o pipefail -c -- x$(args.must)":    "as code",
		"bash +e -O extglob -c x$(args.must)":     "as code",
		"sh run.sh timeout 5 sh -c x$(args.must)": "as code",
	} {
		run := Run{Command: strings.Fields(command)}
		wantError(t, command, run.checkTemplates([]byte(templateSchema), templateFixed), want)
	}
}

func TestCheckTemplatesOfScriptsStdinAndPrefixes(t *testing.T) {
	prefix := func(text string) Run {
		return Run{Builtin: Shell, Cache: Cache{Prefixes: []CachedPrefix{{Prefix: text}}}}
	}
	for name, c := range map[string]struct {
		run          Run
		schema, want string
	}{
		"variables":      {Run{Script: `ARG_X=1; echo "$ARG_MUST ${ARG_OWNER} $ARG_X"`}, templateSchema, ""},
		"no schema":      {Run{Script: "date"}, "", ""},
		"misspelt":       {Run{Script: `echo "$ARG_MSUT"`}, templateSchema, "$ARG_MSUT names no parameter"},
		"placeholder":    {Run{Script: `echo $(args.must)`}, templateSchema, `write "$ARG_MUST"`},
		"clash":          {Run{Script: "true"}, `{"type":"object","properties":{"a-b":{},"A_b":{}}}`, "both arrive as $ARG_A_B"},
		"stdin":          {Run{Script: "cat", Stdin: "$(args.body)"}, templateSchema, "stdin: $(args.body) names no parameter"},
		"through a $ref": {Run{Command: []string{"cp", "$(args.a)", "b"}}, `{"type":"object","allOf":[{"$ref":"#/$defs/x"}],"$defs":{"x":{"properties":{"a":{}},"required":["a"]}}}`, ""},
		"prefix":         {prefix("git status"), "", ""},
		"piped prefix":   {prefix("ls | wc"), "", "one simple command"},
		"empty prefix":   {prefix(" "), "", "one simple command"},
	} {
		wantError(t, name, c.run.checkTemplates([]byte(c.schema), templateFixed), c.want)
	}
}

func wantError(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got the error %v, want %q", name, err, want)
	}
}

func templateBinder(t *testing.T, run Run) *Binder {
	t.Helper()
	binder, err := Definition{Tool: Tool{InputSchema: []byte(templateSchema)}, Arguments: ArgumentRules{Fixed: templateFixed}, Run: &run}.Binder()
	if err != nil {
		t.Fatal(err)
	}
	return binder
}

func TestCommandsAreFilledIn(t *testing.T) {
	long := strings.Repeat("x", 128<<10)
	for _, c := range []struct{ command, arguments, want, problem string }{
		{"grep -m$(args.n) -- $(args.must) $(args.path)", `{"must":"-a b; $(id)"}`, "grep|--|-a b; $(id)|.", ""},
		{"x $(args.n) $(args.on) $(args.owner)/$(args.must)", `{"must":"","n":12345678901234567890123,"on":true}`, "x|12345678901234567890123|true|acme/", ""},
		{"x --label=$(args.list) $(args.more)", `{"must":"","list":["a",1.50,{"z":1,"a":2}],"more":[]}`, `x|--label=a|--label=1.50|--label={"z":1,"a":2}`, ""},
		{"x $$(args.must) $(args.must)", `{"must":"$(args.owner)"}`, "x|$(args.must)|$(args.owner)", ""},
		{"x $(args.must)", `{"must":"--force"}`, "", `"must" cannot start with "-"`},
		{"x $(args.n)", `{"must":"","n":-1}`, "", `"n" cannot start with "-"`},
		{"x $(args.list)", `{"must":"","list":["a","-b"]}`, "", `"list" cannot start with "-"`},
		{"x $(args.must)$(args.may)", `{"must":"","may":"-b"}`, "", `"may" cannot start with "-"`},
		{"x $(args.must)-suffix", `{"must":""}`, "", `"must" cannot start with "-"`},
		{"x -C$(args.must) y", `{"must":""}`, "", `"must" cannot be empty`},
		{"cp $(args.list) $(args.must)", `{"must":"d","list":[]}`, "", `Give a value for "list"`},
		{"x $(args.must)", `{"must":"a\u0000b"}`, "", "NUL"},
		{"x $(args.must)", `{"must":"` + long + `"}`, "", "under 128 KiB"},
		{"x $(args.must)$(args.list)", `{"must":"` + long[:100_000] + `","list":[` + strings.Repeat("1,", 50_000) + `1]}`, "", "too long for one command"},
	} {
		bound, err := templateBinder(t, Run{Command: strings.Fields(c.command)}).Bind([]byte(c.arguments))
		wantError(t, c.command, err, c.problem)
		if got := strings.Join(bound.Command, "|"); err == nil && got != c.want {
			t.Errorf("%s: got %s, want %s", c.command, got, c.want)
		}
	}
}

func TestScriptsGetVariablesAndStdin(t *testing.T) {
	large := strings.Repeat("x", 1<<20)
	arguments := []byte(`{"must":"` + large + `","list":["a"],"n":1e2}`)
	bound, err := templateBinder(t, Run{Script: "cat", Stdin: "$(args.must)$(args.may)!"}).Bind(arguments)
	want := []string{`ARG_LIST=["a"]`, "ARG_N=1e2", "ARG_PATH=.", "ARG_OWNER=acme"}
	if err != nil || !slices.Equal(bound.Variables, want) || bound.Stdin != large+"!" {
		t.Errorf("got %.50q, %d bytes of input and %v", bound.Variables, len(bound.Stdin), err)
	}
	_, err = templateBinder(t, Run{Script: `echo "$ARG_MUST"`, Stdin: "$(args.must)"}).Bind(arguments)
	wantError(t, "a variable that the script reads", err, "under 128 KiB")
}

func TestAValueIsExactlyOneArgumentAndNeverAnOption(t *testing.T) {
	binder := templateBinder(t, Run{Command: []string{"x", "$(args.must)", "--", "$(args.may)"}})
	text := rapid.StringOf(rapid.RuneFrom([]rune("-$() \n'\"\\;args.muté")))
	testkit.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		arguments, _ := json.Marshal(map[string]string{"must": before, "may": after})
		bound, err := binder.Bind(arguments)
		if strings.HasPrefix(before, "-") != (err != nil) || err == nil && !slices.Equal(bound.Command, []string{"x", before, "--", after}) {
			t.Fatalf("got %q and %v", bound.Command, err)
		}
	})
}

func TestShellWords(t *testing.T) {
	words, simple := ShellWords(` git  "log" -n'3' *.go # newest`)
	if want := []string{"git", "log", "-n3", "*.go"}; !simple || !slices.Equal(words, want) {
		t.Errorf("got %q, want %q", words, want)
	}
	for _, command := range []string{
		"", "ls; rm x", "ls\nrm x", "ls && rm x", "ls | sh", "ls &", "! ls", "ls > x", "ls $(rm x)", "ls `rm x`", `ls "$(rm x)"`,
		"ls <(rm x)", "ls $HOME", "A=1 ls", "(ls)", "ls 'open", "ls\rx", "ls <<E\n$(rm x)\nE", `ls $'\''; rm x #'`,
	} {
		if _, simple := ShellWords(command); simple {
			t.Errorf("%q was taken for a simple command", command)
		}
	}
}

// FuzzTemplate checks that writing a parsed template out again changes nothing.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"", "a$(args.b)c", "$$(args.b)", "$$$(args.b)", "$(args.", "$(x)$(args.é)$"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		escaped, err := parseTemplate(strings.ReplaceAll(text, "$(", escapedOpen))
		if err != nil || !escaped.is(text) {
			t.Fatalf("escaped, it parses as %v with %v", escaped, err)
		}
		parsed, err := parseTemplate(text)
		if err != nil {
			return
		}
		var written strings.Builder
		for i, literal := range parsed.literals {
			written.WriteString(strings.ReplaceAll(literal, "$(", escapedOpen))
			if i == len(parsed.placeholders) {
				break
			}
			switch p := parsed.placeholders[i]; {
			case p.name == "":
				written.WriteString(allArguments)
			case p.asJSON:
				written.WriteString(placeholderOpen + p.name + jsonSuffix + ")")
			default:
				written.WriteString(placeholderOpen + p.name + ")")
			}
		}
		again, err := parseTemplate(written.String())
		if err != nil || !slices.Equal(again.literals, parsed.literals) || !slices.Equal(again.placeholders, parsed.placeholders) {
			t.Fatalf("%v became %v, with %v", parsed, again, err)
		}
	})
}
