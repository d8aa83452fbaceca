package schema

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// withParameter returns a schema with one parameter, a, and any more members.
func withParameter(a string, more ...string) string {
	return `{"type":"object","properties":{"a":` + a + "}" + strings.Join(append([]string{""}, more...), ",") + "}"
}

// doubling returns a small schema that expands to 2^levels.
func doubling(levels int, leaf string) string {
	defs := `"d0":` + leaf
	for i := range levels {
		defs += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i+1, i)
	}
	return withParameter(fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, levels), `"$defs":{`+defs+"}")
}

var refused = [][2]string{
	{`[]`, `needs "type": "object"`},
	{`{"properties":{}}`, `needs "type": "object"`},
	{withParameter(`{}`, `"$schema":"https://example.com/mine"`), "not a known draft"},
	{withParameter(`"string"`), `at "properties/a": must be a schema`},
	{withParameter(`{"items":{"type":"str"}}`), `at "properties/a/items/type": must be "string"`},
	{withParameter(`{"type":["null","null"]}`), "or a list of them"},
	{withParameter(`{}`, `"required":["x",true]`), "quote names such as y"},
	{withParameter(`{"minLength":1.5}`), "a whole number"},
	{withParameter(`{"multipleOf":0}`), "above 0"},
	{withParameter(`{"anyOf":[]}`), "one or more schemas"},
	{withParameter(`{"pattern":"` + strings.Repeat(".{1000}", 1000) + `"}`), "use maxLength"},
	{withParameter(`{"pattern":"(?i)` + strings.Repeat(`[B-\\x{1E942}]`, 15_000) + `"}`), "wide ranges"},
	{withParameter(`{"pattern":"` + strings.Repeat("(", 100_000) + strings.Repeat(")", 100_000) + `"}`), "patterns compile to more"},
	{withParameter(`{"pattern":"(a"}`), "a regular expression"},
	{withParameter(`{"patternProperties":{"[":{}}}`), "a regular expression"},
	{withParameter(`{"enum":[1e999999999]}`), "out of range"},
	{withParameter(`{"$ref":"other.json"}`), "never fetched"},
	{withParameter(`{"$ref":"#/$defs/gone"}`), "points to no schema"},
	{withParameter(`{"$ref":"#/x"}`, `"x":{"$ref":"other.json"}`), "never fetched"},
	{withParameter(`{"$dynamicRef":"#a"}`), "use $ref"},
	{withParameter(`{"$id":"https://example.com/a","items":{"$ref":"#"}}`), "nested $id"},
	{withParameter(`{"$ref":"#/properties/a"}`), "leads back to itself"},
	{withParameter(`{}`, `"anyOf":[{"$ref":"#/$defs/b"}],"$defs":{"b":{"not":{"$ref":"#"}}}`), "leads back to itself"},
	{doubling(20, `{}`), "more than 10000 schemas"},
	{doubling(6, `{"description":"`+strings.Repeat("x", 100_000)+`"}`), "bytes once each $ref is expanded"},
	{withParameter(strings.Repeat(`{"items":`, 60) + "{}" + strings.Repeat("}", 60)), "more than 48 levels"},
	{withParameter(`{"description":"` + strings.Repeat("x", maxBytes) + `"}`), "over the limit"},
	{withParameter(`{"properties":{"` + strings.Repeat("x", maxPathBytes) + `":{}}}`), "the path of keys"},
}

func TestCheckSaysWhatIsWrongAndWhere(t *testing.T) {
	for _, c := range refused {
		wantError(t, Check([]byte(c[0])), c[1])
	}
}

