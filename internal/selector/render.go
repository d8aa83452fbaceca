package selector

import (
	"encoding/json"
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
//
// Its JSON is written anew for each reply: keeping that would in time hold the catalogue twice.
type definition struct {
	tool *catalog.Tool
	// At Full, description and inputSchema share the tool's own bytes.
	description   string
	inputSchema   json.RawMessage
	level         catalog.Level
	bytes, tokens int
}

func (t *tool) definition(level int) (*definition, error) {
	return remember(&t.memo.asMatch[level], func() (definition, error) {
		shown, err := t.At(levels[level])
		if err != nil {
			return definition{}, call.Errorf(call.Internal, "shorten %s: %v", t.Name, err)
		}
		d := definition{tool: t.Tool, description: shown.Description, inputSchema: shown.InputSchema, level: levels[level]}
		text := "{" + string(d.appendMembers(nil)) + "}"
		d.bytes, d.tokens = len(text), call.EstimateTokens(text)
		return d, nil
	})
}

func (d *definition) appendMembers(dst []byte) []byte {
	dst = appendString(append(dst, `"name":`...), d.tool.Name)
	dst = appendString(append(dst, `,"description":`...), d.description)
	if len(d.inputSchema) > 0 {
		dst = append(append(dst, `,"inputSchema":`...), d.inputSchema...)
	}
	dst = appendOptional(dst, "group", d.tool.Group)
	if d.tool.ReadOnly {
		dst = append(dst, `,"readOnly":true`...)
	}
	if d.level != catalog.Full {
		dst = appendOptional(dst, "level", string(d.level))
	}
	return dst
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
