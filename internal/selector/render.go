package selector

import (
	"encoding/json"
	"slices"
	"sync/atomic"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/provider"
)

// levels are those at which a tool can be shown, from the largest down.
var levels = [...]catalog.Level{catalog.Full, catalog.Compact, catalog.Stub}

// The places in levels.
const (
	full = iota
	compact
	stub
)

// memo keeps a tool's JSON at each level. It fills as tools are asked for,
// because most tools of a large catalogue never are.
type memo struct {
	inView  [len(levels)]atomic.Pointer[json.RawMessage]
	asMatch [len(levels)]atomic.Pointer[definition]
}

// remember returns what is in slot, after filling it if need be. Two callers
// who race both build it, which is harmless.
func remember[T any](slot *atomic.Pointer[T], build func() (T, error)) (*T, error) {
	if value := slot.Load(); value != nil {
		return value, nil
	}
	value, err := build()
	if err != nil {
		return nil, err
	}
	slot.Store(&value)
	return &value, nil
}

// render returns the tool in the view's format. The bytes are shared.
func (t *tool) render(format provider.Format, level int) (json.RawMessage, error) {
	data, err := remember(&t.memo.inView[level], func() (json.RawMessage, error) {
		rendered, err := format.Render(*t.Tool, levels[level])
		return rendered.JSON, err
	})
	if err != nil {
		return nil, call.Errorf(call.Internal, "render %s as %s: %v", t.Name, format, err)
	}
	return *data, nil
}

// definition is a tool as discovery returns it. It is the same for every
// format, since a model reads it as text and calls with the original names.
type definition struct {
	json   []byte
	level  catalog.Level
	tokens int
}

func (t *tool) definition(level int) (*definition, error) {
	return remember(&t.memo.asMatch[level], func() (definition, error) {
		shown, err := t.At(levels[level])
		if err != nil {
			return definition{}, call.Errorf(call.Internal, "shorten %s: %v", t.Name, err)
		}
		data := appendString([]byte(`{"name":`), t.Name)
		data = appendString(append(data, `,"description":`...), shown.Description)
		if len(shown.InputSchema) > 0 {
			data = append(append(data, `,"inputSchema":`...), shown.InputSchema...)
		}
		if t.Group != "" {
			data = appendString(append(data, `,"group":`...), t.Group)
		}
		if t.ReadOnly {
			data = append(data, `,"readOnly":true`...)
		}
		if level != full {
			data = appendString(append(data, `,"level":`...), string(levels[level]))
		}
		data = append(data, '}')
		return definition{json: slices.Clone(data), level: levels[level], tokens: call.EstimateTokens(string(data))}, nil
	})
}

func appendString(dst []byte, text string) []byte {
	return (&schema.Node{Kind: schema.String, Text: text}).Append(dst)
}

func appendStrings(dst []byte, texts []string) []byte {
	dst = append(dst, '[')
	for i, text := range texts {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendString(dst, text)
	}
	return append(dst, ']')
}

// appendOptional appends a member that follows another, unless text is empty.
func appendOptional(dst []byte, key, text string) []byte {
	if text == "" {
		return dst
	}
	return appendString(append(appendString(append(dst, ','), key), ':'), text)
}

// closeReply appends the report's members to an object that has others, and ends it.
func (r Report) closeReply(dst []byte) []byte {
	if r == (Report{}) {
		return append(dst, '}')
	}
	members, _ := json.Marshal(r) // Strings and numbers always encode.
	return append(append(dst, ','), members[1:]...)
}
