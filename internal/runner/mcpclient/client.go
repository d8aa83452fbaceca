// Package mcpclient lists and calls the tools of an MCP server, and reads its resources, over stdio or
// streamable HTTP, in every protocol revision from 2024-11-05 to 2026-07-28.
//
// It uses the official SDK's types and codes, but not its client. That decodes
// every result (see BenchmarkCall), which also loses key order and digits. It
// has no size limit for one call, ends a whole session for one bad reply or
// one banner on standard output, and does not say whether a request was delivered.
package mcpclient

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/attribute"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/version"
)

// statelessRevision has no handshake: each request describes the client.
const statelessRevision = "2026-07-28"

// sessionRevisions begin with initialize. The newest is first.
var sessionRevisions = slices.DeleteFunc(mcp.SupportedProtocolVersions(), func(revision string) bool { return revision >= statelessRevision })

var (
	// ErrTooLarge means that a reply passed the limit on its size.
	ErrTooLarge = errors.New("the reply is too large")
	// ErrNotDelivered means that the server certainly did not act on the
	// request, which may be sent again by a new Client.
	ErrNotDelivered = errors.New("the request was not delivered")
)

// notDelivered is ErrNotDelivered, with the message of its cause.
type notDelivered struct{ error }

func (e notDelivered) Unwrap() []error { return []error{e.error, ErrNotDelivered} }

// maxHandshakeBytes bounds the reply to a handshake or a ping.
const maxHandshakeBytes = 4 << 20

// transport carries requests to one server.
type transport interface {
	// exchange returns the result of a request. If ctx ends first, it tells the server so.
	exchange(context.Context, request) (*result, error)
	notify(context.Context, request) error
	// attributes describe the connection in a span.
	attributes() []attribute.KeyValue
	broken() bool
	close(revision string)
}

// Client is a connection to one server. It is safe for concurrent use.
type Client struct {
	transport  transport
	revision   string
	serverName string
	lastID     atomic.Int64
	// modes are what the handshake of an earlier revision offers, for the whole session.
	modes []call.Mode

	instructions string
}

var self = &mcp.Implementation{Name: "toolcrib", Version: version.String()}

// connect tries the second handshake if the server refuses the first.
func connect(ctx context.Context, t transport, modes []call.Mode, first, second func(*Client, context.Context) error) (*Client, error) {
	c := &Client{transport: t, modes: modes}
	err := first(c, ctx)
	// An older server can fail in any way on discover, which it does not know.
	if isRefusal(err) || err != nil && ctx.Err() == nil && c.revision == statelessRevision {
		if secondErr := second(c, ctx); isRefusal(secondErr) && secondErr.Error() != err.Error() {
			err = fmt.Errorf("%w; and then: %w", err, secondErr)
		} else {
			err = secondErr
		}
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Client) discover(ctx context.Context) error {
	c.revision = statelessRevision
	r := request{Method: methodDiscover, maxBytes: maxHandshakeBytes}
	answer, err := c.send(ctx, r)
	if offered := offeredRevisions(err); slices.Contains(offered, statelessRevision) {
		// The replicas of a server can disagree during its upgrade.
		answer, err = c.send(ctx, r)
	} else if offered != nil {
		return unsupportedRevision(offered...)
	}
	if err != nil {
		return err
	}
	if !slices.Contains(answer.Revisions, statelessRevision) {
		return unsupportedRevision(answer.Revisions...)
	}
	var server serverInfo
	_ = json.Unmarshal(answer.Meta.value[mcp.MetaKeyServerInfo], &server, allowDuplicates) // A server need not name itself.
	c.serverName = server.value.Name
	c.instructions, _ = answer.Instructions.(string)
	return nil
}

func (c *Client) initialize(ctx context.Context) error {
	c.revision = ""
	hello := params{Revision: sessionRevisions[0], Capabilities: offering(c.modes), Client: self}
	answer, err := c.send(ctx, request{Method: methodInitialize, Params: hello, maxBytes: maxHandshakeBytes})
	if err != nil {
		return err
	}
	if !slices.Contains(sessionRevisions, answer.Revision) {
		return unsupportedRevision(answer.Revision)
	}
	c.revision, c.serverName = answer.Revision, answer.Server.value.Name
	c.instructions, _ = answer.Instructions.(string)
	return c.transport.notify(ctx, request{Method: "notifications/initialized", revision: c.revision})
}

// offeredRevisions returns those that a server names when it refuses the one asked for.
func offeredRevisions(err error) []string {
	var data mcp.UnsupportedProtocolVersionData
	if refusal, ok := errors.AsType[*ServerError](err); ok && refusal.Code == mcp.CodeUnsupportedProtocolVersion {
		_ = json.Unmarshal(refusal.Data, &data)
	}
	return data.Supported
}

func unsupportedRevision(offered ...string) error {
	return &ServerError{Message: fmt.Sprintf("the server offers only the protocol revision %.100q", strings.Join(offered, ", "))}
}

// reply is a result with its other members decoded. Each method uses a few of them.
type reply struct {
	*result `json:"-"`
	// Type is empty before the stateless revision.
	Type string `json:"resultType"`

	Revision  string                              `json:"protocolVersion"`
	Revisions list[string]                        `json:"supportedVersions"`
	Server    serverInfo                          `json:"serverInfo"`
	Meta      ifObject[map[string]jsontext.Value] `json:"_meta"`
	// Instructions of the wrong type must not fail a handshake.
	Instructions any `json:"instructions"`

	Tools      list[stdjson.RawMessage] `json:"tools"`
	NextCursor *string                  `json:"nextCursor"`

	IsError       bool               `json:"isError"`
	InputRequests map[string]message `json:"inputRequests"`
	State         jsontext.Value     `json:"requestState"`

	Contents list[jsontext.Value] `json:"contents"`
}

type serverInfo = ifObject[struct {
	Name string `json:"name"`
}]

// send makes one request, and waits for its reply.
func (c *Client) send(ctx context.Context, r request) (answer reply, err error) {
	r.ID, r.revision = c.lastID.Add(1), c.revision
	if r.revision == statelessRevision {
		r.Params.Meta = meta{Revision: r.revision, Client: self, Capabilities: offering(r.call.Modes)}
	}
	if r.call.Events != nil {
		r.Params.Meta.ProgressToken = r.ID
	}
	span := c.startSpan(ctx, &r)
	defer func() { endSpan(span, err, answer.IsError) }()
	if answer.result, err = c.transport.exchange(ctx, r); err != nil || answer.Rest == nil {
		return answer, err
	}
	if err := json.Unmarshal(answer.Rest, &answer, allowDuplicates); err != nil {
		return reply{}, malformed(err)
	}
	return answer, nil
}

// ServerName is what the server calls itself, if anything.
func (c *Client) ServerName() string { return c.serverName }

// Instructions are the server's advice to a model on using its tools, as its handshake gave them.
func (c *Client) Instructions() string { return c.instructions }

// Ping returns nil if the server answers at all, even with an error.
func (c *Client) Ping(ctx context.Context) error {
	r := request{Method: methodPing, maxBytes: maxHandshakeBytes}
	if c.revision == statelessRevision {
		r.Method = methodDiscover
	}
	if _, err := c.send(ctx, r); !isRefusal(err) {
		return err
	}
	return nil
}

// Broken reports whether the server or its session has gone, so that a new Client is needed.
func (c *Client) Broken() bool { return c.transport.broken() }

// Close ends the session. Over stdio it closes the server's input, which asks it to exit.
func (c *Client) Close() { c.transport.close(c.revision) }
