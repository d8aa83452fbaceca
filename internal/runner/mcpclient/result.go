package mcpclient

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolcrib/toolcrib/internal/call"
)

// result is the result of any request. The two members that can be large are
// taken out while the message is read, so that they are scanned only once.
type result struct {
	Content    content        `json:"content"`
	Structured jsontext.Value `json:"structuredContent"`
	// Rest is an object of all the other members, or nil.
	Rest jsontext.Value `json:",embed"`
}

// content is the well-formed blocks of a tool's result.
type content struct {
	found   []foundBlock
	dropped int
	// blocks are set by takeFrom.
	blocks []call.Block
}

// foundBlock says where a block is in its message.
type foundBlock struct {
	start, end int64
	kind       call.Kind
}

func (c *content) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*c = content{}
	var block ifObject[blockShape]
	return readArray(decoder, func() error {
		start := decoder.InputOffset()
		if err := json.UnmarshalDecode(decoder, &block); err != nil {
			return err
		}
		kind, wellFormed := block.value.kind()
		if !wellFormed {
			c.dropped++
			return nil
		}
		if kind == call.Text && block.value.isForUser() {
			kind = call.UserText
		}
		c.found = append(c.found, foundBlock{start, decoder.InputOffset(), kind})
		return nil
	})
}

// takeFrom makes the blocks out of the message that they were found in. Text that is not for the model is
// set apart, so that it is never merged with the rest. If that would leave the model no text, it gets all.
func (c *content) takeFrom(message []byte) {
	hasText := slices.ContainsFunc(c.found, func(b foundBlock) bool { return b.kind == call.Text })
	c.blocks = slices.Grow(c.blocks, len(c.found))
	for _, b := range c.found {
		if b.kind == call.UserText && !hasText {
			b.kind = call.Text
		}
		c.blocks = append(c.blocks, call.Block{Kind: b.kind, JSON: oneLine(bytes.TrimLeft(message[b.start:b.end:b.end], ", \t\r\n"))})
	}
}

// maxMetaBytes bounds a result's _meta, which no model reads and so is never cut.
const maxMetaBytes = 1 << 20

// ownMeta returns _meta without the keys that describe this connection or are Toolcrib's.
func (r reply) ownMeta() []byte {
	maps.DeleteFunc(r.Meta.value, func(key string, _ jsontext.Value) bool {
		return strings.HasPrefix(key, "io.modelcontextprotocol/") || strings.HasPrefix(key, "toolcrib.dev/")
	})
	if len(r.Meta.value) == 0 {
		return nil
	}
	meta, _ := json.Marshal(r.Meta.value, allowDuplicates, json.Deterministic(true)) // It has just been decoded.
	if len(meta) > maxMetaBytes {
		return fmt.Appendf(nil, `{"toolcrib.dev/omitted":"the server's _meta was over %d MiB"}`, maxMetaBytes>>20)
	}
	return meta
}

// blockShape is enough of a content block to tell whether it is well formed.
// A block that is not would make an agent's client reject the whole result.
type blockShape struct {
	Type        jsontext.Value `json:"type"`
	Text        jsonKind       `json:"text"`
	Data        jsonKind       `json:"data"`
	MIMEType    jsonKind       `json:"mimeType"`
	URI         jsonKind       `json:"uri"`
	Name        jsonKind       `json:"name"`
	Annotations jsontext.Value `json:"annotations"`
	Meta        jsonKind       `json:"_meta"`
	Resource    ifObject[struct {
		URI  jsonKind `json:"uri"`
		Text jsonKind `json:"text"`
		Blob jsonKind `json:"blob"`
	}] `json:"resource"`
}

func (b *blockShape) kind() (kind call.Kind, wellFormed bool) {
	// A type that is not a string gives no name, and so an unknown kind.
	name, _ := jsontext.AppendUnquote(nil, b.Type)
	switch kind = call.Kind(name); kind {
	case call.Text:
		wellFormed = b.Text == jsonString
	case call.Image, call.Audio:
		wellFormed = b.Data == jsonString && b.MIMEType == jsonString
	case call.ResourceLink:
		wellFormed = b.URI == jsonString && b.Name == jsonString
	case call.Resource:
		r := b.Resource.value
		wellFormed = r.URI == jsonString && (r.Text == jsonString || r.Blob == jsonString)
	default:
	}
	return kind, wellFormed && jsonKind(b.Annotations.Kind()).isOptionalObject() && b.Meta.isOptionalObject()
}

func (b *blockShape) isForUser() bool {
	var annotations struct {
		Audience []string `json:"audience"`
	}
	return b.Annotations != nil && json.Unmarshal(b.Annotations, &annotations, allowDuplicates) == nil &&
		len(annotations.Audience) > 0 && !slices.Contains(annotations.Audience, "assistant")
}

// jsonKind records what kind of value a member has, and skips the value.
type jsonKind jsontext.Kind

const jsonString jsonKind = '"'

func (k *jsonKind) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*k = jsonKind(decoder.PeekKind())
	return decoder.SkipValue()
}

func (k jsonKind) isOptionalObject() bool { return k == 0 || k == 'n' || k == '{' }

// ifObject decodes an object, and leaves the zero value for anything else.
type ifObject[T any] struct{ value T }

func (o *ifObject[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*o = ifObject[T]{}
	if decoder.PeekKind() != '{' {
		return decoder.SkipValue()
	}
	return json.UnmarshalDecode(decoder, &o.value)
}
