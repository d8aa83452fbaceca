package call

import "encoding/json"

// Kind says what a Block holds.
type Kind string

// The first five kinds are MCP's types of content. The last two are a
// process's streams, which were written for a terminal.
const (
	Text         Kind = "text"
	Image        Kind = "image"
	Audio        Kind = "audio"
	Resource     Kind = "resource"
	ResourceLink Kind = "resource_link"
	Stdout       Kind = "stdout"
	Stderr       Kind = "stderr"
)

// Block is one part of a result. It holds either JSON or an Output.
type Block struct {
	Kind Kind
	// JSON is an MCP content block as its server wrote it, which is valid
	// UTF-8. It is passed on without being decoded unless it has to be cut.
	JSON json.RawMessage
	Output
}
