package importer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

type fataler interface{ Fatalf(string, ...any) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func definitions(text string) []Definition { return must(Read([]byte(text))) }

// expectUsable checks what is promised of every import: kubectl reads back the
// same Tools, Kubernetes takes their names, and the compiler takes them all.
func expectUsable(t fataler, tools []v1alpha1.Tool) {
	if len(tools) == 0 {
		return
	}
	text := must(Encode(tools))
	documents, faults := manifest.Parse("imported", text)
	if len(faults) > 0 {
		t.Fatalf("%v in\n%s", faults[0], text)
	}
	read := must(manifest.Load(documents, "")).Tools
	for i := range read {
		if read[i].Namespace = tools[i].Namespace; !bytes.Equal(must(json.Marshal(tools[i])), must(json.Marshal(read[i]))) {
			t.Fatalf("YAML changed a Tool:\n%s", cmp.Diff(tools[i], read[i]))
		}
		if faults := validation.IsDNS1123Subdomain(read[i].Name); len(faults) > 0 {
			t.Fatalf("%q: %v", read[i].Name, faults)
		}
	}
	revision, problems, err := compile.New().Revise(manifest.EveryTool(tools[0].Namespace), read, nil)
	if err != nil || len(problems) > 0 || len(revision.Tools) != len(tools) {
		t.Fatalf("%v, %v", problems, err)
	}
}

func TestEveryShapeGivesTheSameTool(t *testing.T) {
	const (
		text   = `"name":"get","description":"Get it."`
		schema = `{"type":"object","properties":{"z":{"default":null,"maximum":12345678901234567890},"a":{}}}`
		mcp    = `{` + text + `,"inputSchema":` + schema + `}`
		flat   = `{` + text + `,"parameters":` + schema + `}`
	)
	want := Convert(definitions(mcp), Options{})
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(want.Tools[0].Spec.InputSchemaJSON)); err != nil || compact.String() != schema {
		t.Errorf("the schema became %s", &compact)
	}
	for _, file := range []string{
		`{"tools":[` + mcp + `],"nextCursor":"x"}`,
		`{"jsonrpc":"2.0","id":1,"result":{"tools":[` + mcp + `]}}`,
		"\uFEFF[\r\n" + mcp + "\r\n]\r\n",
		"\xff\xfe" + strings.Join(strings.Split(mcp, ""), "\x00") + "\x00",
		`{"tools":[]}` + "\n" + mcp + "\n" + mcp,
		`{"model":"m","tools":[{"type":"function","function":` + flat + `}]}`,
		`[{"type":"function","strict":true,` + flat[1:] + `]`,
		`{"functions":[` + flat + `]}`,
		`{"type":"function","function":{` + text + `},"parameters":` + schema + `}`,
		`{"function":{` + text + `,"parameters":{}},"parameters":` + schema + `}`,
		`{"toolSpec":` + mcp + `}`,
		`{` + text + `,"arguments":` + schema + `}`,
		`{"result":{"type":"object"},` + mcp[1:],
		`{"tools":["other"],` + flat[1:],
		`{"name":"a server","packages":[],"tools":[` + mcp + `]}`,
		`{"_meta":{"ui":{"visibility":["app","model"]}},` + mcp[1:],
		`[{"type":"custom",` + text + `,"input_schema":` + schema + `}]`,
		`[{"functionDeclarations":[` + flat + `]}]`,
		`{"tools":[{"function_declarations":[{` + text + `,"parameters":null,"parameters_json_schema":` + schema + `}]}]}`,
		`{"toolConfig":{"tools":[{"toolSpec":{` + text + `,"inputSchema":{"json":` + schema + `}}}]}}`,
	} {
		if diff := cmp.Diff(want, Convert(definitions(file), Options{})); diff != "" {
			t.Errorf("%q:\n%s", file, diff)
		}
	}
}

