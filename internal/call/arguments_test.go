package call

import (
	"encoding/json"
	"testing"
)

func TestUnwrapLosesNoArgument(t *testing.T) {
	inputSchemaOf := func(string) json.RawMessage {
		return []byte(`{"type":"object","properties":{"path":{},"dryRun":{},"page[size]":{}}}`)
	}
	for given, want := range map[string]string{
		`{"name":"ls"}`:                                                 ``,
		`{"name":"ls","args":{"path":"a"}}`:                             `{"path":"a"}`,
		`{"name":"ls","path":"a","typo":1.50}`:                          `{"path":"a","typo":1.50}`,
		`{"name":"ls","arguments":{"path": "a"},"toolCallId":"7"}`:      `{"path": "a"}`,
		`{"name":"ls","arguments":{"path":"a"},"dryRun":true,"id":"7"}`: `{"path":"a","dryRun":true}`,
		`{"name":"ls","arguments":"{ }","page_size":2}`:                 `{"page_size":2}`,
		`{"name":"ls","arguments":{"path":"a"},"path":"b"}`:             `{"path":"a","path":"b"}`,
	} {
		name, inner, err := Unwrap("call_tool", []byte(given), inputSchemaOf)
		if err != nil || name != "ls" || string(inner) != want {
			t.Errorf("%s: got %q, %s and %v, want %s", given, name, inner, err, want)
		}
	}
}
