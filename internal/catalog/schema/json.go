package schema

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits on any JSON that is parsed. Check has tighter ones for a schema.
const (
	maxJSONBytes = 8 << 20
	maxJSONDepth = 128
)

// Parse reads one JSON value. It refuses a repeated key, because readers
// disagree on which of the two counts.
func Parse(data []byte) (*Node, error) { return ParseLimited(data, new(maxJSONBytes)) }

// ParseLimited is Parse for untrusted text. It counts each value against valuesLeft.
func ParseLimited(data []byte, valuesLeft *int) (*Node, error) {
	if len(data) > maxJSONBytes {
		return nil, fmt.Errorf("JSON of %d bytes is over the limit of %d", len(data), maxJSONBytes)
	}
	if !utf8.Valid(data) {
		return nil, errors.New("not valid JSON: the text is not UTF-8")
	}
	p := parsers.Get().(*parser)
	defer p.release()
	// The decoder reads a bytes.Buffer in place. The option admits half of a surrogate pair, which JavaScript writes.
	p.Reset(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true))
	p.valuesLeft, p.maxValues = valuesLeft, *valuesLeft
	n, err := p.value()
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	switch end := p.InputOffset(); {
	case malformed && errors.Is(err, jsontext.ErrDuplicateName):
		return nil, fmt.Errorf("the key %q appears twice in one object", syntax.JSONPointer.LastToken())
	case malformed:
		return nil, syntaxError(syntax.Err, data, syntax.ByteOffset)
	case errors.Is(err, io.EOF):
		return nil, syntaxError(io.ErrUnexpectedEOF, data, end)
	case err == nil && len(bytes.TrimLeft(data[end:], " \t\r\n")) > 0:
		return nil, syntaxError(errors.New("more text follows the value"), data, end)
	}
	return n, err
}

func syntaxError(cause error, data []byte, offset int64) error {
	before := data[max(0, offset-29):min(offset+1, int64(len(data)))]
	return fmt.Errorf("not valid JSON: %w, at the end of %q", cause, strings.Join(strings.Fields(string(before)), " "))
}

type parser struct {
	jsontext.Decoder
	valuesLeft *int
	maxValues  int
}

// parsers are used again, because a new decoder allocates more than a small schema does.
var parsers = sync.Pool{New: func() any { return new(parser) }}

// release lets go of the text, and returns p to the pool.
func (p *parser) release() {
	p.Reset(new(bytes.Buffer))
	parsers.Put(p)
}

func (p *parser) value() (*Node, error) {
	if p.StackDepth() >= maxJSONDepth {
		return nil, fmt.Errorf("JSON is nested more than %d levels deep", maxJSONDepth)
	}
	if *p.valuesLeft--; *p.valuesLeft < 0 {
		return nil, fmt.Errorf("there are more than %d values", p.maxValues)
	}
	switch p.PeekKind() {
	case '{':
		return p.container(NewObject(), '}')
	case '[':
		return p.container(NewArray(), ']')
	}
	raw, err := p.ReadValue()
	if err != nil {
		return nil, err
	}
	switch raw.Kind() {
	case '"':
		return NewString(unquote(raw)), nil
	case 'n':
		return &Node{Kind: Null}, nil
	case 't', 'f':
		return &Node{Kind: Bool, Text: string(raw)}, nil
	default:
		return &Node{Kind: Number, Text: string(raw)}, nil
	}
}

// container reads the members or items of n, up to the closing token.
func (p *parser) container(n *Node, closing jsontext.Kind) (*Node, error) {
	if _, err := p.ReadToken(); err != nil {
		return nil, err
	}
	for p.PeekKind() != closing {
		var key string
		if n.Kind == Object {
			quoted, err := p.ReadValue()
			if err != nil {
				return nil, err
			}
			key = unquote(quoted)
		}
		value, err := p.value()
		switch {
		case err != nil:
			return nil, err
		case n.Kind == Object:
			// Most of a schema's objects have two to four members.
			n.Members = append(slices.Grow(n.Members, 4-min(len(n.Members), 4)), Member{key, value})
		default:
			n.Items = append(n.Items, value)
		}
	}
	_, err := p.ReadToken()
	return n, err
}

// unquote takes a string that the decoder has accepted. Most have no escape, and need not be scanned again.
func unquote(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted) // Half of a pair becomes U+FFFD.
	return string(text)
}

// Marshal returns compact JSON, with only the escapes that JSON requires.
func (n *Node) Marshal() []byte {
	return n.Append(make([]byte, 0, 512))
}

// Append appends what Marshal returns.
func (n *Node) Append(b []byte) []byte {
	switch n.Kind {
	case Null:
		return append(b, "null"...)
	case String:
		return appendString(b, n.Text)
	case Array:
		b = append(b, '[')
		for i, item := range n.Items {
			if i > 0 {
				b = append(b, ',')
			}
			b = item.Append(b)
		}
		return append(b, ']')
	case Object:
		b = append(b, '{')
		for i, m := range n.Members {
			if i > 0 {
				b = append(b, ',')
			}
			b = m.Value.Append(append(appendString(b, m.Key), ':'))
		}
		return append(b, '}')
	default:
		return append(b, n.Text...)
	}
}

func appendString(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // A byte that is not UTF-8 becomes U+FFFD.
	return b
}