func TestFilesThatAreNotDefinitions(t *testing.T) {
	for file, want := range map[string]string{
		" \n":               "empty",
		"[\n{},\n]":         "line 3",
		"kind: Tool":        "not JSON",
		`{"model":"m"}`:     "holds no tools",
		`{"mcpServers":{}}`: "client's configuration",
		`{"inputs":[],"servers":{"a":{"command":"a"}}}`:                     "client's configuration",
		`{"mcp":{"servers":{}}}`:                                            "client's configuration",
		`{"name":"io.example/a","description":"d","packages":[{}]}`:         "MCP registry",
		`[{"name":"io.example/a","remotes":[{"url":"https://a.example"}]}]`: "MCP registry",
		`{"$schema":"https://a.example/server.schema.json","name":"a"}`:     "MCP registry",
		`{"servers":[{"server":{"name":"io.example/a"}}]}`:                  "MCP registry",
		"[" + strings.Repeat("0,", maxDefinitions) + "0]":                   "over 100,000 tools",
		"[\"caf\xe9\"]":                "not UTF-8",
		strings.Repeat("[", 1_000_000): "depth",
	} {
		if _, err := Read([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", file, err, want)
		}
	}
}

func TestWhatCannotBeFixedIsSkippedAlone(t *testing.T) {
	for definition, want := range map[string]string{
		`7`:                   "tool 2: it is not an object",
		`{"description":"d"}`: "tool 2: it has no name",
		`{"name":"good"}`:     "good: an earlier tool has the same name",
		`{"name":"x","_meta":{"ui":{"visibility":["app"]}}}`:                                "x: it is for the server's own app",
		`{"name":"x","_meta":{"ui":{"visibility":[]}}}`:                                     "x: it is for the server's own app",
		`{"name":"x","_meta":{"openai/visibility":"private"}}`:                              "x: it is for the server's own app",
		`{"name":"x","args_schema":{"properties":{"q":{}}}}`:                                `x: its parameters seem to be in "args_schema"`,
		`{"name":"x","params":{"q":"string"},"inputSchema":{"type":"object"}}`:              `x: its parameters seem to be in "params"`,
		`{"name":"x","inputs":{"q":{"type":"string"}}}`:                                     `x: its parameters seem to be in "inputs"`,
		`{"name":"x","type":"object","properties":{"q":{"type":"string"}}}`:                 `x: its parameters seem to be in "properties"`,
		`{"name":"x","takes":"{\"properties\":{\"q\":{\"type\":\"string\"}}}"}`:             `x: its parameters seem to be in "takes"`,
		`{"name":"x","fields":[{"name":"q","type":"string"}]}`:                              `x: its parameters seem to be in "fields"`,
		`{"name":"x","arguments":[{"name":"q"},{"name":"q"}]}`:                              "x: parameter 2 of its list",
		`{"name":"x","arguments":["q"]}`:                                                    "x: parameter 1 of its list",
		`{"name":"x","inputSchema":{"type":"string"}}`:                                      "x: input schema",
		`{"name":"x","inputSchema":{"type":"object","type":"object"}}`:                      "x: ",
		`{"name":"x","inputSchema":{"type":"object","$ref":"https://example.com/s"}}`:       "x: input schema",
		`{"name":"x","inputSchema":{"type":"object","$ref":"#"}}`:                           "x: input schema",
		`{"type":"web_search_20250305","name":"web_search"}`:                                "web_search: it is a provider's own tool",
		`{"name":"x","inputSchema":{"description":"` + strings.Repeat("<", 100_000) + `"}}`: "x: ",
	} {
		r := Convert(definitions(`[{"name":"good","description":"d"},`+definition+`]`), Options{})
		if len(r.Tools) != 1 || len(r.Skipped) != 1 || !strings.HasPrefix(r.Skipped[0].Tool+": "+r.Skipped[0].Message, want) {
			t.Errorf("%.80s: got %d tools and %q, want %q", definition, len(r.Tools), r.Skipped, want)
		}
	}
}

func TestAListOfParametersBecomesASchema(t *testing.T) {
	const want = `{"type":"object","properties":{"q":{"type":"string","description":"Words."},"in":{"type":"array","items":{"type":"string"}},"any":{}},"required":["in"]}`
	for _, list := range []string{
		`"arguments":[{"name":"q","type":"string","desc":"Words.","optional":true},{"name":"in","type":"array","items":{"type":"string"}},{"name":"any","type":"","optional":true}]`,
		`"parameters":[{"name":"q","type":"str","description":"Words."},{"name":"in","required":true,"schema":{"type":"array","items":{"type":"string"}}},{"name":"any"}]`,
	} {
		r := Convert(definitions(`{"name":"find","description":"d",`+list+`}`), Options{})
		expectUsable(t, r.Tools)
		var got bytes.Buffer
		if len(r.Tools) != 1 || json.Compact(&got, []byte(r.Tools[0].Spec.InputSchemaJSON)) != nil || got.String() != want {
			t.Errorf("%s: got %s, skipping %q", list, &got, r.Skipped)
		}
	}
}

func TestASchemaThatIsNotReadIsReported(t *testing.T) {
	const input = `{"type":"object","properties":{"q":{"type":"string"}}}`
	for definition, want := range map[string]string{
		`"parameters":` + input + `,"required":["q"]`: `left out "required"`,
		`"result":` + input:                           `left out "result"`,
		`"function":{"parameters":` + input + `},"parameters":{"properties":{"other":{"type":"string"}}}`: `left out "parameters beside function"`,
		`"inputSchema":{"type":"object","q":{"type":"string"}}`:                                           `"q" looks like a parameter`,
	} {
		r := Convert(definitions(`{"name":"x","description":"d",`+definition+`}`), Options{})
		if len(r.Tools) != 1 || len(r.Fixed) != 1 || !strings.Contains(r.Fixed[0].Message, want) {
			t.Errorf("%s: got %q and %q, want %q", definition, r.Fixed, r.Skipped, want)
		}
	}
}

func TestFixableFaults(t *testing.T) {
	r := Convert(definitions(`{"name":"math.circleArea","title":"`+strings.Repeat(" ", 300)+`","outputSchema":{"type":"nonsense"},
		"inputSchema":"{\"type\":\"dict\",\"properties\":{\"r\":{\"type\":\"float\"}}}"}`), Options{})
	expectUsable(t, r.Tools)
	spec := r.Tools[0].Spec
	if spec.Name != "math_circleArea" || spec.Group != "math" || spec.Description != "Math circle area." ||
		spec.OutputSchemaJSON != "" || !strings.Contains(spec.InputSchemaJSON, `{"type": "number"}`) {
		t.Errorf("got %+v", spec)
	}
	for _, want := range []string{"JSON text", `"dict"`, `"float"`, "left out the output schema", "cut the title", "no description", "renamed"} {
		if !slices.ContainsFunc(r.Fixed, func(n Note) bool { return strings.Contains(n.Message, want) }) {
			t.Errorf("nothing says %q in %q", want, r.Fixed)
		}
	}
}

func TestGroups(t *testing.T) {
	for _, c := range []struct {
		file string
		o    Options
		want string
	}{
		{`{"name":"a.b","_meta":{"server":"meta"}}`, Options{Group: "flag"}, "flag"},
		{`{"name":"a.b","_meta":{"server":"meta"}}`, Options{}, "meta"},
		{`[{"type":"namespace","name":"crm","tools":[{"type":"function","name":"a.b"}]}]`, Options{}, "crm"},
		{`{"name":"b"}`, Options{Prefix: "gh_", Runner: "runner"}, "gh"},
		{`{"name":"b"}`, Options{Runner: "runner", DefaultGroup: "server"}, "runner"},
		{`{"name":"b"}`, Options{DefaultGroup: "server"}, "server"},
	} {
		if got := Convert(definitions(c.file), c.o).Tools[0].Spec.Group; got != c.want {
			t.Errorf("%s with %+v: got %q, want %q", c.file, c.o, got, c.want)
		}
	}
}

func TestNamesAreLegalDistinctAndStable(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "A", "_", "-", ".", "1", "工", "!", "no", "call_tool", strings.Repeat("x", 62)})
	name := rapid.Map(rapid.SliceOfN(piece, 1, 4), func(pieces []string) string { return strings.Join(pieces, "") })
	testkit.Check(t, func(t *rapid.T) {
		var all []Definition
		for _, name := range rapid.SliceOfNDistinct(name, 1, 30, rapid.ID).Draw(t, "names") {
			all = append(all, Definition{JSON: fmt.Appendf(nil, `{"name":%q}`, name)})
		}
		o := Options{Runner: "r"}
		r := Convert(all, o)
		expectUsable(t, r.Tools)
		if diff := cmp.Diff(r, Convert(rapid.Permutation(all).Draw(t, "order"), o)); diff != "" || len(r.Tools) != len(all) {
			t.Fatalf("%d of %d tools, and by order:\n%s", len(r.Tools), len(all), diff)
		}
		for _, tool := range r.Tools {
			if source := tool.Spec.Run.MCP.Tool; catalog.IsLegalName(source) && source != "call_tool" && source != string(tool.Spec.Name) {
				t.Fatalf("the legal name %s became %s", source, tool.Spec.Name)
			}
		}
	})
}

