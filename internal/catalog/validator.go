package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// Validator checks untrusted values at a bounded cost. It is safe for concurrent use.
type Validator struct {
	compiled *jsonschema.Schema
	// unicode, if set, compiles the schema with \w as a letter of any script. A value may be valid in either reading.
	unicode func() (*jsonschema.Schema, error)
}

// NewValidator checks and compiles a tool's input or output schema.
func NewValidator(data json.RawMessage) (*Validator, error) {
	compiled, err := schema.Compile(data)
	if err != nil {
		return nil, err
	}
	v := &Validator{compiled: compiled}
	if bytes.Contains(data, []byte(`"pattern`)) {
		v.unicode = sync.OnceValues(func() (*jsonschema.Schema, error) { return schema.CompileUnicode(data) })
	}
	return v, nil
}

// Validate returns a *jsonschema.ValidationError if the schema refuses the JSON.
// Any other error means that it was not checked: it is malformed or too costly.
func (v *Validator) Validate(data []byte) error {
	value, err := schema.ParseLimited(data, new(maxValues))
	if err != nil {
		return err
	}
	return v.validate(value, new(budget))
}

// validate gives each reading the whole limit on steps. They share the limit on backtracking.
func (v *Validator) validate(value *schema.Node, spent *budget) error {
	spent.steps = 0
	err := spent.validate(v.compiled, value)
	if _, refused := errors.AsType[*jsonschema.ValidationError](err); !refused || v.unicode == nil {
		return err
	}
	compiled, err := v.unicode()
	if err != nil {
		return err
	}
	spent.steps = 0
	return spent.validate(compiled, value)
}

func (b *budget) validate(s *jsonschema.Schema, n *schema.Node) (err error) {
	if err := b.charge(s, n, 0); err != nil {
		return err
	}
	value, err := n.Plain()
	if err != nil {
		return err
	}
	defer func() {
		// A pattern can stop the library only by a panic.
		if cause := recover(); cause != nil {
			if err, _ = cause.(error); !errors.Is(err, schema.ErrSlowPattern) {
				panic(cause)
			}
		}
	}()
	return s.Validate(value)
}
