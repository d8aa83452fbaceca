package call

import (
	"encoding/json"
	"io"
	"strings"
)

// Query asks for a part of a result that a runner has kept.
type Query struct {
	ID string `json:"id"`
	// Offset is the first line to consider, counted from 1.
	Offset  int    `json:"offset,omitzero"`
	Pattern string `json:"pattern,omitempty"`
	JQ      string `json:"jq,omitempty"`
}

// UnknownResult answers a Query. It is the same for an ID that has expired, another session's, and one that never was.
func UnknownResult() Result {
	return Notef(InvalidArguments, "This session has no result with that id. It may have expired: if it is safe to, run the tool again.")
}

// Overflow takes the whole of each stream of which a result holds only a part. Either may be nil.
type Overflow struct{ Stdout, Stderr io.Writer }

const (
	// addedTokens is more than a gateway adds to a result that fits: headings, line breaks and a note of its own.
	addedTokens = 64
	// tokensPerByte is the most that a byte can cost, when a replacement character or a control picture stands for it.
	tokensPerByte = 3
)

// SurelyFits reports whether a gateway will pass the result on whole. It may be false for one that only just fits.
// If it had to count a result that is only text, tokens is for the result's Tokens.
func (r Result) SurelyFits(maxTokens int) (tokens int, fits bool) {
	room := maxTokens - addedTokens - len(r.ending())
	onlyText := r.Structured == nil
	size := 2 * len(r.Structured) // A structure may be added to the text, and so be paid for twice.
	for _, block := range r.Content {
		onlyText = onlyText && block.IsText()
		if block.Kind == Image || block.Kind == Audio {
			// How much it leaves for the text is for the gateway to say.
			room = min(room, addedTokens)
		} else {
			size += block.Size()
		}
	}
	if maxTokens == 0 || size*tokensPerByte <= room {
		return 0, true
	}
	count := func(text string) bool {
		size, cost := spend(text, max(room-tokens, 0)*token, false)
		tokens += cost/token + 2
		return size == len(text)
	}
	for _, block := range r.Content {
		switch {
		case block.Kind == Image || block.Kind == Audio:
		case block.JSON != nil && count(string(block.JSON)): // It costs more than its text, and need not be decoded.
		case block.JSON == nil && count(Readable(block.String())):
		default:
			return 0, false
		}
	}
	if onlyText {
		return tokens, true
	}
	return 0, count(strings.Repeat(string(r.Structured[:min(len(r.Structured), maxBytesPerToken*maxTokens)]), 2))
}

// Embedded returns the name and the text of an embedded text file, or else "", and the type of any embedded file.
func (b Block) Embedded() (file, mimeType string) {
	var embedded struct {
		Resource struct {
			URI      string  `json:"uri"`
			MIMEType string  `json:"mimeType"`
			Text     *string `json:"text"`
		} `json:"resource"`
	}
	if b.Kind == Resource {
		_ = json.Unmarshal(b.JSON, &embedded) // The MCP client has checked it.
	}
	if embedded.Resource.Text != nil {
		file = "[" + embedded.Resource.URI + "]\n" + *embedded.Resource.Text
	}
	return file, embedded.Resource.MIMEType
}

// Readable returns a process's output as a model reads it.
func Readable(output string) string {
	text, _ := render(output)
	return text
}

// Leading returns the longest start of text that fits tokens.
func Leading(text string, tokens int) string { return text[:fitting(text, tokens)] }
