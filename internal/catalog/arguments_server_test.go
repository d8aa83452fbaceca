package catalog

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/testkit"
)

func serverBinder(t testing.TB, inputSchema string, rules ArgumentRules) *Binder {
	t.Helper()
	binder, err := Definition{Tool: Tool{InputSchema: []byte(inputSchema)}, Arguments: rules, Run: &Run{MCPTool: "tool"}}.Binder()
	if err != nil {
		t.Fatal(err)
	}
	return binder
}

func TestAServerGetsNoDefaults(t *testing.T) {
	const trashed = `"properties":{"id":{"type":"integer"},"trashed":{"type":"boolean","default":true}}`
	rules := ArgumentRules{Fixed: map[string]json.RawMessage{"owner": []byte(`"acme"`)}}
	for _, inputSchema := range []string{
		`{"type":"object",` + trashed + `}`,
		`{"type":"object","allOf":[{"$ref":"#/$defs/a"}],"$defs":{"a":{` + trashed + `}}}`,
	} {
		binder := serverBinder(t, inputSchema, rules)
		bound, err := binder.Bind([]byte(`{"id":"1"}`))
		if err != nil {
			t.Fatal(err)
		}
		if got := string(binder.WithDefaults(bound.Arguments).Marshal()); got != `{"id":1,"owner":"acme","trashed":true}` {
			t.Errorf("%s: with defaults, got %s", inputSchema, got)
		}
		if got := string(bound.Arguments.Marshal()); got != `{"id":1,"owner":"acme"}` {
			t.Errorf("%s: the server gets %s", inputSchema, got)
		}
	}
}

// bindText returns the arguments that the tool gets, or the error.
func bindText(binder *Binder, given string) string {
	bound, err := binder.Bind([]byte(given))
	if err != nil {
		return err.Error()
	}
	return string(bound.JSON())
}

func TestAServerGetsValidArgumentsUnchanged(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		// An open branch makes any value valid, however much it looks like a mistake in the other.
		value := rapid.SampledFrom([]string{`null`, `""`, `"null"`, `"5"`, `5`, `"red"`, `"[1]"`, `"True"`}).Draw(t, "value")
		typed := rapid.SampledFrom([]string{`{"type":"integer"}`, `{"type":"string"}`, `{"type":"array"}`, `{"type":"boolean","default":true}`, `{"enum":["a"]}`}).Draw(t, "typed")
		open := rapid.SampledFrom([]string{`{"type":"object"}`, `{"additionalProperties":true}`, `{"patternProperties":{"^v":{}}}`, `true`}).Draw(t, "open")
		inputSchema := `{"type":"object","properties":{"o":{"anyOf":[{"properties":{"v":` + typed + `}},` + open + `]}}}`
		binder, err := Definition{Tool: Tool{InputSchema: []byte(inputSchema)}, Run: &Run{MCPTool: "tool"}}.Binder()
		if err != nil {
			t.Fatal(err)
		}
		if given := `{"o":{"v":` + value + `}}`; bindText(binder, given) != given {
			t.Fatalf("%s became %s", given, bindText(binder, given))
		}
	})
}

func TestOnlySlipsWithOneReadingAreCorrected(t *testing.T) {
	binder := serverBinder(t, `{"type":"object","properties":{
		"colours":{"type":"array","items":{"type":"string"}},
		"env":{"additionalProperties":{"type":"string"}},
		"pair":{"prefixItems":[{"type":"integer"},{"type":"string"}]},
		"either":{"anyOf":[{"properties":{"a":{"type":"integer"}}},{"properties":{"b":{"type":"integer"}}}]},
		"tagged":{"oneOf":[{"properties":{"is":{"const":"a"},"a":{"type":"integer"}}},{"properties":{"is":{"const":"b"},"b":{"type":"integer"}}}]}}}`, ArgumentRules{})
	for given, want := range map[string]string{
		`{"colours":"red"}`:                     `{"colours":["red"]}`,
		`{"colours":"red, blue"}`:               `must be of type array`,
		`{"env":{"PORT":80}}`:                   `{"env":{"PORT":"80"}}`,
		`{"env":{"PORT":null}}`:                 `"env.PORT" must be of type string`,
		`{"pair":["1",2]}`:                      `{"pair":[1,"2"]}`,
		`{"either":{"a":"1","b":"2"}}`:          `"either.a" must be of type integer`,
		`{"tagged":{"is":"b","a":"1","b":"2"}}`: `{"tagged":{"is":"b","a":"1","b":2}}`,
	} {
		if got := bindText(binder, given); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}

func TestAServerLosesNoArgumentThatItsSchemaAllows(t *testing.T) {
	const given, declared = `{"a":1,"b":2}`, `"properties":{"a":{}}`
	for _, c := range []struct {
		keywords string
		lenient  bool
		want     string
	}{
		{`"title":"free form"`, false, given},
		{declared + `,"unevaluatedProperties":{"type":"integer"}`, false, given},
		{declared + `,"dependentRequired":{"a":["b"]}`, false, given},
		{declared, true, given},
		{declared, false, "Remove or rename"},
		{declared + `,"additionalProperties":false`, true, `{"a":1}`},
		{`"properties":{"a":{},"B":{}}`, true, `{"a":1}`},
	} {
		binder := serverBinder(t, `{"type":"object",`+c.keywords+`}`, ArgumentRules{Lenient: c.lenient})
		if got := bindText(binder, given); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	const japanese = `{"名前":1,"住所":2}`
	if got := bindText(serverBinder(t, `{"type":"object","properties":{"名前":{}},"additionalProperties":true}`, ArgumentRules{}), japanese); got != japanese {
		t.Errorf("got %s", got)
	}
}

func TestAServerDecidesWhereDialectsOfPatternsDiffer(t *testing.T) {
	const inputSchema = `{"type":"object","properties":{"name":{"pattern":"^acme-\\w+$"},"other":{"not":{"pattern":"^\\w+$"}},"n":{"type":"integer"}}}`
	server := serverBinder(t, inputSchema, ArgumentRules{})
	for given, want := range map[string]string{
		`{"name":"acme-café","n":"1"}`: `{"name":"acme-café","n":1}`,
		`{"other":"café"}`:             `{"other":"café"}`,
		`{"name":"evil-café"}`:         "must match the pattern",
		`{"other":"cafe"}`:             "is not allowed",
	} {
		if got := bindText(server, given); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
	_, err := argumentBinder(t, inputSchema, ArgumentRules{}).Bind([]byte(`{"name":"acme-café"}`))
	wantError(t, "a command", err, "must match the pattern")
}
