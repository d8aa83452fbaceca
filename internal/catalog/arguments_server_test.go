package catalog

import (
	"encoding/json"
	"testing"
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
