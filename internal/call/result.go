package call

import (
	"encoding/json"
	"fmt"
	"slices"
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
	// Tokens, unless it is zero, is the most that Content costs. It saves the gateway from decoding and counting that.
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