func TestAnyTextSurvivesYAML(t *testing.T) {
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"\n", "\n", " ", "\t", "\r", "---", "...", "# ", ": ", "- ", "word", "yes", "N", "1e3", "0x1F", "12:30", "~", "'", `"`, "\u2028", "\u0085", "\uFEFF", "😀", "<<",
	}))
	text := rapid.Map(rapid.SliceOfN(piece, 1, 5), func(pieces []string) string { return strings.Join(pieces, "") })
	testkit.Check(t, func(t *rapid.T) {
		var all []Definition
		for i := range 10 {
			prose := must(json.Marshal(text.Draw(t, "text")))
			all = append(all, Definition{JSON: fmt.Appendf(nil,
				`{"name":"t%d","title":%s,"description":%[2]s,"_meta":{"group":%[2]s},"inputSchema":{"type":"object","description":%[2]s}}`, i, prose)})
		}
		expectUsable(t, Convert(all, Options{Labels: map[string]string{"on": "true", "1": ""}}).Tools)
	})
}

func FuzzImport(f *testing.F) {
	f.Add(`{"tools":[{"name":"a.b","description":"x\n y","inputSchema":{"type":"dict","properties":{"a":"str"}},"annotations":{"readOnlyHint":true}}]}`)
	f.Add(`[{"type":"function","function":{"name":"1","parameters":null}},[[7]]]`)
	f.Add(`{"function":{"name":"a"},"arguments":[{"name":"q","desc":"d","optional":true,"schema":{"type":"int"}}],"result":{"properties":{}}}`)
	f.Fuzz(func(t *testing.T, file string) {
		if all, err := Read([]byte(file)); err == nil {
			expectUsable(t, Convert(all, Options{Runner: "r"}).Tools)
		}
	})
}

func catalogue(t testing.TB, name string) []byte {
	return testkit.Data(t, name, "tools.json")
}

func TestRealCataloguesImportWhole(t *testing.T) {
	for name, count := range map[string]int{"github-mcp": 117, "mcp-large": 2771, "bfcl-live": 457, "toole": 199} {
		r := Convert(must(Read(catalogue(t, name))), Options{})
		if len(r.Tools) != count {
			t.Errorf("%s: got %d tools, skipping %q", name, len(r.Tools), r.Skipped)
		}
		expectUsable(t, r.Tools)
	}
}

func BenchmarkImport(b *testing.B) {
	for _, name := range []string{"github-mcp", "mcp-large"} {
		b.Run(name, func(b *testing.B) {
			data := catalogue(b, name)
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				must(Encode(Convert(must(Read(data)), Options{}).Tools))
			}
		})
	}
}
