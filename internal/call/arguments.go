package call

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// AsObject returns arguments given as an object, as its JSON text, or not at
// all. Its error is for the model to read.
func AsObject(arguments stdjson.RawMessage) (stdjson.RawMessage, error) {
	var text string
	if bytes.HasPrefix(arguments, []byte(`"`)) && json.Unmarshal(arguments, &text, Lenient) == nil {
		arguments = bytes.TrimSpace([]byte(text))
		if len(arguments) > 0 && !jsontext.Value(arguments).IsValid(Lenient) {
			// The standard library's words for the fault are those that models know.
			return nil, fmt.Errorf("the arguments are not valid JSON: %w", stdjson.Unmarshal(arguments, new(any)))
		}
	}
	switch {
	case len(arguments) == 0 || string(arguments) == "null":
		return stdjson.RawMessage("{}"), nil
	case !IsObject(arguments):
		return nil, errors.New("the arguments must be a JSON object")
	}
	return arguments, nil
}

// IsCallTool reports whether the tool is one of the two through which others are called.
func IsCallTool(name string) bool {
	return name == catalog.CallTool || name == catalog.CallReadOnlyTool
}

// Unwrap returns the call inside the arguments of via, which IsCallTool. Its
// error is for the model to read, and inner has yet to go through AsObject.
//
// Models put a tool's arguments beside its name, and some clients add keys of their
// own there. inputSchemaOf, which returns nil for an unknown tool, tells the two apart.
func Unwrap(via string, arguments stdjson.RawMessage, inputSchemaOf func(tool string) stdjson.RawMessage) (name string, inner stdjson.RawMessage, err error) {
	var keys map[string]stdjson.RawMessage
	if json.Unmarshal(arguments, &keys, Lenient) != nil || json.Unmarshal(keys["name"], &name) != nil || name == "" || IsCallTool(name) {
		return "", nil, fmt.Errorf(`%s takes just {"name": "the tool to run", "arguments": {that tool's arguments}}`, via)
	}
	inner, wrapped := keys["arguments"]
	delete(keys, "name")
	delete(keys, "arguments")
	if len(keys) == 0 {
		return name, inner, nil
	}
	binder, err := catalog.Definition{Tool: catalog.Tool{InputSchema: inputSchemaOf(name)}}.Binder()
	if err != nil {
		return "", nil, err
	}
	for _, synonym := range [...]string{"args", "input", "parameters", "params"} {
		if !wrapped && IsObject(keys[synonym]) && !binder.Takes(synonym) {
			inner, wrapped = keys[synonym], true
		}
	}
	if maps.DeleteFunc(keys, func(key string, _ stdjson.RawMessage) bool { return wrapped && !binder.Takes(key) }); len(keys) == 0 {
		return name, inner, nil
	}
	if inner, err = AsObject(inner); err != nil {
		return "", nil, err
	}
	// A key that is in both places now appears twice, which the runner refuses.
	var members [][]byte
	if own := bytes.TrimSpace(inner[1 : len(inner)-1]); len(own) > 0 {
		members = append(members, own)
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		members = append(members, slices.Concat(schema.NewString(key).Marshal(), []byte(":"), keys[key]))
	}
	return name, slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}
