package provider

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

func object(properties string, more ...string) string {
	return `{"type":"object","properties":{` + properties + "}" + strings.Join(append([]string{""}, more...), ",") + "}"
}

func toolWith(inputSchema string) catalog.Tool {
	return catalog.Tool{Name: "tool", Description: "Does it.", InputSchema: json.RawMessage(inputSchema)}
}

var (
	allButMCP = []Format{OpenAI, OpenAIResponses, Anthropic, Gemini, Bedrock, Ollama}
	keepsAll  = []Format{OpenAI, OpenAIResponses, Anthropic, Gemini, Bedrock, MCP}
)

const (
	idAndURL = `"id":{"type":"string"},"url":{"type":"string"}`
	tree     = `"dir":{"type":"object","properties":{"parent":{"$ref":"#/properties/dir","description":"Up."}}}`
)

// rewrites are the kinds of schema that have broken providers. An empty want
// means that the schema is unchanged.
var rewrites = []struct {
	name, schema string
	formats      []Format
	want, note   string
}{
	{
		"anyOf at the root", object(idAndURL, `"anyOf":[{"required":["id"]},{"required":["url"]}]`), allButMCP,
		object(idAndURL), "Give at least one of: id; url.",
	},
	{"MCP takes a combinator at the root", object(idAndURL, `"anyOf":[{"required":["id"]},{"required":["url"]}]`), []Format{MCP}, "", ""},
	{
		"a tagged union at the root",
		`{"type":"object","oneOf":[{"properties":{"kind":{"const":"file"},"path":{"type":"string"}},"required":["kind","path"]},` +
			`{"properties":{"kind":{"const":"url"},"depth":{"type":"integer"}},"required":["kind"]}]}`,
		[]Format{OpenAI, Anthropic},
		object(`"kind":{"anyOf":[{"const":"file"},{"const":"url"}]},"path":{"type":"string"},"depth":{"type":"integer"}`, `"required":["kind"]`),
		`Give exactly one of: kind = "file", path; kind = "url", depth (optional).`,
	},
	{
		"allOf and $ref at the root",
		`{"type":"object","$ref":"#/$defs/a","allOf":[{"properties":{"id":{"type":"string"}},"required":["id"]}],"$defs":{"a":{"properties":{"url":{"type":"string"}}}}}`,
		allButMCP, object(idAndURL, `"required":["id"]`), "",
	},
	{
		"a choice inside allOf", object(idAndURL, `"allOf":[{"anyOf":[{"required":["id"]},{"required":["url"]}]},{"anyOf":[{"minProperties":2},true]}]`),
		allButMCP, object(idAndURL), "Give at least one of: id; url. Give at least one of: minProperties: 2; no parameter in particular.",
	},
	{
		"not and if at the root", object(`"id":{"type":"string"}`, `"not":{"required":["x"]},"if":{"required":["id"]},"then":{"properties":{"url":{"type":"string"}}}`),
		allButMCP, object(idAndURL),
		`Rules for the arguments: not: {"required":["x"]}, if: {"required":["id"]}, then: {"properties":{"url":{"type":"string"}}}.`,
	},
	{
		"brackets in a key", object(`"page[size]":{"type":"integer"}`, `"required":["page[size]"]`), []Format{Anthropic, Bedrock, Gemini},
		object(`"page_size":{"type":"integer"}`, `"required":["page_size"]`), "",
	},
	{
		"rules use the names that are shown",
		object(`"a[]":{}`, `"oneOf":[{"required":["a[]"]},{"properties":{"b c":{}},"required":["b c"]}],"not":{"required":["a[]","b c"]}`), []Format{Anthropic, Bedrock, Gemini},
		object(`"a_":{},"b_c":{}`), `Give exactly one of: a_; b_c. Rules for the arguments: not: {"required":["a_","b_c"]}.`,
	},
	{"brackets are fine elsewhere", object(`"page[size]":{"type":"integer"}`), []Format{OpenAI, OpenAIResponses, Ollama, MCP}, "", ""},
	{"nested keys are not checked", object(`"a.b-c":` + object(`"page[size]":{}`)), []Format{Anthropic, Bedrock}, "", ""},
	{
		"a recursive root keeps its keys below the top", object(`"a[]":{"$ref":"#"}`), []Format{Anthropic},
		object(`"a_":{"$ref":"#/$defs/arguments"}`, `"$defs":{"arguments":`+object(`"a[]":{"$ref":"#/$defs/arguments"}`)+`}`), "",
	},
	{
		"arrays without items", object(`"tags":{"type":"array"},"o":{"anyOf":[{"type":["array","null"],"items":true}]}`), []Format{OpenAI, OpenAIResponses, Gemini, Ollama},
		object(`"tags":{"type":"array","items":{}},"o":{"anyOf":[{"type":["array","null"],"items":{}}]}`), "",
	},
	{"no arguments", `{"type":"object"}`, allButMCP, object(""), ""},
	{"an empty nested object", object(`"opts":` + object("")), Formats(), "", ""},
	{"boolean schemas", object(`"any":true,"never":false`), []Format{OpenAI, OpenAIResponses, Gemini, Ollama}, object(`"any":{}`), ""},
	{
		"draft 4 bounds", object(`"n":{"minimum":0,"exclusiveMinimum":true,"maximum":9,"exclusiveMaximum":false}`), []Format{OpenAI, Anthropic, Bedrock, MCP},
		object(`"n":{"exclusiveMinimum":0,"maximum":9}`), "",
	},
	{
		"a draft 7 tuple", object(`"p":{"type":"array","items":[{"type":"number"}],"additionalItems":false}`), []Format{Anthropic, Bedrock, MCP},
		object(`"p":{"type":"array","prefixItems":[{"type":"number"}],"items":false}`), "",
	},
	{
		"a closed tuple", object(`"p":{"type":"array","items":[{"type":"number"}],"additionalItems":false}`), []Format{OpenAI, OpenAIResponses, Gemini},
		object(`"p":{"type":"array","prefixItems":[{"type":"number"}],"maxItems":1,"items":{}}`), "",
	},
	{
		"what only Gemini's older field refuses", object(`"level":{"type":"integer","enum":[1,2]},"note":{"type":["string","null"]}`, `"additionalProperties":false`),
		[]Format{OpenAI, OpenAIResponses, Anthropic, Gemini, MCP}, "", "",
	},
	{
		"what Amazon Nova does not take at the root",
		object(`"a":{"$ref":"#/$defs/a"}`, `"title":"Args","description":"All of it.","additionalProperties":false,"minProperties":1,"$defs":{"a":{"maxLength":5}}`),
		[]Format{Bedrock}, object(`"a":{"maxLength":5}`), "All of it. Rules for the arguments: minProperties: 1.",
	},
	{
		"patterns that OpenAI refuses", object(`"email":{"pattern":"^(?!\\.).+$"},"m":{"patternProperties":{"^\\p{L}$":{}},"unevaluatedProperties":false}`), []Format{OpenAI, OpenAIResponses},
		object(`"email":{"description":"(pattern: ^(?!\\.).+$)"},"m":{"description":"(patternProperties: {\"^\\\\p{L}$\":{}})"}`), "",
	},
	{
		"an empty enum, and a count with a fraction", object(`"a":{"enum":[]},"b":{"maxLength":5.0}`), []Format{OpenAI, OpenAIResponses, Ollama},
		object(`"a":{"description":"(enum: [])"},"b":{"description":"(maxLength: 5.0)"}`), "",
	},
	{
		"Ollama hands an array's items to llama.cpp", object(`"a":{"type":"array","items":{"pattern":"\\d","minLength":1}}`), []Format{OpenAI, Ollama},
		object(`"a":{"type":"array","items":{"minLength":1,"description":"(pattern: \\d)"}}`), "",
	},
	{
		"a loosened definition refuses no more values", object(`"a":{"$ref":"#/$defs/n"}`, `"$defs":{"n":{"pattern":"x","items":{"not":{"$ref":"#/$defs/n"}}}}`), []Format{OpenAI},
		object(`"a":{"$ref":"#/$defs/n"}`, `"$defs":{"n":{"items":{"description":"(not: {\"$ref\":\"#/$defs/n\"})"},"description":"(pattern: x)"}}`), "",
	},
	{
		"any JSON value, as Zod writes it",
		object(`"v":{"$ref":"#/$defs/j"}`, `"$defs":{"j":{"anyOf":[{"type":"array","items":{"$ref":"#/$defs/j"}},{"additionalProperties":{"$ref":"#/$defs/j"}}]}}`), []Format{Gemini},
		object(`"v":{"$ref":"#/$defs/j"}`, `"$defs":{"j":{"anyOf":[{"type":"array","items":{"$ref":"#/$defs/j"}},{"additionalProperties":{"description":"(recursive: same schema as the enclosing j)"}}]}}`), "",
	},
	{
		"a loop of required properties through two definitions",
		object(`"v":{"$ref":"#/$defs/a"}`, `"$defs":{"a":`+object(`"b":{"$ref":"#/$defs/b"}`, `"required":["b"]`)+`,"b":{"type":"array","minItems":1,"items":{"$ref":"#/$defs/a"}}}`), []Format{Gemini},
		object(`"v":{"$ref":"#/$defs/a"}`, `"$defs":{"a":`+object(`"b":{"$ref":"#/$defs/b"}`, `"required":["b"]`)+
			`,"b":{"type":"array","minItems":1,"items":{"type":"object","description":"(recursive: same schema as the enclosing a)"}}}`), "",
	},
	{"Gemini's enum is for strings and numbers", object(`"a":{"type":"boolean","const":true}`), []Format{Gemini}, object(`"a":{"type":"boolean","description":"(enum: [true])"}`), ""},
	{"boolean parameters over MCP", object(`"any":true,"never":false`), []Format{MCP}, object(`"any":{},"never":{"not":{}}`), ""},
	{
		"keywords that Gemini does not list", object(`"a":{"const":1,"x-order":2},"b":{"type":"number","multipleOf":0.5}`), []Format{Gemini, Ollama},
		object(`"a":{"enum":[1]},"b":{"type":"number","description":"(multipleOf: 0.5)"}`), "",
	},
	{
		"required but not declared", object(`"a":{"type":"object","required":["c"]}`, `"required":["a","b"]`), []Format{Gemini},
		object(`"a":{"type":"object","required":["c"],"properties":{"c":{}}},"b":{}`, `"required":["a","b"]`), "",
	},
	{
		"parameters named like keywords",
		object(`"pattern":{"type":"string"},"title":{"type":"string"},"properties":{"type":"string"},"anyOf":{},"definitions":{},"default":{}`),
		Formats(), "", "",
	},
	{"values that look like schemas", object(`"a":{"enum":[{"$ref":"x","const":1}]}`), []Format{OpenAI, OpenAIResponses, Anthropic, Bedrock, Ollama, MCP}, "", ""},
	{"recursion as written", object(tree), []Format{Anthropic, MCP}, "", ""},
	{
		"recursion through $defs", object(tree), []Format{Gemini},
		object(`"dir":`+object(`"parent":{"description":"Up.","anyOf":[{"$ref":"#/$defs/dir"}]}`),
			`"$defs":{"dir":`+object(`"parent":{"description":"Up.","anyOf":[{"$ref":"#/$defs/dir"}]}`)+`}`), "",
	},
	{
		"recursion in words", object(tree), []Format{Ollama},
		object(`"dir":` + object(`"parent":{"description":"Up. (recursive: same schema as the enclosing dir)","type":"object"}`)), "",
	},
	{
		"a recursive definition at the root", `{"type":"object","$ref":"#/$defs/n","$defs":{"n":` + object(`"next":{"$ref":"#/$defs/n"}`) + "}}", []Format{OpenAI, Anthropic, Gemini},
		object(`"next":{"$ref":"#/$defs/n"}`, `"$defs":{"n":`+object(`"next":{"$ref":"#/$defs/n"}`)+"}"), "",
	},
	{
		"references are inlined", object(`"a":{"description":"Own.","allOf":[{"$ref":"#/definitions/c~1d"}]}`, `"definitions":{"c/d":{"description":"Shared.","enum":["x"]}}`),
		[]Format{OpenAI, OpenAIResponses, Gemini, Bedrock, Ollama}, object(`"a":{"description":"Own.","enum":["x"]}`), "",
	},
	{
		"constraints that Ollama drops",
		object(`"limit":{"type":"integer","description":"How many.","maximum":50,"default":10},"o":`+object(`"s":{"oneOf":[{"pattern":"^\\d$","format":"x"}]}`), `"minProperties":1`),
		[]Format{Ollama},
		object(`"limit":{"type":"integer","description":"How many. (maximum: 50, default: 10)"},"o":` + object(`"s":{"anyOf":[{"description":"(pattern: ^\\d$, format: x)"}]}`)),
		"Rules for the arguments: minProperties: 1.",
	},
	{
		"what llama.cpp cannot compile",
		object(`"id":{"pattern":"[a-f]+"},"n":{"pattern":"^\\d+$"},"o":` + object(`"s":{"maxLength":2000},"l":{"maxItems":1000}`)), []Format{OpenAI},
		object(`"id":{"description":"(pattern: [a-f]+)"},"n":{"description":"(pattern: ^\\d+$)"},"o":` +
			object(`"s":{"description":"(maxLength: 2000)"},"l":{"description":"(maxItems: 1000)"}`)), "",
	},
	{
		"taking a pattern out refuses no more values",
		object(`"a":{"not":{"pattern":"x"}},"b":{"oneOf":[{"pattern":"x"},{"pattern":"y"}]},"c":{"if":{"pattern":"x"},"then":{"minLength":2}}`), []Format{OpenAI},
		object(`"a":{"description":"(not: {\"pattern\":\"x\"})"},"b":{"anyOf":[{"description":"(pattern: x)"},{"description":"(pattern: y)"}]},` +
			`"c":{"description":"(if: {\"pattern\":\"x\"}, then: {\"minLength\":2})"}`), "",
	},
	{
		"a map with a pattern for its keys stays open", object(`"m":{"patternProperties":{"^x":{}},"additionalProperties":false}`), []Format{Gemini, Ollama},
		object(`"m":{"description":"(patternProperties: {\"^x\":{}})"}`), "",
	},
	{
		"a tuple's tail does not apply to its head", object(`"p":{"type":"array","prefixItems":[{}],"items":{"type":"string"}}`), []Format{Ollama},
		object(`"p":{"type":"array","description":"(prefixItems: [{}], items: {\"type\":\"string\"})","items":{}}`), "",
	},
	{
		"an array of arrays without items", object(`"a":{"type":"array","items":{"type":"array"}}`), []Format{OpenAI, OpenAIResponses, Gemini, Ollama},
		object(`"a":{"type":"array","items":{"type":"array","items":{}}}`), "",
	},
	{
		"a discriminator's mapping goes with $defs",
		object(`"u":{"oneOf":[{"$ref":"#/$defs/a"}],"discriminator":{"propertyName":"k","mapping":{"a":"#/$defs/a"}}}`, `"$defs":{"a":{"type":"object"}}`), []Format{OpenAI},
		object(`"u":{"oneOf":[{"type":"object"}],"discriminator":{"propertyName":"k"}}`), "",
	},
	{"what llama.cpp can compile", object(`"id":{"pattern":"^0x[a-f0-9]{40}$","maxLength":1999},"l":{"maxItems":999}`), keepsAll, "", ""},
	{"key order, digits and markup", object(`"z":{"enum":[12345678901234567890,1.50]},"a":{"description":"<b> & é"}`), Formats(), "", ""},
	{
		"unused definitions", object(`"a":{"$ref":"#/$defs/a"}`, `"$defs":{"a":{"items":{"$ref":"#/$defs/b"}},"b":{"$defs":{"c":{}}},"loop":{"items":{"$ref":"#/$defs/loop"}}},"definitions":{"d":{}}`),
		[]Format{Anthropic, MCP}, object(`"a":{"$ref":"#/$defs/a"}`, `"$defs":{"a":{"items":{"$ref":"#/$defs/b"}},"b":{}}`), "",
	},
	{"only unused definitions", object(`"a":{}`, `"$defs":{"b":{}}`), Formats(), object(`"a":{}`), ""},
	{
		"a part of an unused definition", object(`"a":{"$ref":"#/$defs/b/items"}`, `"$defs":{"b":{"items":{"type":"string"}}}`),
		[]Format{Anthropic, MCP}, object(`"a":{"$ref":"#/$defs/items"}`, `"$defs":{"items":{"type":"string"}}`), "",
	},
	{"an empty string in an enum", object(`"a":{"enum":["","x"]}`), []Format{Gemini}, object(`"a":{"description":"(enum: [\"\",\"x\"])"}`), ""},
	{"a pattern that JavaScript refuses", object(`"a":{"pattern":"^a\\-b$"}`), []Format{MCP}, object(`"a":{"description":"(pattern: ^a\\-b$)"}`), ""},
	{"a pattern that JavaScript takes", object(`"a":{"pattern":"^(?:[\\w.-]+|\\d{3})$"}`), []Format{MCP}, "", ""},
	{"draft 7 over MCP", object(`"a":{"$ref":"#/definitions/a"}`, `"definitions":{"a":{}},"$schema":"http://json-schema.org/draft-07/schema#"`), []Format{MCP}, "", ""},
	{"draft 4 and headers over MCP", object(`"a":{"x-mcp-header":"A"}`, `"$schema":"http://json-schema.org/draft-04/schema#"`), []Format{MCP}, object(`"a":{}`), ""},
}

