// Package mcp is the server side of the Model Context Protocol, for tools and
// the resources that their results link to, over streamable HTTP and stdio.
//
// It uses the official SDK's types but not its server, which decodes and
// encodes every list, argument and result several times (see BenchmarkServer).
// It keeps nothing about a client beyond its requests in flight.
package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	// MaxMessageBytes is the size of the largest message that is read.
	MaxMessageBytes = 8 << 20
	maxBatch        = 64
	// writeGrace is how long a client has to take a message once the server is stopping.
	writeGrace = 3 * time.Second
)

var (
	capabilities = &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{ListChanged: true}, Resources: &sdk.ResourceCapabilities{}}
	tooLarge     = errorReply(nil, http.StatusRequestEntityTooLarge,
		jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf("the message is over %d MiB", MaxMessageBytes>>20)})
	errCancelled = errors.New("cancelled by the client")
)

// Server serves one list of tools to any number of clients.
type Server struct {
	// Forward, if it is set before the first request, gets each answer or cancellation that is for no request here.
	Forward func(r *http.Request, message []byte)

	call     CallFunc
	read     ReadFunc
	info     *sdk.Implementation
	infoJSON json.RawMessage
	list     atomic.Pointer[toolList]
	// instructions is never nil.
	instructions atomic.Pointer[string]
	// cancels maps the requestKey of a request in flight to its *context.CancelCauseFunc.
	cancels sync.Map
	// questions maps the requestKey of a question to a legacy client to the channel for its result.
	questions sync.Map
	// stopping is ended by EndStreams.
	stopping context.Context
	stop     context.CancelFunc
}

// NewServer returns a server that has no tools yet.
func NewServer(name, version string, call CallFunc, read ReadFunc) *Server {
	s := &Server{call: call, read: read, info: &sdk.Implementation{Name: name, Version: version}}
	s.infoJSON = encode(s.info)
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.list.Store(newToolList(nil))
	s.SetInstructions("")
	return s
}

// SetInstructions replaces what a client is told when it connects.
func (s *Server) SetInstructions(text string) { s.instructions.Store(&text) }

// EndStreams ends every subscription, now and from now on. Calls go on, but a
// client that has stopped reading is dropped.
func (s *Server) EndStreams() { s.stop() }

// guardWrite calls drop if the server is stopping and done is not called in time.
func (s *Server) guardWrite(drop func()) (done func()) {
	written := make(chan struct{})
	release := context.AfterFunc(s.stopping, func() {
		select {
		case <-written:
		case <-time.After(writeGrace):
			drop()
		}
	})
	return func() {
		release()
		close(written)
	}
}

// client is the sender of a message, as its transport describes it.
type client struct {
	transport
	// network is the transport's name in a trace.
	network string
	// session is the scope of its request IDs. With none, only hanging up cancels a request.
	session string
	// version is the revision of a message that does not name its own.
	version string
	// modes are the questions that a legacy client takes.
	modes []call.Mode
	// forward, unless it is nil, passes the message on to the other replicas.
	forward func()
}

type transport interface {
	// check returns the reply to a request that the transport refuses, or nil.
	check(*request) *reply
	// initialized records a legacy client's revision and modes, and the list that it starts with.
	initialized(version string, modes []call.Mode, list *toolList)
	// send writes a message ahead of the reply.
	send(message)
}

// handle takes a message or a batch. The client can cancel a request as soon as it returns.
func (s *Server) handle(ctx context.Context, c client, data []byte) *reply {
	// Files and pipes on Windows can start with a byte order mark.
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) {
		return s.handleBatch(ctx, c, data)
	}
	r, refused := parse(data)
	if refused != nil {
		return refused
	}
	return s.dispatch(ctx, c, r)
}

