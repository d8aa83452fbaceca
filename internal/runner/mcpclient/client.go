// Package mcpclient lists and calls the tools of an MCP server, over stdio or
// streamable HTTP, in every protocol revision from 2024-11-05 to 2026-07-28.
//
// It passes JSON through undecoded, so that key order and digits survive, and
// holds no more of a reply than its caller allows.
package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/toolcrib/toolcrib/internal/version"
)

// statelessRevision has no handshake: each request describes the client.
const statelessRevision = "2026-07-28"

// sessionRevisions begin with initialize. The newest is first.
var sessionRevisions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

var (
	// ErrTooLarge means that a reply passed the limit on its size.
	ErrTooLarge = errors.New("the reply is too large")
	// ErrNotDelivered means that the server certainly did not act on the
	// request, which may be sent again by a new Client.
	ErrNotDelivered = errors.New("the request was not delivered")
	// ErrRepeatedCursor comes with the tools that were listed before the pages went round in a circle.
	ErrRepeatedCursor = errors.New("tools/list gave the same cursor twice")
)

// maxListingBytes bounds a handshake's reply, and all the pages of a list together.
const maxListingBytes = 64 << 20

// transport carries requests to one server.
type transport interface {
	// exchange returns the result of a request, or tells the server that it is cancelled.
	exchange(context.Context, request) (json.RawMessage, error)
	notify(context.Context, request) error
	broken() bool
	close()
}

// Client is a connection to one server. It is safe for concurrent use.
type Client struct {
	transport transport
	revision  string
	server    implementation
	// meta is what each request of the stateless revision carries.
	meta   *requestMeta
	lastID atomic.Int64
}

type implementation struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

type requestMeta struct {
	Revision     string         `json:"io.modelcontextprotocol/protocolVersion"`
	Client       implementation `json:"io.modelcontextprotocol/clientInfo"`
	Capabilities struct{}       `json:"io.modelcontextprotocol/clientCapabilities"`
}

func self() implementation { return implementation{Name: "toolcrib", Version: version.String()} }

// connect tries the second handshake if the server refuses the first.
func connect(ctx context.Context, t transport, first, second func(*Client, context.Context) error) (*Client, error) {
	c := &Client{transport: t}
	err := first(c, ctx)
	if isRefusal(err) {
		if secondErr := second(c, ctx); secondErr == nil || !isRefusal(secondErr) || secondErr.Error() == err.Error() {
			err = secondErr
		} else {
			err = fmt.Errorf("%w; and then: %w", err, secondErr)
		}
	}
	if err != nil {
		t.close()
		return nil, err
	}
	return c, nil
}

func (c *Client) discover(ctx context.Context) error {
	c.revision, c.meta = statelessRevision, &requestMeta{Revision: statelessRevision, Client: self()}
	var reply struct {
		SupportedVersions []string `json:"supportedVersions"`
		Meta              struct {
			Server implementation `json:"io.modelcontextprotocol/serverInfo"`
		} `json:"_meta"`
	}
	if err := c.ask(ctx, request{Method: methodDiscover, Params: params{Meta: c.meta}, maxBytes: maxListingBytes}, &reply); err != nil {
		return err
	}
	if !slices.Contains(reply.SupportedVersions, statelessRevision) {
		return unsupportedRevision(strings.Join(reply.SupportedVersions, ", "))
	}
	c.server = reply.Meta.Server
	return nil
}

func (c *Client) initialize(ctx context.Context) error {
	c.revision, c.meta = "", nil
	hello := struct {
		Revision     string         `json:"protocolVersion"`
		Capabilities struct{}       `json:"capabilities"`
		Client       implementation `json:"clientInfo"`
	}{Revision: sessionRevisions[0], Client: self()}
	var reply struct {
		Revision string         `json:"protocolVersion"`
		Server   implementation `json:"serverInfo"`
	}
	if err := c.ask(ctx, request{Method: methodInitialize, Params: hello, maxBytes: maxListingBytes}, &reply); err != nil {
		return err
	}
	if !slices.Contains(sessionRevisions, reply.Revision) {
		return unsupportedRevision(reply.Revision)
	}
	c.revision, c.server = reply.Revision, reply.Server
	return c.transport.notify(ctx, request{Method: "notifications/initialized", revision: c.revision})
}