var accepted = []struct{ schema, good, bad string }{
	{withParameter(`{"minimum":0,"exclusiveMinimum":true}`, `"$schema":"http://json-schema.org/draft-04/schema#"`), `1`, `0`},
	{withParameter(`{"items":[{"type":"number"},{"$ref":"#/properties/a/items/0"}],"additionalItems":false}`), `[1,2]`, `[1,"x"]`},
	{withParameter(`{"dependencies":{"x":["y"],"y":{"required":["z"]}}}`), `{"x":1,"y":1,"z":1}`, `{"x":1,"y":1}`},
	{withParameter(`{"$ref":"#/definitions/n"}`, `"$defs":{"n":{"type":"string"}},"definitions":{"n":{"type":"integer"}}`), `1`, `"x"`},
	{withParameter(`{"$ref":"#/components/x%20y"}`, `"components":{"x y":{"type":"integer","nullable":true}}`), `null`, `"x"`},
	{withParameter(`{"$ref":"#n"}`, `"$id":"https://example.com/s","$defs":{"d":{"$anchor":"n","type":"integer"}}`), `1`, `"x"`},
	{withParameter(`{"type":"array","items":{"$ref":"#/properties/a"}}`), `[[[]]]`, `[[1]]`},
	{withParameter(`{"$ref":"#"}`), `{"a":{}}`, `{"a":1}`},
	{withParameter(`{"pattern":"^(?!\\.)[\\u0061-z.]+$"}`), `"a.b"`, `".ab"`},
	{withParameter(`{"type":"string","format":"uri"}`, `"$schema":"http://json-schema.org/draft-07/schema#"`), `"not a URI"`, `1`},
	{withParameter(`{"const":{"$ref":"x","items":[],"$id":"y"}}`), `{"$ref":"x","items":[],"$id":"y"}`, `{}`},
	{withParameter(`{"$ref":"#/$defs","type":"integer"}`, `"$defs":{"not":{"const":2}}`), `1`, `2`},
	{withParameter(`{"$ref":"#/$defs/%25~1 é~0","$comment":"c"}`, `"$defs":{"%/ é~":{"type":"integer"}}`), `1`, `"x"`},
	{withParameter(`{"anyOf":[{"$ref":"#/$defs/no"},{"const":1}]}`, `"$defs":{"no":false}`), `1`, `2`},
	{withParameter(`{"$ref":"#/$defs/b","unevaluatedProperties":false}`, `"$defs":{"b":{"properties":{"x":{}}}}`), `{"x":1}`, `{"y":1}`},
	{doubling(5, `{"type":"integer"}`), `1`, `"x"`},
}

func TestCompiledSchemasKeepTheirMeaning(t *testing.T) {
	for _, c := range accepted {
		validator, err := Compile([]byte(c.schema))
		if err != nil {
			t.Errorf("%s: %v", c.schema, err)
			continue
		}
		for value, want := range map[string]bool{c.good: true, c.bad: false} {
			var a any
			if err := json.Unmarshal([]byte(value), &a); err != nil {
				t.Fatal(err)
			}
			if err := validator.Validate(map[string]any{"a": a}); (err == nil) != want {
				t.Errorf("%s with %s: got %v", c.schema, value, err)
			}
		}
	}
}

func TestAReferenceReachesNoFileAndNoServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the server was called") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{"type":"object"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{server.URL, file, "file://" + file} {
		for _, keyword := range []string{"$ref", "$dynamicRef", "$schema"} {
			if _, err := Compile(fmt.Appendf(nil, `{"type":"object",%q:%q}`, keyword, address)); err == nil {
				t.Errorf("%s to %s was accepted", keyword, address)
			}
		}
	}
}

func TestRearrangeKeepsReferences(t *testing.T) {
	root := mustParse(t, `{"properties":{"a":{"items":{"$ref":"#/properties/b"}},"b":{"type":"string"},"c":{"$ref":"#/properties/a"}}}`)
	root.Rearrange(func() {
		root.Get("properties").Delete("a")
		root.Get("properties").Rename("b", "x/y")
	})
	const want = `{"properties":{"x/y":{"type":"string"},"c":{"$ref":"#/$defs/a"}},"$defs":{"a":{"items":{"$ref":"#/properties/x~1y"}}}}`
	if got := string(root.Marshal()); got != want {
		t.Errorf("got %s", got)
	}
}

// FuzzCheck holds Check to the validator's own reading of the metaschema, and Repair to Check.
func FuzzCheck(f *testing.F) {
	for _, c := range accepted {
		f.Add([]byte(c.schema))
	}
	for _, c := range slices.Concat(refused, [][2]string{{mistakes[0].schema}, {mistakes[1].schema}}) {
		f.Add([]byte(c[0][:min(len(c[0]), 1000)]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		repaired, _, repairErr := Repair(data)
		if Check(data) == nil {
			if _, err := Compile(data); err != nil || repairErr != nil {
				t.Fatalf("%s passed Check, but Compile says %v, and Repair %v", data, err, repairErr)
			}
		}
		if repairErr == nil {
			if _, err := Compile(repaired); err != nil {
				t.Fatalf("%s was repaired to %s: %v", data, repaired, err)
			}
		}
	})
}
