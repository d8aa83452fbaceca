package provider

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/catalogtest"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

var levels = []catalog.Level{catalog.Full, catalog.Compact, catalog.Stub}

func TestWireShapes(t *testing.T) {
	const s = `{"type":"object","properties":{}}`
	tool := catalog.Tool{
		Name: "ls", Title: "List", Description: "Lists.", OutputSchema: json.RawMessage(s),
		ReadOnly: true, Annotations: catalog.Annotations{OpenWorldHint: new(false)},
	}
	const head = `"name":"ls","description":"Lists.",`
	for f, want := range map[Format]string{
		OpenAI:          `[{"type":"function","function":{` + head + `"parameters":` + s + `}}]`,
		Azure:           `[{"type":"function","function":{` + head + `"parameters":` + s + `}}]`,
		Ollama:          `[{"type":"function","function":{` + head + `"parameters":` + s + `}}]`,
		OpenAIResponses: `[{"type":"function",` + head + `"parameters":` + s + `,"strict":false}]`,
		Anthropic:       `[{` + head + `"input_schema":` + s + `}]`,
		Gemini:          `[{"functionDeclarations":[{` + head + `"parametersJsonSchema":` + s + `}]}]`,
		Bedrock:         `[{"toolSpec":{` + head + `"inputSchema":{"json":` + s + `}}}]`,
		MCP: `[{"name":"ls","title":"List","description":"Lists.","inputSchema":` + s + `,"outputSchema":` + s +
			`,"annotations":{"readOnlyHint":true,"openWorldHint":false}}]`,
	} {
		r, err := f.Render(tool, catalog.Full)
		if got := string(f.Join([]json.RawMessage{r.JSON})); err != nil || got != want {
			t.Errorf("%s:\n got %s, %v\nwant %s", f, got, err, want)
		}
		if got := string(f.Join(nil)); got != "[]" {
			t.Errorf("%s: no tools give %s", f, got)
		}
	}
	r, _ := Bedrock.Render(catalog.Tool{Name: "ls"}, catalog.Full)
	if want := `{"toolSpec":{"name":"ls","inputSchema":{"json":` + s + `}}}`; string(r.JSON) != want {
		t.Errorf("Bedrock refuses an empty description: got %s", r.JSON)
	}
}

func TestToolChoiceAndLimits(t *testing.T) {
	want := map[Format]struct {
		two, none string
		most      int
	}{
		OpenAI: {`{"type":"allowed_tools","allowed_tools":{"mode":"auto","tools":[` +
			`{"type":"function","function":{"name":"a"}},{"type":"function","function":{"name":"b"}}]}}`, `"none"`, 128},
		OpenAIResponses: {`{"type":"allowed_tools","mode":"auto","tools":[{"type":"function","name":"a"},{"type":"function","name":"b"}]}`, `"none"`, 128},
		Gemini:          {`{"functionCallingConfig":{"mode":"VALIDATED","allowedFunctionNames":["a","b"]}}`, `{"functionCallingConfig":{"mode":"NONE"}}`, 512},
	}
	want[Azure] = want[OpenAI]
	for _, f := range Formats() {
		two, none := string(f.ToolChoice([]string{"a", "b"})), string(f.ToolChoice(nil))
		if two != want[f].two || none != want[f].none || f.MaxTools() != want[f].most {
			t.Errorf("%s: got %s, %s, %d; want %v", f, two, none, f.MaxTools(), want[f])
		}
	}
}

func TestRewritesBreakNoRuleAndRefuseNoValidCall(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		tool, arguments := catalogtest.RandomTool(t)
		level := rapid.SampledFrom(levels).Draw(t, "level")
		for _, f := range Formats() {
			r, err := f.Render(tool, level)
			if err != nil {
				t.Fatalf("%v\n%s", err, tool.InputSchema)
			}
			if found := faults(r); found != nil {
				t.Fatalf("%s: %q\n%s\n%s", f, found, tool.InputSchema, r.JSON)
			}
			if err := compiled(t, r.Tool).Validate(asShown(r, arguments)); err != nil {
				t.Fatalf("%s: %v\n%s\n%s", f, err, tool.InputSchema, r.JSON)
			}
		}
	})
}

