package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
)

const (
	sessionHeader    = "Mcp-Session-Id"
	versionHeader    = "Mcp-Protocol-Version"
	initializeParams = `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`
)

// lastID is shared, because many clients may work in one session.
var lastID atomic.Int64

// session is a client of an MCP server over streamable HTTP.
type session struct {
	*client
	url string
}

// send times one request, and returns the message that answers it, and the field in which that has its ID.
func (s session) send(ctx context.Context, method, params string) (_ sample, message, id []byte, _ error) {
	id = fmt.Appendf(nil, `"id":%d`, lastID.Add(1))
	timed, err := s.do(ctx, http.MethodPost, s.url, fmt.Appendf(nil, `{"jsonrpc":"2.0",%s,"method":%q,"params":%s}`, id, method, params))
	return timed, s.lastMessage(), id, err
}

func resultOf[T any](message []byte) (T, error) {
	var reply struct{ Result *T }
	if json.Unmarshal(message, &reply) != nil || reply.Result == nil {
		return *new(T), fmt.Errorf("no result in the reply %.300s", message)
	}
	return *reply.Result, nil
}

// begin makes the handshake, after which the client's headers name the session.
func (s session) begin(ctx context.Context) (sample, error) {
	s.header.Del(sessionHeader)
	s.header.Del(versionHeader)
	timed, message, _, err := s.send(ctx, "initialize", initializeParams)
	if err != nil {
		return timed, err
	}
	result, err := resultOf[struct{ ProtocolVersion string }](message)
	if err != nil {
		return timed, err
	}
	s.header.Set(versionHeader, result.ProtocolVersion)
	if id := s.replyHeader.Get(sessionHeader); id != "" {
		s.header.Set(sessionHeader, id)
	}
	notified, err := s.do(ctx, http.MethodPost, s.url, []byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`))
	timed.took += notified.took
	return timed, err
}

// end lets the server free the session. MCP allows it to refuse.
func (s session) end(ctx context.Context) { _, _ = s.do(ctx, http.MethodDelete, s.url, nil) }

// call times a tool's call, which must succeed.
func (s session) call(ctx context.Context, params string) (sample, result, error) {
	timed, message, id, err := s.send(ctx, "tools/call", params)
	if err != nil {
		return timed, result{}, err
	}
	got, err := decodeResult(message, id, decodeMCP)
	return timed, got, err
}

// list times all the pages of tools/list, which must hold at least so many tools.
func (s session) list(ctx context.Context, atLeast int) (total sample, err error) {
	for params := "{}"; ; {
		page, message, _, err := s.send(ctx, "tools/list", params)
		if err != nil {
			return total, err
		}
		total = sample{took: total.took + page.took, bytes: total.bytes + page.bytes, tools: total.tools + countTools(message)}
		// A tool's schema can hold the same key, but not followed by a string.
		_, rest, _ := bytes.Cut(message, []byte(`"nextCursor":"`))
		cursor, _, _ := bytes.Cut(rest, []byte(`"`))
		if len(cursor) == 0 {
			break
		}
		params = fmt.Sprintf(`{"cursor":"%s"}`, cursor)
	}
	if total.tools < atLeast {
		return total, fmt.Errorf("listed %d tools of %d: %.300s", total.tools, atLeast, s.body.Bytes())
	}
	return total, nil
}
