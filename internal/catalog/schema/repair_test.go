package schema

import (
	"strings"
	"testing"
)

var mistakes = []struct{ schema, want, note string }{
	{
		`{"type":"dict","properties":{"type":{"type":"float"},"b":{"type":"any"},"c":{"type":["List[str]","tuple",null],"default":{"type":"dict"}}}}`,
		`{"type":"object","properties":{"type":{"type":"number"},"b":{},"c":{"type":["array","null"],"default":{"type":"dict"}}}}`,
		`changed the type "dict" to "object"`,
	},
	{withParameter(`{"type":"String","required":true}`), withParameter(`{"type":"string"}`, `"required":["a"]`), `moved "required"`},
	{withParameter(`"str"`), withParameter(`{"type":"string"}`), "only a type's name"},
	{``, `{"type":"object"}`, "root's type"},
	{`null`, `{"type":"object"}`, "root's type"},
	{`{"properties":[]}`, `{"properties":{},"type":"object"}`, "as an object"},
	{`[]`, `{"type":"object"}`, "root's type"},
	{withParameter(`{}`, `"required":{}`), withParameter(`{}`, `"required":[]`), "as an array"},
	{withParameter(`[]`), withParameter(`{}`), "as an object"},
	{withParameter(`null`), withParameter(`{}`), "any value"},
	{withParameter(`{"additionalProperties":[],"anyOf":[[]],"$defs":{"d":[]}}`), withParameter(`{"additionalProperties":{},"anyOf":[{}],"$defs":{"d":{}}}`), "as an object"},
	{withParameter(`{"dependentRequired":{"a":{}},"examples":{}}`), withParameter(`{"dependentRequired":{"a":[]},"examples":[]}`), "as an array"},
	{withParameter(`{"allOf":[],"oneOf":{},"enum":{},"type":[],"default":[]}`), withParameter(`{"default":[]}`), "was empty"},
	{withParameter(`{"allOf":{"minimum":1}}`), withParameter(`{"allOf":[{"minimum":1}]}`), "a list"},
	{withParameter(`{"items":"str"}`), withParameter(`{"items":{"type":"string"}}`), "only a type's name"},
	{`{"type":"object","$schema":"mine"}`, `{"type":"object"}`, "unknown $schema"},
	{withParameter(`{}`, `"required":["a","a"]`), withParameter(`{}`, `"required":["a"]`), "repeats"},
	{withParameter(`{}`, `"required":"a"`), withParameter(`{}`, `"required":["a"]`), "a list"},
	{withParameter(`{"description":null,"default":null}`), withParameter(`{"default":null}`), "was null"},
	{withParameter(`{"maximum":"5"}`), withParameter(`{"maximum":5}`), "quotes"},
	{withParameter(`{"minimum":0,"exclusiveMinimum":true}`), withParameter(`{"exclusiveMinimum":0}`), "older draft"},
	{withParameter(`{"type":"array","enum":["x"]}`), withParameter(`{"type":"array","items":{"enum":["x"]}}`), "to its items"},
	{withParameter(`{"type":"integer","enum":["1","2"]}`), withParameter(`{"type":"integer","enum":[1,2]}`), "enum's values"},
	{withParameter(`{"type":"boolean","default":"False"}`), withParameter(`{"type":"boolean","default":false}`), "a default"},
}

func TestRepairSaysWhatItDid(t *testing.T) {
	for _, c := range mistakes {
		got, notes, err := Repair([]byte(c.schema))
		if err != nil || string(got) != c.want || !strings.Contains(strings.Join(notes, "\n"), c.note) {
			t.Errorf("%s:\n got %s, %q, %v\nwant %s, %q", c.schema, got, notes, err, c.want, c.note)
		}
		if again, notes, err := Repair(got); err != nil || string(again) != c.want || notes != nil {
			t.Errorf("%s repaired again: got %s, %q, %v", got, again, notes, err)
		}
	}
}

func TestRepairLeavesAGoodSchemaAlone(t *testing.T) {
	good := withParameter(`{"$ref":"#/definitions/a","optional":true}`, `"definitions":{"a":{}},"$schema":"http://json-schema.org/draft-07/schema#"`)
	if got, notes, err := Repair([]byte(good)); err != nil || string(got) != good || notes != nil {
		t.Errorf("got %s, %q, %v", got, notes, err)
	}
}

func TestRepairDoesNotGuess(t *testing.T) {
	for text, want := range map[string]string{
		withParameter(`{"type":"DataFrame"}`):  `not "DataFrame"`,
		withParameter(`{"$ref":"other.json"}`): "never fetched",
		`{"type":"string"}`:                    `needs "type": "object"`,
		`{"path":{"type":"string"}}`:           `needs "type": "object"`,
	} {
		_, _, err := Repair([]byte(text))
		wantError(t, err, want)
	}
}
