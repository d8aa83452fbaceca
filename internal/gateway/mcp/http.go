package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	methodHeader  = "Mcp-Method"
	nameHeader    = "Mcp-Name"
	eventStream   = "text/event-stream"
	// keepAliveEvery is well within the idle timeouts of clients and proxies.
	keepAliveEvery = 15 * time.Second
)

// ServeHTTP serves streamable HTTP. The caller checks who may reach it.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{server: s, w: w, header: r.Header, acceptsEvents: strings.Contains(r.Header.Get("Accept"), eventStream)}
	// A request that names no revision is of the last one that had no such header.
	x.version = cmp.Or(r.Header.Get(versionHeader), audioVersion)
	c := client{transport: x, network: "tcp", session: r.Header.Get(sessionHeader), version: x.version}
	if user := call.UserOf(r.Context()); user.ID != "" && c.session != "" {
		// A client chooses the ID that it sends, so it must not reach another user's requests by it.
		c.session += "." + user.ID
	}
	if x.acceptsEvents {
		c.modes = modesIn(c.session)
	}
	switch {
	case r.Method == http.MethodPost:
		x.finish(s.post(c, w, r))
	case !slices.Contains(versions, c.version):
		x.finish(unsupportedVersion(nil, c.version))
	case r.Method == http.MethodGet && x.acceptsEvents && c.version < modernVersion:
		x.finish(s.streamChanges(r.Context(), x, c.session))
	default:
		// This includes DELETE: no session is kept, so none can be ended.
		w.Header().Set("Allow", "GET, POST")
		x.finish(errorReply(nil, http.StatusMethodNotAllowed, jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "this is an MCP endpoint: POST a JSON-RPC message"}))
	}
}

func (s *Server) post(c client, w http.ResponseWriter, r *http.Request) *reply {
	body, err := call.ReadBody(w, r, MaxMessageBytes)
	if err != nil && call.AsError(err).Code == call.TooLarge {
		return tooLarge
	} else if err != nil {
		return badRequest(nil, jsonrpc.CodeParseError, "%v", err)
	}
	if s.Forward != nil && c.session != "" {
		c.forward = func() { s.Forward(r, body) }
	}
	return s.handle(r.Context(), c, body)
}

// newID returns a session or event ID that holds a list's digest. A legacy client sends it back
// when it opens a stream, so any replica can tell whether the client has missed a change.
func newID(digest string) string { return digest + "." + rand.Text() }

// streamChanges serves a legacy client's stream of notifications.
func (s *Server) streamChanges(ctx context.Context, x *exchange, session string) *reply {
	known, _, ok := strings.Cut(cmp.Or(x.header.Get("Last-Event-Id"), x.header.Get(sessionHeader)), ".")
	if !ok {
		known = s.list.Load().digest
	}
	// A change may go out on only one of a session's streams, so the newest takes over.
	streamID := []byte("stream")
	s.cancel(session, streamID)
	return s.cancellable(ctx, session, streamID, func(ctx context.Context) *reply {
		x.send(nil)
		s.watch(ctx, known, func(digest string) { x.event("id: "+newID(digest)+"\n", listChanged(nil)) })
		return &reply{}
	})
}

// exchange is one HTTP request. Its reply is plain JSON unless something has
// to be sent first, which makes it a stream of events.
type exchange struct {
	server        *Server
	w             http.ResponseWriter
	header        http.Header
	version       string
	acceptsEvents bool

	mu        sync.Mutex
	streaming bool
}

func (x *exchange) initialized(_ string, modes []call.Mode, list *toolList) {
	x.w.Header().Set(sessionHeader, withModes(newID(list.digest), modes))
}

// check requires a known revision, and that the headers which repeat a modern body for proxies agree with it.
func (x *exchange) check(r *request) *reply {
	mismatch := func(header, want string) *reply {
		return badRequest(r.ID, sdk.CodeHeaderMismatch, "the header %s must be %.128q, as in the body", header, want)
	}
	switch legacy := !r.modern(); {
	case legacy && r.Method == "initialize":
	case legacy && !slices.Contains(versions, x.version):
		return unsupportedVersion(r.ID, x.version)
	case legacy && x.version < modernVersion:
	case r.Params.Meta.Version == "":
		return missingMeta(r.ID, sdk.MetaKeyProtocolVersion)
	case x.version != r.Params.Meta.Version:
		return mismatch(versionHeader, r.Params.Meta.Version)
	case x.header.Get(methodHeader) != r.Method:
		return mismatch(methodHeader, r.Method)
	case r.Method == "tools/call" && decodeHeader(x.header.Get(nameHeader)) != r.Params.Name:
		return mismatch(nameHeader, r.Params.Name)
	case r.Method == "resources/read" && decodeHeader(x.header.Get(nameHeader)) != r.Params.URI:
		return mismatch(nameHeader, r.Params.URI)
	case r.Method == "subscriptions/listen" && !x.acceptsEvents:
		return badRequest(r.ID, jsonrpc.CodeInvalidRequest, "a subscription needs the header Accept: %s", eventStream)
	}
	return nil
}

// decodeHeader unwraps a value that a header could not carry as it was.
func decodeHeader(value string) string {
	encoded, opened := strings.CutPrefix(value, "=?base64?")
	encoded, closed := strings.CutSuffix(encoded, "?=")
	if decoded, err := base64.StdEncoding.DecodeString(encoded); opened && closed && err == nil {
		return string(decoded)
	}
	return value
}

func (x *exchange) send(m message) {
	if x.acceptsEvents {
		x.event("", m)
	}
}

// event sends a message after some fields of its event, or a comment if there is no message.
func (x *exchange) event(fields string, m message) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.streaming {
		x.streaming = true
		x.w.Header().Set("Content-Type", eventStream)
		x.w.Header().Set("Cache-Control", "no-cache")
		x.w.Header().Set("X-Accel-Buffering", "no")
	}
	if m == nil {
		x.write(framed(":", nil, "\n\n"))
	} else {
		x.write(framed(fields+"event: message\ndata: ", m, "\n\n"))
	}
}

// write returns no error, because a failure ends the request's context.
func (x *exchange) write(m message) {
	control := http.NewResponseController(x.w)
	defer x.server.guardWrite(func() { _ = control.SetWriteDeadline(time.Now()) })()
	_ = m.Send(x.w)
	_ = control.Flush()
}

// await keeps the connection alive until the reply is ready. The goroutine
// that does so starts late, so that a quick call does not pay for it.
func (x *exchange) await(r *reply) *reply {
	ready := make(chan struct{})
	timer := time.AfterFunc(keepAliveEvery, func() {
		for {
			x.send(nil)
			select {
			case <-time.After(keepAliveEvery):
			case <-ready:
				return
			}
		}
	})
	defer func() {
		if !timer.Stop() {
			ready <- struct{}{}
		}
	}()
	return r.final()
}

func (x *exchange) finish(r *reply) {
	switch r = x.await(r); {
	case r.message == nil && r.status != 0 && !x.streaming:
		x.w.WriteHeader(r.status)
	case r.message == nil || x.streaming:
		// A cancelled request ends as a stream with no reply in it.
		x.event("", r.message)
	default:
		x.w.Header().Set("Content-Type", "application/json")
		x.w.Header().Set("Content-Length", strconv.Itoa(r.message.Len()))
		x.w.WriteHeader(cmp.Or(r.status, http.StatusOK))
		x.write(r.message)
	}
}
