package runner

import (
	"context"
	"fmt"
	"strings"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/listing"
	"github.com/toolcrib/toolcrib/internal/runner/process"
)

// quotedBytes is how much of a failed server's output fits in a status, with the runner's own words.
const quotedBytes = 700

// List returns what the runner's servers offer. Calls to it must not overlap.
func (r *Runner) List(ctx context.Context) (*listing.Listing, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.open, cancel)()
	var listed listing.Listing
	if r.mcp != nil {
		ofServer, err := r.listMCP(ctx)
		if err != nil {
			return nil, err
		}
		listed = *ofServer
	}
	if r.api == nil {
		return &listed, nil
	}
	ctx, cancel = context.WithTimeout(ctx, r.limits.Load().Timeout)
	defer cancel()
	var err error
	if listed.OpenAPI, err = r.api.Describe(ctx); err != nil {
		return nil, listing.ServerError(fmt.Sprintf("The OpenAPI document cannot be read: %v.", err))
	}
	if err := r.api.Reach(ctx); err != nil {
		listed.Unreachable = listing.ServerError(fmt.Sprintf("The API cannot be reached: %v.", err))
	}
	return &listed, nil
}

func (r *Runner) listMCP(ctx context.Context) (*listing.Listing, error) {
	w := r.config.Workspace
	if !w.Shared && !r.config.OnlyForwards() && !r.sessions.ifUnused(func() {}) {
		// A session has just taken this pod, and can change its server. The operator will ask another.
		return nil, listing.ErrPending
	}
	if r.listed != nil {
		return r.listed, nil
	}
	// The server may need what the setup makes. But the session that gets this pod wants a setup that is current.
	temporary := len(w.Setup) > 0 && !w.SetupAhead && !w.Shared && !w.Claimed && !r.workspace.Exists()
	listed, failure := r.mcp.List(ctx)
	if temporary && ctx.Err() == nil {
		// The listing is kept, so that the setup is not run for every look.
		r.listed = listed
		r.sessions.ifUnused(func() {
			r.mcp.StopSpare()
			if err := r.workspace.Discard(); err != nil {
				r.log.Error("cannot remove the workspace in which the server was listed", "error", err)
			}
		})
	}
	if listed == nil {
		return nil, quoteFailure(failure)
	}
	return listed, nil
}

// quoteFailure puts the runner's words and then the server's on one line.
func quoteFailure(failure call.Result) listing.ServerError {
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	message := oneLine(strings.Replace(strings.Join(failure.Notes, " "), setupFailedNote, "The workspace's setup failed.", 1))
	// Node.js gives the cause at the start of its output, and Python at the end.
	output := oneLine(call.Joined(failure.Content, call.Stdout).String() + "\n" + call.Joined(failure.Content, call.Stderr).String())
	if output != "" {
		message += " It printed: " + oneLine(process.Keep(output, quotedBytes).String())
	}
	return listing.ServerError(strings.ToValidUTF8(message, ""))
}

// ifUnused calls do if no session has had a call, and keeps any from starting meanwhile.
func (t *sessions) ifUnused(do func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	unused := len(t.byID)+t.ended.Len() == 0
	if unused {
		do()
	}
	return unused
}
