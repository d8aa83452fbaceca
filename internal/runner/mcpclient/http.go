package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/upstream"
)

const (
	sessionHeader = "Mcp-Session-Id"
	eventStream   = "text/event-stream"
	// noticeTimeout bounds a cancellation, an answer to the server, and the end of a stream or a session.
	noticeTimeout = 2 * time.Second
	// eventBufferBytes is small, since each call has one, but spares a large event most of its system calls.
	eventBufferBytes = 16 << 10
)

// OverHTTP connects to a streamable HTTP server. ctx bounds the handshake alone. modes are the questions that calls may take.
func OverHTTP(ctx context.Context, server *upstream.Client, modes ...call.Mode) (*Client, error) {
	s := &streamable{server: server}
	s.open, s.end = context.WithCancel(context.Background())
	client, err := connect(ctx, s, modes, (*Client).discover, (*Client).initialize)
	// An older server refuses the first handshake, which does not mean that the connection is lost.
	s.lost.Store(false)
	return client, err
}

type streamable struct {
	responder
	server *upstream.Client
	// session is written by the handshake only.
	session   string
	lost      atomic.Bool
	listening atomic.Bool
	// open ends when the client is closed.
	open context.Context
	end  context.CancelFunc
}

func (s *streamable) exchange(ctx context.Context, r request) (*result, error) {
	if r.call.Ask != nil {
		var leave func()
		r.asker, leave = s.join(ctx, r.call)
		defer leave()
		s.listen(r.revision)
	}
	// The connection outlives ctx for a moment after a reply, so that it can be used again.
	wire, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, hangUp)()
	result, rest, err := s.await(wire, r)
	if rest == nil {
		hangUp()
	} else {
		go drain(rest, hangUp)
	}
	if err == nil || isRefusal(err) {
		return result, err
	}
	if notice, allowed := r.cancellation(); allowed && r.revision != statelessRevision && (ctx.Err() != nil || errors.Is(err, ErrTooLarge)) {
		// In the older revisions, closing the connection does not cancel the request.
		go s.sendNotice(context.WithoutCancel(ctx), http.MethodPost, notice, notice.encode())
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, err
}

// drain reads the end of a stream that has given its reply, so that its connection can be reused.
func drain(stream io.ReadCloser, hangUp func()) {
	defer hangUp()
	defer time.AfterFunc(noticeTimeout, hangUp).Stop()
	_, _ = io.CopyN(io.Discard, stream, 64<<10)
	_ = stream.Close()
}

// await posts the request and waits for its reply. rest is the stream that it came on, if still open.
func (s *streamable) await(ctx context.Context, r request) (_ *result, rest io.ReadCloser, err error) {
	response, err := s.send(ctx, http.MethodPost, r, r.encode(), "")
	if err != nil {
		return nil, nil, err
	}
	if r.Method == methodInitialize {
		s.session = response.Header.Get(sessionHeader)
	}
	if strings.HasPrefix(response.Header.Get("Content-Type"), eventStream) {
		return s.awaitEvent(ctx, r, response.Body)
	}
	defer response.Body.Close()
	body, err := call.ReadAll(io.LimitReader(response.Body, r.maxBytes+1), min(response.ContentLength, r.maxBytes))
	if err != nil {
		return nil, nil, fmt.Errorf("read the reply: %w", err)
	} else if int64(len(body)) > r.maxBytes {
		return nil, nil, ErrTooLarge
	}
	if o, ok := s.receive(r, body); ok {
		return o.result, nil, o.err
	}
	return nil, nil, &ServerError{Message: fmt.Sprintf("the reply is not MCP, but %.60q with HTTP status %d", response.Header.Get("Content-Type"), response.StatusCode)}
}

// receive takes a body or an event that came for the request, and returns the request's outcome if that is in it.
func (s *streamable) receive(r request, data []byte) (o outcome, found bool) {
	messages, err := decodeMessages(data)
	if err != nil {
		return outcome{err: malformed(err)}, startsReply.Match(data) && mentionsVersion(data)
	}
	send := func(answer []byte) { s.sendNotice(s.open, http.MethodPost, request{revision: r.revision}, answer) }
	for _, m := range messages {
		if s.respond(m, r.asker, send) {
			continue
		}
		if id, event := m.progress(); id == r.ID && r.call.Events != nil {
			r.call.Events(event)
		} else if m.replyTo() == r.ID || m.Error != nil && m.replyTo() == 0 {
			// A server that could not read the request has no ID to give its error.
			o, found = m.outcome(), true
		}
	}
	return o, found
}

func (s *streamable) awaitEvent(ctx context.Context, r request, stream io.ReadCloser) (*result, io.ReadCloser, error) {
	data := buffers.Get().(*bytes.Buffer)
	defer release(data)
	events := eventReader{reader: bufio.NewReaderSize(stream, eventBufferBytes), maxBytes: r.maxBytes, retry: time.Second}
	for {
		if err := events.next(data); err != nil {
			_ = stream.Close()
			if stream, err = s.resume(ctx, r, &events, err); err != nil {
				return nil, nil, err
			}
			events.reader.Reset(stream)
			continue
		}
		if o, ok := s.receive(r, bytes.Clone(data.Bytes())); ok {
			return o.result, stream, o.err
		}
	}
}

// resume asks for the rest of a stream that ended early, which does not run the request again.
func (s *streamable) resume(ctx context.Context, r request, events *eventReader, cause error) (io.ReadCloser, error) {
	if errors.Is(cause, ErrTooLarge) {
		return nil, cause
	}
	if events.lastID != "" && r.revision != statelessRevision {
		if err := sleep(ctx, events.retry); err != nil {
			return nil, err
		}
		if response, err := s.send(ctx, http.MethodGet, r, nil, events.lastID); err == nil {
			return response.Body, nil
		}
	}
	// The failure to resume is left out: it could say that the call was not delivered.
	return nil, fmt.Errorf("the stream ended before the reply: %w", cause)
}

func (s *streamable) notify(ctx context.Context, r request) error {
	response, err := s.send(ctx, http.MethodPost, r, r.encode(), "")
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// sendNotice sends a message whose failure changes nothing.
func (s *streamable) sendNotice(ctx context.Context, method string, r request, body []byte) {
	ctx, cancel := context.WithTimeout(ctx, noticeTimeout)
	defer cancel()
	if response, err := s.send(ctx, method, r, body, ""); err == nil {
		_ = response.Body.Close()
	}
}

// send returns a response whose status is a success.
func (s *streamable) send(ctx context.Context, method string, r request, body []byte, lastEventID string) (*http.Response, error) {
	outgoing, err := http.NewRequestWithContext(ctx, method, s.server.URL(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	setProtocolHeaders(outgoing.Header, r, s.session, lastEventID)
	response, err := s.server.Do(outgoing)
	if errors.Is(err, upstream.ErrNotSent) {
		return nil, notDelivered{err}
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, s.refusal(response)
	}
	return response, nil
}

func (s *streamable) attributes() []attribute.KeyValue { return s.server.Attributes() }

func (s *streamable) broken() bool { return s.lost.Load() }

func (s *streamable) close(revision string) {
	s.end()
	if s.session != "" && !s.broken() {
		s.sendNotice(context.Background(), http.MethodDelete, request{revision: revision}, nil)
	}
}
