package mcpclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// ErrRepeatedCursor comes with the tools that were listed before the cursor repeated.
var ErrRepeatedCursor = errors.New("tools/list gave the same cursor twice")

// maxListBytes bounds all the pages of a list together.
const maxListBytes = 64 << 20

func (r reply) checkType() error {
	if r.Type == "" || r.Type == "complete" {
		return nil
	}
	return &ServerError{Message: fmt.Sprintf("the result is of the unknown type %.40q", r.Type)}
}

// ListTools returns the tools of every page, each as the server wrote it.
func (c *Client) ListTools(ctx context.Context) ([]json.RawMessage, error) {
	var tools []json.RawMessage
	var cursor *string
	seen := map[string]bool{}
	for remaining := int64(maxListBytes); ; {
		page, err := c.listPage(ctx, cursor, remaining)
		if cursor != nil && *cursor == "" && (isRefusal(err) || page.restarts(tools)) {
			// This server writes an empty cursor to mean that there are no more pages.
			return tools, nil
		} else if err != nil {
			return nil, err
		}
		if tools = append(tools, page.Tools...); len(tools) > maxItems {
			return nil, errTooManyItems
		}
		// Only the stateless revision says that an empty cursor leads to a page.
		if cursor = page.NextCursor; cursor == nil || *cursor == "" && c.revision != statelessRevision {
			return tools, nil
		}
		if seen[*cursor] {
			return tools, ErrRepeatedCursor
		}
		seen[*cursor] = true
		// Even an empty page counts, so that an endless list reaches the limit.
		remaining -= 1024 + int64(len(*cursor))
		for _, tool := range page.Tools {
			remaining -= int64(len(tool))
		}
	}
}

func (c *Client) listPage(ctx context.Context, cursor *string, maxBytes int64) (reply, error) {
	page, err := c.send(ctx, request{Method: "tools/list", Params: params{Cursor: cursor}, maxBytes: maxBytes})
	if refusal, ok := errors.AsType[*ServerError](err); ok && refusal.Code == jsonrpc.CodeMethodNotFound {
		return page, fmt.Errorf("the server offers no tools: %w", err)
	} else if err != nil {
		return page, err
	}
	return page, page.checkType()
}

// restarts reports whether a page is the first one again, given the tools listed so far.
func (r reply) restarts(tools []json.RawMessage) bool {
	if len(r.Tools) == 0 {
		return r.NextCursor != nil && *r.NextCursor == ""
	}
	return len(tools) > 0 && bytes.Equal(r.Tools[0], tools[0])
}

// CheckTool says why a listed tool must be left out, or returns nil. It checks
// only what the protocol requires.
func (c *Client) CheckTool(tool json.RawMessage) error {
	root, _ := schema.Parse(tool)
	name := root.Get("name").Str()
	if root.Get("execution").Get("taskSupport").Str() == "required" {
		return fmt.Errorf("%.64q runs only as an MCP task, which a runner cannot start", name)
	}
	if _, overHTTP := c.transport.(*streamable); overHTTP && c.revision == statelessRevision {
		if _, fault := findMirrored(root.Get("inputSchema")); fault != nil {
			return fmt.Errorf("%.64q: %w", name, fault)
		}
	}
	return nil
}

// Call is a call of one of the server's tools.
type Call struct {
	Name string
	// Arguments must be valid JSON, since they are sent without being checked.
	Arguments json.RawMessage
	// Mirrored are the arguments that the tool's schema also wants in HTTP headers.
	Mirrored []MirroredArgument
	// MaxBytes bounds the reply.
	MaxBytes int64
	// Events, if not nil, receives the server's progress until CallTool returns.
	Events call.Events
	// Ask, if not nil, takes the server's questions, in these Modes.
	Ask   call.AskFunc
	Modes []call.Mode
}

// Result is a tool's result. All of its JSON is valid, in valid UTF-8, and on one line.
type Result struct {
	Content []call.Block
	// Structured is nil if the server sent none, or null.
	Structured json.RawMessage
	// Meta is the server's own part of _meta, or nil.
	Meta    json.RawMessage
	IsError bool
	// Dropped counts the blocks that were left out for being malformed or of an unknown type.
	Dropped int
}

// maxPause is the longest wait before continuing a call that the server has deferred.
const maxPause = 2 * time.Second

// CallTool sends the call once, and continues it for as long as the server
// asks questions or returns a state to continue from. When ctx ends first, it tells the server so.
func (c *Client) CallTool(ctx context.Context, tool Call) (Result, error) {
	r := request{Method: "tools/call", Params: params{Name: &tool.Name}, call: tool, maxBytes: tool.MaxBytes}
	for pause := minRetry; ; pause = min(2*pause, maxPause) {
		answer, err := c.send(ctx, r)
		switch {
		case pause > minRetry && errors.Is(err, ErrNotDelivered):
			// The server did get the earlier rounds, so the call must not start again.
			return Result{}, errors.New("the server deferred the call, and was then lost")
		case err != nil:
			return Result{}, err
		case answer.Type != "input_required":
			result := Result{Content: answer.Content.blocks, Meta: answer.ownMeta(), IsError: answer.IsError, Dropped: answer.Content.dropped}
			if answer.Structured.Kind() != 'n' {
				result.Structured = oneLine(answer.Structured)
			}
			return result, answer.checkType()
		case len(answer.InputRequests) == 0 && answer.State.Kind() != '"':
			return Result{}, &ServerError{Message: `the result is "input_required", and does not say what it requires`}
		}
		r.Params.State = answer.State
		if r.Params.Answers, err = tool.askAll(ctx, answer.InputRequests); err != nil {
			return Result{}, &ServerError{Message: fmt.Sprintf(`the result is "input_required", but %v`, err)}
		} else if len(r.Params.Answers) > 0 {
			continue
		}
		if err := sleep(ctx, pause); err != nil {
			return Result{}, err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