func TestRewrites(t *testing.T) {
	for _, c := range rewrites {
		t.Run(c.name, func(t *testing.T) {
			if err := schema.Check([]byte(c.schema)); err != nil {
				t.Fatal(err)
			}
			want := c.want
			if want == "" {
				want = c.schema
			}
			for _, f := range c.formats {
				r, err := f.Render(toolWith(c.schema), catalog.Full)
				if err != nil {
					t.Fatal(err)
				}
				if got := string(r.Tool.InputSchema); got != want {
					t.Errorf("%s:\n got %s\nwant %s", f, got, want)
				}
				if got := strings.TrimSpace(strings.TrimPrefix(r.Tool.Description, "Does it.")); got != c.note {
					t.Errorf("%s: got the note %q, want %q", f, got, c.note)
				}
			}
		})
	}
}

func TestMutualRecursionDoesNotGrow(t *testing.T) {
	var properties, defs []string
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		properties = append(properties, `"`+name+`":{"$ref":"#/$defs/`+name+`"}`)
	}
	each := object(strings.Join(properties, ","))
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		defs = append(defs, `"`+name+`":`+each)
	}
	inputSchema := object(strings.Join(properties, ","), `"$defs":{`+strings.Join(defs, ",")+"}")
	for _, f := range keepsAll {
		if r, err := f.Render(toolWith(inputSchema), catalog.Full); err != nil || string(r.Tool.InputSchema) != inputSchema {
			t.Errorf("%s: got %d bytes from %d, %v", f, len(r.Tool.InputSchema), len(inputSchema), err)
		}
	}
}

