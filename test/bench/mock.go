package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
)

const (
	// emptyPath is the floor of any request: the mock server answers it with nothing.
	emptyPath = "/empty"
	// These are its REST API. The number of records follows recordsPath.
	echoPath, recordsPath = "/echo", "/records/"
)

// echoPrefix starts the mock's answer, so that an error which quotes the arguments cannot pass for it.
const echoPrefix = "squawk:"

func serveMock(ctx context.Context, address, data string, size int) error {
	tools, err := loadTools(data, size)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "toolcrib-mock-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server := &http.Server{Addr: address, Handler: newMock(tools, dir)}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// mock is an MCP server whose large replies are encoded in advance. Its own
// time is part of every gateway's, so a slow one would hide their differences.
type mock struct {
	list []byte
	// documents are by the names of their shapes.
	documents map[string][]byte
}

// newMock serves tools at /mcp, in revisions 2025-11-25 and 2026-07-28, and also a REST API and the files of dir.
func newMock(tools []definition, dir string) http.Handler {
	tools = slices.Clone(tools)
	for i := range tools {
		tools[i].Meta = origin{} // A rival would pass it on, and so have more to list than Toolcrib.
	}
	m := mock{list: fmt.Appendf(nil, `"tools":%s,%s`, encode(tools), cacheHints), documents: map[string][]byte{}}
	for _, s := range shapes {
		m.documents[s.name] = content(s.content())
	}
	mux := http.NewServeMux()
	mux.Handle("POST /mcp", m)
	mux.HandleFunc(emptyPath, func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST "+echoPath, func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Text string }
		if readRequest(w, r, &request) {
			writeJSON(w, encode(echoPrefix+request.Text))
		}
	})
	for _, count := range []int{smallRecords, mediumRecords, largeRecords} {
		list := encode(records(count))
		mux.HandleFunc(recordsPath+strconv.Itoa(count), func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, list) })
	}
	mux.Handle("GET "+filesPath, http.StripPrefix(filesPath, http.FileServer(http.Dir(dir))))
	mux.HandleFunc("PUT "+filesPath, func(w http.ResponseWriter, r *http.Request) {
		if err := save(filepath.Join(dir, path.Base(r.URL.Path)), r.Body); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	return mux
}

func save(name string, content io.Reader) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}

// readRequest decodes a request with the large argument abridged, or else refuses it.
func readRequest(w http.ResponseWriter, r *http.Request, request any) bool {
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	_, err := body.ReadFrom(r.Body)
	if err = errors.Join(err, json.Unmarshal(largeArgument.abridge(body.Bytes()), request)); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	return err == nil
}

func writeJSON(w http.ResponseWriter, parts ...[]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(length))
	for _, part := range parts {
		_, _ = w.Write(part)
	}
}

const cacheHints = `"ttlMs":0,"cacheScope":"private"`

// content returns the fields of a call's result.
func content(blocks []block, structured any) []byte {
	fields := fmt.Appendf(nil, `"content":%s`, encode(blocks))
	if structured != nil {
		fields = fmt.Appendf(fields, `,"structuredContent":%s`, encode(structured))
	}
	return fields
}

type mockRequest struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name      string
		Arguments struct{ Text, Shape string }
	}
}

func (m mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request mockRequest
	if !readRequest(w, r, &request) {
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
	writeJSON(w, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s`, request.ID, opening), fields, []byte("}}"))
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
			return m.documents[request.Params.Arguments.Shape]
		}
		return content([]block{{Type: "text", Text: echoPrefix + request.Params.Arguments.Text}}, nil)
	}
	return nil
}
