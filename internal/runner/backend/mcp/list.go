package mcp

import (
	"context"
	"errors"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/listing"
	"github.com/toolcrib/toolcrib/internal/runner/mcpclient"
)

// List returns the server's instructions and tools, or else how it failed.
func (b *Backend) List(ctx context.Context) (*listing.Listing, call.Result) {
	b.serversMu.Lock()
	s := b.spare
	b.serversMu.Unlock()
	if b.config.URL != "" {
		// Only a handshake gives the instructions, so an old connection would hide a change of them.
		s = newServer(b)
		s.client = b.upstream // A listing is for no user.
		defer s.close()
		if !b.options.Shared {
			// Some servers offer a tool that asks a question only to a client that can take it.
			s.modes = []call.Mode{call.FormMode, call.URLMode}
		}
	}
	c := s.current()
	if c == nil || !await(ctx, c.ready) {
		return nil, call.Notef(call.Cancelled, "The MCP server was still starting when the runner stopped.")
	}
	if c.client == nil || isClosed(c.ended) {
		return nil, c.ending
	}
	limit := b.options.Limits().Timeout
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	tools, err := c.client.ListTools(ctx)
	switch {
	case err == nil, errors.Is(err, mcpclient.ErrRepeatedCursor):
	case errors.Is(err, context.DeadlineExceeded):
		s.probe(c)
		return nil, call.Notef(call.Timeout, "The MCP server did not list its tools within %s.", limit)
	default:
		if c.client.Broken() {
			if c.drop(err); await(ctx, c.ended) {
				return nil, c.ending
			}
		}
		return nil, b.options.Secrets().FromFailure(call.Notef(call.Failed, "The MCP server did not list its tools: %v.", err))
	}
	listed := &listing.Listing{Instructions: b.options.Secrets().FromProse(c.client.Instructions())}
	for _, tool := range tools {
		entry := listing.Tool{JSON: tool}
		if refusal := c.client.CheckTool(tool); refusal != nil {
			entry.Refusal = refusal.Error()
		}
		listed.Tools = append(listed.Tools, entry)
	}
	return listed, call.Result{}
}

// StopSpare ends the server that no session has yet. The next session starts another.
func (b *Backend) StopSpare() {
	b.serversMu.Lock()
	defer b.serversMu.Unlock()
	if b.spare.open.Err() == nil {
		b.spare.close()
		b.spare = newServer(b)
	}
}
