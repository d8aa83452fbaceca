package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// A result's ID is its runner's name, this, and the runner's own ID for it. So any replica of an agent can find it.
const idSeparator = ":"

var queryBinder = sync.OnceValues(catalog.Definition{Tool: catalog.ReadResultTool(), Arguments: catalog.ArgumentRules{Lenient: true}}.Binder)

// readResult asks the runner that kept a result for a part of it.
func (c *pendingCall) readResult(ctx context.Context) (call.Result, error) {
	binder, err := queryBinder()
	if err != nil {
		return call.Result{}, err
	}
	bound, err := binder.Bind(c.Arguments)
	if err != nil {
		return call.Result{}, mistake(err.Error())
	}
	var query call.Query
	if json.Unmarshal(bound.JSON(), &query) != nil || query.Offset < 0 {
		return call.Result{}, mistake("offset is the number of a line, from 1")
	}
	name, id, _ := strings.Cut(query.ID, idSeparator)
	runner := c.runners[name]
	if query.ID = id; runner == nil || id == "" {
		return call.UnknownResult(), nil
	}
	result, err := runner.Call(ctx, &call.Invocation{
		ID: c.id, Session: runnerSession(ctx), Tool: c.Name, Query: &query, MaxTokens: c.Manifest.ResultTokens(),
	}, call.NoEvents)
	result.Notes = slices.Concat(bound.Notes, result.Notes)
	return result, err
}

// fitKept is fit for a result that the runner may have kept. If it is cut, the model is told how to read on.
func (c *pendingCall) fitKept(r call.Result, runner string) fitted {
	if r.Kept == "" {
		return c.fit(r)
	}
	// A result that is sure to be cut is the costliest to fit, and there is no need to try it without the note.
	room := c.Manifest.ResultTokens()
	if r.Shape == "" && !slices.ContainsFunc(r.Content, func(b call.Block) bool { return b.Omitted > 0 }) && call.TokensUpTo(r.Structured, room) <= room {
		if whole := c.fit(r); !whole.truncated {
			return whole
		}
	}
	id := runner + idSeparator + r.Kept
	if note := c.howToRead(id); note != "" {
		r = r.WithNote(note)
	}
	cut := c.fit(r)
	cut.id, cut.truncated = id, true
	return cut
}

// howToRead names only what the model can call, so it is empty if that is nothing.
func (c *pendingCall) howToRead(id string) string {
	const options = "offset (a line number), pattern (a regex) or jq"
	switch {
	case c.entry(catalog.ReadResult) != nil:
		return ""
	case c.offers(catalog.ReadResult):
		return fmt.Sprintf(`for the rest, call %s with id %q, and %s`, catalog.ReadResult, id, options)
	case c.Active == nil && c.offers(catalog.CallTool):
		return fmt.Sprintf(`for the rest, call %s {"name":%q,"arguments":{"id":%q}}, adding %s`, catalog.CallTool, catalog.ReadResult, id, options)
	}
	return ""
}

// offers reports whether the model has one of the gateway's own tools.
func (c *pendingCall) offers(name string) bool {
	if c.Active != nil {
		return c.isActive(name)
	}
	return slices.ContainsFunc(c.Plan.GatewayTools, func(own snapshot.GatewayTool) bool { return own.Tool.Name == name && own.ListedOverMCP })
}
