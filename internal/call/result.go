package call

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	fastjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Status is how a call ended.
type Status string

// The ways in which a call ends.
const (
	OK               Status = "ok"
	Running          Status = "running"
	Failed           Status = "failed"
	Timeout          Status = "timeout"
	OutputLimit      Status = "outputLimit"
	MemoryLimit      Status = "memoryLimit"
	ProcessLimit     Status = "processLimit"
	InvalidArguments Status = "invalidArguments"
	Busy             Status = "busy"
	Cancelled        Status = "cancelled"
	// InputRequired is not an end: the result has Waiting. Only a call with Modes gets it.
	InputRequired Status = "inputRequired"

	// With these three, the policy has kept the tool from running.
	Denied          Status = "denied"
	PendingApproval Status = "pendingApproval"
	RateLimited     Status = "rateLimited"
)

// IsSuccess reports whether the call did what was asked, as one that leaves a job running has.
func (s Status) IsSuccess() bool { return s == OK || s == Running }

// Result is the outcome of a call. Its slices may belong to a cache, so they are never changed in place.
type Result struct {
	Status  Status  `json:"status"`
	Content []Block `json:"-"`
	// Structured is an MCP server's structuredContent.
	Structured json.RawMessage `json:"-"`
	// Meta is an MCP server's _meta, as an object.
	Meta    json.RawMessage `json:"meta,omitzero"`
	Waiting *Waiting        `json:"waiting,omitzero"`
	// Asked says that a person's answer went into the result, so that it must not be cached.
	Asked bool `json:"-"`
	// ExitCode is set when a process exited by itself, and Signal when one was killed.
	ExitCode *int   `json:"exitCode,omitempty"`
	Signal   string `json:"signal,omitempty"`
	// Job is the ID of the job that the result is about.
	Job string `json:"job,omitempty"`
	// Approval names the ToolApproval that the call waits for, or was denied by.
	Approval string `json:"approval,omitempty"`
	// RetryAfter is the seconds until a call that is RateLimited may be made again.
	RetryAfter int `json:"retryAfter,omitzero"`
	// FromShell says that the model wrote the command, so that any exit code answers what it asked.
	FromShell bool `json:"fromShell,omitzero"`
	// Notes are Toolcrib's own sentences to the model: which limit ended the
	// call, which argument to change, what was dropped or had to be killed.
	Notes  []string `json:"notes,omitempty"`
	Cached bool     `json:"cached,omitzero"`
	// Kept is the runner's ID for the whole of a result that may not fit.
	Kept string `json:"kept,omitempty"`
	// Shape describes the whole of the JSON in the text, if the runner has shortened that.
	Shape string `json:"shape,omitempty"`
	// Tokens, unless it is zero, is the most that Content costs. It saves the gateway from counting that again.
	Tokens int `json:"tokens,omitzero"`
}

// Notef returns a result that is only a note.
func Notef(status Status, format string, args ...any) Result {
	return Result{Status: status, Notes: []string{fmt.Sprintf(format, args...)}}
}

// WithNote returns the result with one more note.
func (r Result) WithNote(note string) Result {
	r.Notes = append(slices.Clip(r.Notes), note)
	return r
}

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
	JSON json.RawMessage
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

// decode checks the block's JSON, and gives a text its Output, in one reading.
func (b *Block) decode() error {
	var block struct {
		Text string `json:"text"`
	}
	if b.Kind != Text {
		return fastjson.Unmarshal(b.JSON, new(struct{}), lenient)
	}
	err := fastjson.Unmarshal(b.JSON, &block, lenient)
	b.Head = block.Text
	return err
}

// lenient takes a repeated key and half of a surrogate pair, which JSON allows and servers do send.
var lenient = fastjson.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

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
	var parts []string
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