func TestRenamedParametersMapBack(t *testing.T) {
	r, err := Anthropic.Render(toolWith(object(`"page[size]":{},"q":{}`)), catalog.Stub)
	if err != nil || len(r.Renamed) != 1 || r.Renamed["page_size"] != "page[size]" {
		t.Errorf("got %v, %v", r.Renamed, err)
	}
}

func TestWhatCannotBeExpressedGivesAReason(t *testing.T) {
	named := func(name string) catalog.Tool { return catalog.Tool{Name: name} }
	for _, c := range []struct {
		tool    catalog.Tool
		formats []Format
		reason  string
	}{
		{toolWith(object(`"page[size]":{},"page_size":{}`)), []Format{Anthropic, Bedrock, Gemini}, `both be shown as "page_size"`},
		{named("files.read"), []Format{OpenAI, OpenAIResponses, Anthropic, Bedrock}, "a name takes"},
		{named(strings.Repeat("a", 65)), []Format{OpenAI, OpenAIResponses, Anthropic, Bedrock}, "1 to 64"},
		{named("3d"), []Format{Gemini}, "starts with a letter"},
		{named(""), Formats(), "a name takes"},
		{toolWith(`{"type":"string"}`), allButMCP, "not an object's"},
		{named("a"), []Format{"cohere"}, "no such format"},
	} {
		for _, f := range c.formats {
			if _, err := f.Render(c.tool, catalog.Full); err == nil || !strings.Contains(err.Error(), c.reason) {
				t.Errorf("%s: got %v, want %q", f, err, c.reason)
			}
		}
	}
}
