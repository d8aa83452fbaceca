package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

// emptyPath is the floor of any request: the mock server answers it with nothing.
const emptyPath = "/empty"

// echoPrefix starts the mock's answer, so that an error which quotes the arguments cannot pass for it.
const echoPrefix = "squawk:"

func serveMock(ctx context.Context, address, data string, size int) error {
	tools, err := loadTools(data, size)
	if err != nil {
		return err
	}
	server := &http.Server{Addr: address, Handler: newMock(tools)}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// mock is an MCP server whose large replies are encoded in advance. Its own
// time is part of every gateway's, so a slow one would hide their differences.
type mock struct{ list, document []byte }

// newMock serves tools at /mcp, in revisions 2025-11-25 and 2026-07-28.
func newMock(tools []definition) http.Handler {
	tools = slices.Clone(tools)
	for i := range tools {
		tools[i].Meta = origin{} // A rival would pass it on, and so have more to list than Toolcrib.
	}
	mux := http.NewServeMux()
	mux.Handle("POST /mcp", mock{list: fmt.Appendf(nil, `"tools":%s,%s`, encode(tools), cacheHints), document: textContent(largeResult.text)})
	mux.HandleFunc(emptyPath, func(http.ResponseWriter, *http.Request) {})
	return mux
}

const cacheHints = `"ttlMs":0,"cacheScope":"private"`

func textContent(text string) []byte {
	return fmt.Appendf(nil, `"content":[{"type":"text","text":%s}]`, encode(text))
}

type mockRequest struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name      string
		Arguments struct{ Text string }
	}
}

func (m mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	_, err := body.ReadFrom(r.Body)
	var request mockRequest
	if err := errors.Join(err, json.Unmarshal(largeArgument.abridge(body.Bytes()), &request)); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if request.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	opening, fields := `"result":{`, m.result(request)
	if fields == nil {
		opening, fields = `"error":{`, []byte(`"code":-32601,"message":"unknown method"`)
	} else if r.Header.Get(versionHeader) == "2026-07-28" {
		opening += `"resultType":"complete",`
	}
	head, tail := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s`, request.ID, opening), []byte("}}")
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(head)+len(fields)+len(tail)))
	for _, part := range [][]byte{head, fields, tail} {
		_, _ = w.Write(part)
	}
}

// result returns the fields of a request's result, or nil for an unknown method.
func (m mock) result(request mockRequest) []byte {
	const capabilities = `"capabilities":{"tools":{}}`
	switch request.Method {
	case "initialize":
		return []byte(`"protocolVersion":"2025-11-25","serverInfo":{"name":"mock","version":"1"},` + capabilities)
	case "server/discover":
		return []byte(`"supportedVersions":["2026-07-28","2025-11-25"],` + capabilities + "," + cacheHints)
	case "ping":
		return []byte(`"_meta":{}`)
	case "tools/list":
		return m.list
	case "tools/call":
		if request.Params.Name == readDocument.Name {
			return m.document
		}
		return textContent(echoPrefix + request.Params.Arguments.Text)
	}
	return nil
}
