package call

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Kind says what a Block holds.
type Kind string

// The first five kinds are MCP's types of content. UserText is text whose audience leaves out
// the model. The last two are a process's streams, which were written for a terminal.
const (
	Text         Kind = "text"
	Image        Kind = "image"
	Audio        Kind = "audio"
	Resource     Kind = "resource"
	ResourceLink Kind = "resource_link"
	UserText     Kind = "userText"
	Stdout       Kind = "stdout"
	Stderr       Kind = "stderr"
)

// ImageTokens is about what providers charge for an image once they have scaled it down.
const ImageTokens = 1600

// Block is one part of a result. It holds JSON, an Output, or for a server's text both.
type Block struct {
	Kind Kind
	// JSON is an MCP content block as its server wrote it, which is valid
	// UTF-8. It is passed on as it is, unless it has to be cut.
	JSON stdjson.RawMessage
	Output
}

// Output is what was kept of a text: Head, then Omitted bytes, then Tail.
type Output struct {
	Head    string
	Omitted int64
	Tail    string
}

// TextBlock returns a block of plain text.
func TextBlock(text string) Block { return Block{Kind: Text, Output: Output{Head: text}} }

// Streams returns a process's output as blocks.
func Streams(stdout, stderr Output) []Block {
	return []Block{{Kind: Stdout, Output: stdout}, {Kind: Stderr, Output: stderr}}
}

// IsText reports whether the block is text, rather than an attachment.
func (b Block) IsText() bool { return b.Kind == Text || b.Kind == Stdout || b.Kind == Stderr }

func (b Block) isMedia() bool { return b.Kind == Image || b.Kind == Audio }

// isOwn reports whether the block was made here, and not by an MCP server.
func (b Block) isOwn() bool { return b.JSON == nil }

// visibleText matches a block's JSON as far as the first character of its text that is not white space.
var visibleText = regexp.MustCompile(`"text": ?"(?: |\\[nrt])*(?:[^ "\\]|\\[^nrt])`)

// startsVisibly reports whether the start of a server's block shows that its text is not blank.
func (b Block) startsVisibly() bool {
	return b.Kind == Text && visibleText.Match(b.JSON[:min(len(b.JSON), 256)])
}

// Size is how many bytes the block holds.
func (b Block) Size() int { return len(b.JSON) + len(b.Head) + len(b.Tail) }

// TextSize is at least the size of the text that the blocks hold.
func TextSize(blocks []Block) (size int) {
	for _, block := range blocks {
		if block.IsText() {
			size += block.Size()
		}
	}
	return size
}

// unquoted holds the texts of servers' blocks while they are used.
var unquoted = sync.Pool{New: func() any { return new([]byte) }}

// withText checks a server's block, and lends its text to use.
func (b Block) withText(use func(text []byte)) error {
	// The usual block is checked by unquoting its text, which spares a scan of that.
	if quoted, ok := bytes.CutPrefix(b.JSON, []byte(`{"type":"text","text":`)); ok && bytes.HasSuffix(quoted, []byte(`"}`)) {
		buffer := unquoted.Get().(*[]byte)
		defer unquoted.Put(buffer)
		var err error
		if *buffer, err = jsontext.AppendUnquote((*buffer)[:0], quoted[:len(quoted)-1]); err == nil {
			use(*buffer)
			return nil
		}
	}
	var block struct {
		Text string `json:"text"`
	}
	err := json.Unmarshal(b.JSON, &block, Lenient)
	use([]byte(block.Text))
	return err
}

// decode checks a server's block, and gives it its Output.
func (b *Block) decode() error {
	return b.withText(func(text []byte) { b.Head = string(text) })
}

// Embedded returns the name and the text of an embedded text file, or else "", and the type of any embedded file.
func (b Block) Embedded() (file, mimeType string) {
	if b.Kind != Resource {
		return "", ""
	}
	var embedded struct {
		Resource struct {
			URI string `json:"uri"`
			// A type that is not a string must not hide a text that comes after it.
			MIMEType any     `json:"mimeType"`
			Text     *string `json:"text"`
		} `json:"resource"`
	}
	_ = json.Unmarshal(b.JSON, &embedded, Lenient) // The MCP client has checked it.
	if embedded.Resource.Text != nil {
		file = "[" + embedded.Resource.URI + "]\n" + *embedded.Resource.Text
	}
	mimeType, _ = embedded.Resource.MIMEType.(string)
	return file, mimeType
}

// Joined returns the text of all the blocks of one kind, each starting on a new line.
func Joined(blocks []Block, kind Kind) Output {
	var joined Output
	var lines []string
	for _, block := range blocks {
		if block.Kind != kind {
			continue
		}
		if block.JSON != nil && block.Head == "" {
			_ = block.decode() // The MCP client has checked it.
		}
		if text := block.Output; text.Omitted > 0 && joined.Omitted == 0 {
			joined.Head, joined.Omitted = joinLines(append(lines, text.Head)...), text.Omitted
			lines = []string{text.Tail}
		} else {
			lines = append(lines, text.String())
		}
	}
	if joined.Omitted == 0 {
		return Output{Head: joinLines(lines...)}
	}
	joined.Tail = joinLines(lines...)
	return joined
}

// ReplaceText returns the blocks with one text in place of all that they have, where the first of those stood.
func ReplaceText(blocks []Block, text Output) []Block {
	at := max(slices.IndexFunc(blocks, Block.IsText), 0)
	return slices.Insert(slices.DeleteFunc(slices.Clone(blocks), Block.IsText), at, Block{Kind: Text, Output: text})
}

// String returns the output, with a line in place of what was omitted.
func (o Output) String() string {
	if o.Omitted == 0 {
		return o.Head + o.Tail
	}
	return joinLines(o.Head, fmt.Sprintf("[... %d bytes omitted ...]", o.Omitted), o.Tail)
}

// joinLines starts each text that is not empty on a new line.
func joinLines(texts ...string) string {
	parts := make([]string, 0, 2*len(texts))
	for _, text := range texts {
		if text == "" {
			continue
		}
		if len(parts) > 0 && !strings.HasSuffix(parts[len(parts)-1], "\n") {
			parts = append(parts, "\n")
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "")
}
