package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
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
	if !json.Valid(data) {
		return nil, syntaxError(data)
	}
	if !utf8.Valid(data) {
		return nil, errors.New("not valid JSON: the text is not UTF-8")
	}
	p := parser{rest: string(data), valuesLeft: valuesLeft, maxValues: *valuesLeft}
	return p.value(1)
}

func syntaxError(data []byte) error {
	err := json.Unmarshal(data, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := data[max(0, syntax.Offset-30):min(syntax.Offset, int64(len(data)))]
		return fmt.Errorf("not valid JSON: %w, at the end of %q", err, strings.Join(strings.Fields(string(before)), " "))
	}
	return fmt.Errorf("not valid JSON: %w", err)
}

// parser builds the tree of a text whose syntax encoding/json has accepted.
// That package's own token stream is several times slower.
type parser struct {
	rest       string
	valuesLeft *int
	maxValues  int
}

// peek returns the first byte of the next token.
func (p *parser) peek() byte {
	for {
		switch c := p.rest[0]; c {
		case ' ', '\t', '\r', '\n', ',', ':':
			p.rest = p.rest[1:]
		default:
			return c
		}
	}
}

func (p *parser) take(n int) string {
	token := p.rest[:n]
	p.rest = p.rest[n:]
	return token
}

func (p *parser) value(depth int) (*Node, error) {
	if depth > maxJSONDepth {
		return nil, fmt.Errorf("JSON is nested more than %d levels deep", maxJSONDepth)
	}
	if *p.valuesLeft--; *p.valuesLeft < 0 {
		return nil, fmt.Errorf("there are more than %d values", p.maxValues)
	}
	switch p.peek() {
	case '{':
		return p.object(depth)
	case '[':
		return p.array(depth)
	case '"':
		text, err := p.string()
		return NewString(text), err
	case 't':
		return &Node{Kind: Bool, Text: p.take(len("true"))}, nil
	case 'f':
		return &Node{Kind: Bool, Text: p.take(len("false"))}, nil
	case 'n':
		p.take(len("null"))
		return &Node{}, nil
	default:
		return &Node{Kind: Number, Text: p.take(len(p.rest) - len(strings.TrimLeft(p.rest, "+-.0123456789eE")))}, nil
	}
}

func (p *parser) array(depth int) (*Node, error) {
	n := NewArray()
	for p.take(1); p.peek() != ']'; {
		item, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		n.Items = append(n.Items, item)
	}
	p.take(1)
	return n, nil
}

func (p *parser) object(depth int) (*Node, error) {
	n := NewObject(make([]Member, 0, 4)...)
	seen := map[string]bool{}
	for p.take(1); p.peek() != '}'; {
		key, err := p.string()
		if err != nil {
			return nil, err
		}
		if seen[key] {
			return nil, fmt.Errorf("the key %q appears twice in one object", key)
		}
		seen[key] = true
		value, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		n.Members = append(n.Members, Member{key, value})
	}
	p.take(1)
	return n, nil
}

func (p *parser) string() (string, error) {
	end, escaped := 1, false
	for ; p.rest[end] != '"'; end++ {
		if p.rest[end] == '\\' {
			escaped = true
			end++
		}
	}
	quoted := p.take(end + 1)
	if !escaped {
		return quoted[1:end], nil
	}
	var text string
	err := json.Unmarshal([]byte(quoted), &text)
	return text, err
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
	const special, letters = "\"\\\n\r\t\b\f", `"\nrtbf`
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	b = append(b, '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		b = append(b, s[start:i]...)
		start = i + 1
		if j := strings.IndexByte(special, c); j >= 0 {
			b = append(b, '\\', letters[j])
		} else {
			b = fmt.Appendf(b, `\u%04x`, c)
		}
	}
	return append(append(b, s[start:]...), '"')
}