func unsupportedRevision(offered string) error {
	return &ServerError{Message: fmt.Sprintf("the server offers only the protocol revision %.100q", offered)}
}

func (c *Client) ask(ctx context.Context, r request, reply any) error {
	r.ID, r.revision = c.lastID.Add(1), c.revision
	result, err := c.transport.exchange(ctx, r)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(result, reply); err != nil {
		return fmt.Errorf("the reply to %s is not valid MCP: %w", r.Method, err)
	}
	return nil
}

// ServerName is what the server calls itself, if anything.
func (c *Client) ServerName() string { return c.server.Name }

// ListTools returns the tools of every page, each as the server wrote it.
func (c *Client) ListTools(ctx context.Context) ([]json.RawMessage, error) {
	var tools []json.RawMessage
	seen := map[string]bool{}
	remaining := int64(maxListingBytes)
	for cursor := ""; !seen[cursor]; {
		seen[cursor] = true
		var page struct {
			Tools      []json.RawMessage `json:"tools"`
			NextCursor string            `json:"nextCursor"`
		}
		r := request{Method: "tools/list", Params: params{Meta: c.meta, Cursor: cursor}, maxBytes: remaining}
		if err := c.ask(ctx, r, &page); err != nil {
			return nil, err
		}
		tools = append(tools, page.Tools...)
		if cursor = page.NextCursor; cursor == "" {
			return tools, nil
		}
		// A page is charged for even when it is empty, so that endless pages end.
		remaining -= 1024 + int64(len(cursor))
		for _, tool := range page.Tools {
			remaining -= int64(len(tool))
		}
	}
	return tools, ErrRepeatedCursor
}

// Call is a call of one of the server's tools.
type Call struct {
	Name      string
	Arguments json.RawMessage
	// Mirrored are the arguments that the tool's schema also wants in HTTP headers.
	Mirrored []MirroredArgument
	// MaxBytes bounds the reply.
	MaxBytes int64
}

// Result is a tool's result.
type Result struct {
	Content    []json.RawMessage `json:"content"`
	Structured json.RawMessage   `json:"structuredContent"`
	IsError    bool              `json:"isError"`
}

// CallTool sends the call once. When ctx ends first, it tells the server so.
func (c *Client) CallTool(ctx context.Context, call Call) (Result, error) {
	var reply struct {
		Result
		ResultType string `json:"resultType"`
	}
	r := request{
		Method:   "tools/call",
		Params:   params{Meta: c.meta, Name: call.Name, Arguments: call.Arguments},
		call:     &call,
		maxBytes: call.MaxBytes,
	}
	if err := c.ask(ctx, r, &reply); err != nil {
		return Result{}, err
	}
	if reply.ResultType != "" && reply.ResultType != "complete" {
		return Result{}, &ServerError{Message: fmt.Sprintf("the result is %.40q, and a runner has no user to ask for more input", reply.ResultType)}
	}
	return reply.Result, nil
}

// Ping returns nil if the server answers at all, even with an error.
func (c *Client) Ping(ctx context.Context) error {
	r := request{Method: "ping", maxBytes: maxListingBytes}
	if c.revision == statelessRevision {
		r.Method, r.Params = methodDiscover, params{Meta: c.meta}
	}
	if err := c.ask(ctx, r, new(json.RawMessage)); !isRefusal(err) {
		return err
	}
	return nil
}

// Broken reports whether the server or its session has gone, so that a new Client is needed.
func (c *Client) Broken() bool { return c.transport.broken() }

// Close ends the session. Over stdio it closes the server's input, which asks it to exit.
func (c *Client) Close() { c.transport.close() }
