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
		d := catalog.Definition{Tool: catalog.Tool{InputSchema: json.RawMessage(written)}}
		d.Arguments.Fixed = map[string]json.RawMessage{"owner": json.RawMessage(`"acme"`)}
		if public, err := d.Public(); err != nil || string(public.InputSchema) != want {
			t.Errorf("%s: got %s, %v", written, public.InputSchema, err)
		}
	}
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
