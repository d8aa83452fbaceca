package catalog_test

import (
	"encoding/json"
	"testing"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

func TestPublicHidesFixedParametersWhereverTheArgumentsAreDescribed(t *testing.T) {
	for written, want := range map[string]string{
		`{"properties":{"owner":{},"repo":{}},"required":["owner","repo"]}`:          `{"properties":{"repo":{}},"required":["repo"]}`,
		`{"allOf":[{"properties":{"owner":{}},"required":["owner"]}]}`:               `{"allOf":[{"properties":{}}]}`,
		`{"$ref":"#/$defs/all","$defs":{"all":{"properties":{"owner":{}}}}}`:         `{"$ref":"#/$defs/all","$defs":{"all":{"properties":{}}}}`,
		`{"properties":{"in":{"properties":{"owner":{}}}},"examples":[{"owner":1}]}`: `{"properties":{"in":{"properties":{"owner":{}}}}}`,
	} {
		if got := withOwnerFixed(t, written); got != want {
			t.Errorf("%s: got %s", written, got)
		}
	}
}

func TestPublicShowsOnlyTheBranchesThatAFixedValueLeaves(t *testing.T) {
	const (
		acme  = `{"properties":{"owner":{"const":"acme"}},"required":["a"]}`
		other = `{"properties":{"owner":{"enum":["x","y"]}},"required":["b"]}`
		left  = `{"properties":{},"required":["a"]}`
	)
	for written, want := range map[string]string{
		`{"oneOf":[` + acme + `,` + other + `]}`:                                         `{"allOf":[` + left + `]}`,
		`{"anyOf":[` + acme + `,{"$ref":"#/$defs/o"},true],"$defs":{"o":` + other + `}}`: `{"anyOf":[` + left + `,true],"$defs":{"o":` + other + `}}`,
		`{"if":` + other + `,"then":{"required":["c"]},"else":` + acme + `}`:             `{"allOf":[` + left + `]}`,
		`{"if":` + acme + `,"then":{"required":["c"]}}`:                                  `{"if":` + left + `,"then":{"required":["c"]}}`,
		`{"not":` + other + `}`:                                                          `{}`,
		`{"dependentRequired":{"owner":["a"]}}`:                                          `{"dependentRequired":{},"allOf":[{"required":["a"]}]}`,
	} {
		if got := withOwnerFixed(t, written); got != want {
			t.Errorf("%s:\n got %s\nwant %s", written, got, want)
		}
	}
}

func withOwnerFixed(t *testing.T, inputSchema string) string {
	t.Helper()
	d := catalog.Definition{Tool: catalog.Tool{InputSchema: json.RawMessage(inputSchema)}}
	d.Arguments.Fixed = map[string]json.RawMessage{"owner": json.RawMessage(`"acme"`)}
	public, err := d.Public()
	if err != nil {
		t.Fatal(err)
	}
	return string(public.InputSchema)
}

func TestPublicKeepsABuiltinsOwnDescriptionAtEveryLevel(t *testing.T) {
	d := catalog.Definition{Tool: catalog.Tool{Description: "Read the handbook."}, Run: &catalog.Run{Builtin: catalog.Read}}
	public, err := d.Public()
	if err != nil || !public.ReadOnly || public.InputSchema == nil {
		t.Fatalf("got %+v, %v", public, err)
	}
	if stub, err := public.At(catalog.Stub); err != nil || stub.Description != d.Description {
		t.Errorf("got %q, %v", stub.Description, err)
	}
}
