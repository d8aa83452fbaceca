package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

const (
	// maxPointerSteps bounds a $ref, each of whose steps reads again what is below it.
	maxPointerSteps = 32
	maxHops         = 32
)

// value is a part of the document that is read only when it is asked for. Most
// of a document describes responses and examples, which tools have no use for.
type value struct {
	raw []byte
	// keys, in order, and parts are set by split. An array's keys are its indexes.
	keys  []string
	parts map[string]*value
	// parsed is shared by all who ask for it, so it is never changed.
	parsed *schema.Node
	err    error
}

// split finds the members of an object or an array. Of two with one key, the last counts.
func (v *value) split() error {
	if v.parts != nil {
		return nil
	}
	v.parts = map[string]*value{}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(v.raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	open, err := decoder.ReadToken()
	kind := open.Kind()
	if err != nil || kind != '{' && kind != '[' {
		return err
	}
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		key := strconv.Itoa(len(v.keys))
		if kind == '{' {
			name, err := decoder.ReadToken()
			if err != nil {
				return err
			}
			key = name.String()
		}
		part, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if v.parts[key] == nil {
			v.keys = append(v.keys, key)
		}
		end := int(decoder.InputOffset())
		v.parts[key] = &value{raw: v.raw[end-len(part) : end]}
	}
	return nil
}

// get returns nil for a key that is missing or null, and so does any get after that.
func (v *value) get(key string) *value {
	if v == nil {
		return nil
	}
	_ = v.split() // Splitting the root has checked the syntax of all of it.
	if part := v.parts[key]; part != nil && string(part.raw) != "null" {
		return part
	}
	return nil
}

func (v *value) names() []string {
	if v == nil {
		return nil
	}
	_ = v.split()
	return v.keys
}

func (v *value) node() (*schema.Node, error) {
	if v == nil {
		return nil, nil
	}
	if v.parsed == nil && v.err == nil {
		v.parsed, v.err = schema.Parse(v.raw)
	}
	return v.parsed, v.err
}

// text returns a string, or the digits of a number.
func (v *value) text() string {
	if n, _ := v.node(); n != nil {
		return n.Text
	}
	return ""
}

// name returns a text that should be short, and cuts one that is not.
func (v *value) name() string {
	text := v.text()
	return text[:min(len(text), maxNameBytes)]
}

// find returns what a $ref points to within the document v. It is the only place where one is followed.
func (v *value) find(ref string) (*value, error) {
	pointer, local := strings.CutPrefix(ref, "#")
	if !local {
		return nil, fmt.Errorf("the $ref %.100q is outside the document, and is never fetched: bundle the document into one file", ref)
	}
	if len(ref) > maxNameBytes {
		return nil, fmt.Errorf("the $ref %.100q is over %d bytes", ref, maxNameBytes)
	}
	if decoded, err := url.PathUnescape(pointer); err == nil {
		pointer = decoded
	}
	if steps := strings.Split(pointer, "/"); steps[0] == "" && len(steps) > 1 && len(steps) <= maxPointerSteps {
		for _, step := range steps[1:] {
			v = v.get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
		}
		if v != nil {
			return v, nil
		}
	}
	return nil, fmt.Errorf("the $ref %.100q points to nothing", ref)
}

// follow returns a part of the document v, or what it refers to.
func (v *value) follow(part *value) (_ *value, err error) {
	for range maxHops {
		ref := part.get("$ref")
		if ref == nil {
			return part, nil
		}
		if part, err = v.find(ref.text()); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("a $ref leads back to itself")
}
