package process

import "github.com/toolcrib/toolcrib/internal/call"

// Result is how a command ended, and what was kept of its output.
type Result struct {
	Status         call.Status
	Stdout, Stderr call.Output
	// ExitCode is set when the command exited by itself, and Signal when it was killed.
	ExitCode *int
	Signal   string
	// Notes tell the model which limit ended the command, and what had to be killed.
	Notes []string
}

// ForCall returns the result as that of a tool call.
func (r Result) ForCall() call.Result {
	return call.Result{Status: r.Status, Content: call.Streams(r.Stdout, r.Stderr), ExitCode: r.ExitCode, Signal: r.Signal, Notes: r.Notes}
}
