package selector

import (
	"bytes"
	"encoding/json"
	"sync/atomic"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/provider"
)

// levels are those at which a tool can be shown, from the largest down.
var levels = [...]catalog.Level{catalog.Full, catalog.Compact, catalog.Stub}

// These are the indexes of levels.
const (
	full = iota
	compact
	stub
)

// renderCache keeps a tool's JSON at each level. It is filled on demand, because most tools of a large catalogue
// are never asked for.
type renderCache struct {
	rendered    [len(levels)]atomic.Pointer[json.RawMessage]
	definitions [len(levels)]atomic.Pointer[definition]
}

// cached returns the value in slot, and builds it first if the slot is empty. Two callers who race both build it,
// which is harmless.
func cached[T any](slot *atomic.Pointer[T], build func() (T, error)) (*T, error) {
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
	data, err := cached(&t.cache.rendered[level], func() (json.RawMessage, error) {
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
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema,omitempty"`
	Group       string          `json:"group,omitempty"`
	ReadOnly    bool            `json:"readOnly,omitempty"`
	// ShortenedTo is empty at Full.
	ShortenedTo catalog.Level `json:"level,omitempty"`

	// Only the size of the JSON is cached, since the JSON itself would be a second copy of the catalogue.
	bytes, tokens int
}

func (t *tool) definition(level int) (*definition, error) {
	return cached(&t.cache.definitions[level], func() (definition, error) {
		shown, err := t.At(levels[level])
		if err != nil {
			return definition{}, call.Errorf(call.Internal, "shorten %s: %v", t.Name, err)
		}
		d := definition{Name: t.Name, Description: shown.Description, InputSchema: shown.InputSchema, Group: t.Group, ReadOnly: t.ReadOnly}
		if level != full {
			d.ShortenedTo = levels[level]
		}
		text := encode(d)
		d.bytes, d.tokens = len(text), call.EstimateTokens(string(text))
		return d, nil
	})
}

// encode returns a value's JSON. It cannot fail, since the only raw JSON in this package comes from the compiler.
func encode(value any) []byte {
	line, _ := call.JSONLine(value)
	return bytes.TrimSuffix(line, []byte("\n"))
}