func TestAListedOutputSchemaRefusesNoValidResult(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		tool, valid := catalogtest.RandomTool(t)
		tool.OutputSchema = tool.InputSchema
		r, err := MCP.Render(tool, catalog.Full)
		if err != nil {
			t.Fatal(err)
		}
		if err := compiled(t, catalog.Tool{InputSchema: r.Tool.OutputSchema}).Validate(valid); err != nil {
			t.Fatalf("%v\n%s\n%s", err, tool.OutputSchema, r.Tool.OutputSchema)
		}
	})
}

func TestAzureGetsALongDescriptionInTwoParts(t *testing.T) {
	tool := catalog.Tool{Name: "long", Description: strings.Repeat("é word ", 300) + "End."}
	r, err := Azure.Render(tool, catalog.Full)
	if err != nil {
		t.Fatal(err)
	}
	root, _ := schema.Parse(r.Tool.InputSchema)
	head, rest := r.Tool.Description, root.Get("description").Str()
	if length := len([]rune(head)); length > 1024 || length < 1000 || head+" "+rest != tool.Description {
		t.Errorf("got %q and %q", head, rest)
	}
}

// A stub has no prose of its own, so any that it has is a rule which the format put in words.
func TestARewriteThatAcceptsMoreSaysSo(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		tool, valid := catalogtest.RandomTool(t)
		tool.Description = ""
		original := compiled(t, tool)
		for _, f := range Formats() {
			r, err := f.Render(tool, catalog.Stub)
			if err != nil {
				t.Fatal(err)
			}
			shown, spoke := compiled(t, r.Tool), r.Tool.Description != ""
			root, _ := schema.Parse(r.Tool.InputSchema)
			root.Walk(func(s *schema.Node) { spoke = spoke || s.Get("description") != nil })
			for _, arguments := range catalogtest.NearMisses(valid) {
				if !spoke && shown.Validate(asShown(r, arguments)) == nil && original.Validate(arguments) != nil {
					t.Fatalf("%s silently accepts %v\n%s\n%s", f, arguments, tool.InputSchema, r.JSON)
				}
			}
		}
	})
}

func compiled(t *rapid.T, tool catalog.Tool) *jsonschema.Schema {
	validator, err := schema.Compile(tool.InputSchema)
	if err != nil {
		t.Fatal(err)
	}
	return validator
}

// asShown returns the arguments under the names that the model is shown.
func asShown(r Rendered, arguments map[string]any) map[string]any {
	shown := map[string]any{}
	for name, value := range arguments {
		if safe := catalog.SafeParameterName(name); r.Renamed[safe] == name {
			name = safe
		}
		shown[name] = value
	}
	return shown
}

func TestAwkwardToolsSuitEveryProvider(t *testing.T) {
	var tools []catalog.Tool
	for i, c := range rewrites {
		tools = append(tools, toolWith(c.schema))
		tools[i].Name = fmt.Sprint("tool", i)
	}
	checkCatalogue(t, "awkward", tools)
}

func TestRealToolsSuitEveryProvider(t *testing.T) {
	for _, name := range []string{"github-mcp", "mcp-large", "bfcl-live"} {
		checkCatalogue(t, name, catalogtest.Real(t, name))
	}
}

// checkCatalogue also writes each format's tools to the directory $RENDERED, if set, for test/sdks.
func checkCatalogue(t *testing.T, name string, tools []catalog.Tool) {
	for _, f := range Formats() {
		var all []json.RawMessage
		for i, tool := range tools {
			for j, level := range levels {
				if len(tools) > 200 && j > 0 && i%10 > 0 {
					continue // A sample is enough where only the prose differs.
				}
				r, err := f.Render(tool, level)
				if err != nil {
					t.Fatal(err)
				}
				if found := faults(r); found != nil {
					t.Errorf("%s: %q in %s", f, found, r.JSON)
				}
				all = append(all, r.JSON)
			}
		}
		if dir := os.Getenv("RENDERED"); dir != "" {
			if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s.%s.json", name, f)), f.Join(all), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func FuzzRender(f *testing.F) {
	for _, c := range rewrites {
		f.Add(c.schema)
	}
	f.Fuzz(func(t *testing.T, inputSchema string) {
		if schema.Check([]byte(inputSchema)) != nil {
			return
		}
		for _, format := range Formats() {
			if r, err := format.Render(toolWith(inputSchema), catalog.Full); err == nil && faults(r) != nil {
				t.Errorf("%s: %q in %s", format, faults(r), r.JSON)
			}
		}
	})
}
