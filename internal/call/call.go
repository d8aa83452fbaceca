// Package call defines a tool call, its result, and the text that a model
// reads of that result. These types are also the wire form between the
// gateway and a runner, which are upgraded separately: only add to them.
package call

import (
	"context"
	"encoding/json"
)

// Path is the runner's route. It takes a Request and a bearer token, and
// answers with a Result, or with an ErrorBody and that error's HTTP status.
const Path = "/v1/run"

// AudiencePrefix and a policy's name make the audience of the token
// that identifies a pod to the runners.
const AudiencePrefix = "toolcrib.dev/policy/"

// Request names a tool and its arguments, never a command line.
type Request struct {
	Tool string `json:"tool"`
	// Arguments is a JSON object; empty means no arguments.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// MaxTokens, unless it is zero, is what the result's text will be cut to.
	// A tool that can go on where it stopped stops before that.
	MaxTokens int `json:"maxTokens,omitempty"`
}

// Func makes a call. Whatever the model should read, failures included, is a
// Result. An error, usually an *Error, is for the agent's author.
type Func func(context.Context, Request) (Result, error)

// Status is how a call ended.
type Status string

// The ways in which a call ends.
const (
	OK               Status = "ok"
	Failed           Status = "failed"
	Timeout          Status = "timeout"
	OutputLimit      Status = "outputLimit"
	MemoryLimit      Status = "memoryLimit"
	ProcessLimit     Status = "processLimit"
	InvalidArguments Status = "invalidArguments"
	Busy             Status = "busy"
	Cancelled        Status = "cancelled"
)

// Result is the outcome of a call.
type Result struct {
	Status Status `json:"status"`
	// Stdout also holds the text of tools that are not processes.
	Stdout Output `json:"stdout,omitzero"`
	Stderr Output `json:"stderr,omitzero"`
	// ExitCode is set when a process exited by itself, Signal when one was killed.
	ExitCode *int   `json:"exitCode,omitempty"`
	Signal   string `json:"signal,omitempty"`
	// Notes are Toolcrib's own sentences to the model: which limit ended the
	// call, which argument to change, what was dropped or had to be killed.
	Notes []string `json:"notes,omitempty"`
	// Structured is an MCP server's structuredContent.
	Structured json.RawMessage `json:"structured,omitempty"`
	// Media are an MCP server's content blocks other than text, as it sent them.
	Media  []json.RawMessage `json:"media,omitempty"`
	Cached bool              `json:"cached,omitempty"`
	// Workspace changes whenever the caller's directory is made anew.
	Workspace string `json:"workspace,omitempty"`
}

// Output is what was kept of a stream: Head, then Omitted bytes, then Tail.
type Output struct {
	Head    string `json:"head,omitempty"`
	Omitted int64  `json:"omitted,omitempty"`
	Tail    string `json:"tail,omitempty"`
}