func (s *Server) dispatch(ctx context.Context, c client, r *request) *reply {
	if r.ID == nil || r.Method == "" {
		// Neither a notification nor a response is answered.
		if !slices.Contains(versions, c.version) {
			return unsupportedVersion(nil, c.version)
		}
		isStray := r.Method == "notifications/cancelled" && !s.cancel(c.session, r.Params.RequestID) || r.Method == "" && !s.receiveAnswer(ctx, c, r)
		if isStray && c.forward != nil {
			c.forward()
		}
		return &reply{status: http.StatusAccepted}
	}
	if refused := cmp.Or(c.check(r), checkMeta(r)); refused != nil {
		return refused
	}
	c.version = cmp.Or(r.Params.Meta.Version, c.version)
	switch modern := r.modern(); {
	case r.Method == "tools/call":
		return s.cancellable(ctx, c.session, r.ID, func(ctx context.Context) *reply { return s.callTool(ctx, c, r) })
	case r.Method == "tools/list":
		return s.listTools(r)
	case r.Method == "resources/read":
		return s.cancellable(ctx, c.session, r.ID, func(ctx context.Context) *reply { return s.readResource(ctx, r) })
	case emptyLists[r.Method] != "":
		return s.uncachedResult(r, []byte(emptyLists[r.Method]))
	case r.Method == "server/discover" && modern:
		return s.result(r, members(sdk.DiscoverResult{SupportedVersions: versions, Capabilities: capabilities, Instructions: *s.instructions.Load(), Cacheable: uncached}))
	case r.Method == "subscriptions/listen" && modern:
		known := s.list.Load().digest
		return s.cancellable(ctx, c.session, r.ID, func(ctx context.Context) *reply { return s.listen(ctx, c, r, known) })
	case r.Method == "initialize" && !modern:
		version := r.Params.ProtocolVersion
		if version >= modernVersion || !slices.Contains(versions, version) {
			version = newestLegacyVersion
		}
		c.initialized(version, r.Params.Capabilities.modes(), s.list.Load())
		return s.result(r, members(sdk.InitializeResult{ProtocolVersion: version, Capabilities: capabilities, Instructions: *s.instructions.Load(), ServerInfo: s.info}))
	case r.Method == "ping" && !modern:
		return s.result(r)
	}
	unknown := badRequest(r.ID, jsonrpc.CodeMethodNotFound, "this server has no method %.64q in this protocol version", r.Method)
	// To a legacy client, 404 would mean that its session has ended.
	if unknown.status = http.StatusOK; r.modern() {
		unknown.status = http.StatusNotFound
	}
	return unknown
}

func checkMeta(r *request) *reply {
	switch meta := r.Params.Meta; {
	case meta.Version != "" && !slices.Contains(versions, meta.Version):
		return unsupportedVersion(r.ID, meta.Version)
	case meta.Version == "" && (meta.Capabilities != nil || r.Method == "server/discover" || r.Method == "subscriptions/listen"):
		// Only a modern client sends these.
		return missingMeta(r.ID, sdk.MetaKeyProtocolVersion)
	case r.modern() && meta.Capabilities == nil:
		return missingMeta(r.ID, sdk.MetaKeyClientCapabilities)
	}
	return nil
}

func missingMeta(id json.RawMessage, key string) *reply {
	return badRequest(id, jsonrpc.CodeInvalidParams, "params._meta lacks %s", key)
}

func unsupportedVersion(id json.RawMessage, requested string) *reply {
	data := encode(sdk.UnsupportedProtocolVersionData{Supported: versions, Requested: requested})
	return errorReply(id, http.StatusBadRequest, jsonrpc.Error{Code: sdk.CodeUnsupportedProtocolVersion, Message: "Unsupported protocol version", Data: data})
}

// handleBatch serves an array of messages, which only revision 2025-03-26 has.
func (s *Server) handleBatch(ctx context.Context, c client, data []byte) *reply {
	var batch []json.RawMessage
	if err := json.Unmarshal(data, &batch); err != nil {
		return badRequest(nil, jsonrpc.CodeParseError, "the message is not JSON: %v", err)
	}
	if len(batch) == 0 || len(batch) > maxBatch {
		return badRequest(nil, jsonrpc.CodeInvalidRequest, "a batch holds 1 to %d messages", maxBatch)
	}
	c.forward = nil // The other replicas would run the batch's calls too.
	replies := make([]*reply, len(batch))
	for i, element := range batch {
		switch r, refused := parse(element); {
		case refused != nil:
			replies[i] = refused
		case r.modern():
			replies[i] = badRequest(r.ID, jsonrpc.CodeInvalidRequest, "protocol version %s has no batches", modernVersion)
		default:
			replies[i] = s.dispatch(ctx, c, r)
		}
	}
	return &reply{wait: func() *reply {
		var running sync.WaitGroup
		messages := make([]message, len(replies))
		for i, r := range replies {
			running.Go(func() { messages[i] = r.final().message })
		}
		running.Wait()
		if messages = slices.DeleteFunc(messages, func(m message) bool { return m == nil }); len(messages) == 0 {
			return &reply{status: http.StatusAccepted}
		}
		return &reply{message: array(messages)}
	}}
}

type requestKey struct{ session, id string }

// cancellable returns a reply that waits for work. A request that its client cancels gets no message.
func (s *Server) cancellable(ctx context.Context, session string, id json.RawMessage, work func(context.Context) *reply) *reply {
	if session == "" {
		return &reply{wait: func() *reply { return work(ctx) }}
	}
	key := requestKey{session, string(id)}
	ctx, cancel := context.WithCancelCause(ctx)
	s.cancels.Store(key, &cancel)
	return &reply{wait: func() *reply {
		defer cancel(nil)
		defer s.cancels.CompareAndDelete(key, &cancel)
		if answer := work(ctx); !errors.Is(context.Cause(ctx), errCancelled) {
			return answer
		}
		return &reply{}
	}}
}

// cancel reports whether the request was in flight.
func (s *Server) cancel(session string, id json.RawMessage) bool {
	cancel, ok := s.cancels.Load(requestKey{session, string(id)})
	if ok {
		(*cancel.(*context.CancelCauseFunc))(errCancelled)
	}
	return ok
}
