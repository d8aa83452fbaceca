package runner

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

func apiAt(t *testing.T, handler http.HandlerFunc) snapshot.RunnerConfig {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return snapshot.RunnerConfig{HTTP: &snapshot.HTTPServer{Upstream: snapshot.Upstream{URL: server.URL + "/api/"}, Alone: true}}
}

func requesting(name, method string, run catalog.Run) catalog.Definition {
	run.HTTP = &catalog.HTTPRequest{Method: method, Path: "/$(args.id)"}
	return taking(`"id":{"type":"string"}`, define(name, run))
}

func TestARequestReachesTheAPIWithItsTrace(t *testing.T) {
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	config := apiAt(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(w, r.Method, r.RequestURI, string(body), r.Header.Get("Accept"), r.Header.Get("Traceparent"))
	})
	comment := taking(`"id":{"type":"string"},"text":{},"notify":{"type":"boolean"}`, define("comment", catalog.Run{HTTP: &catalog.HTTPRequest{
		Method: "POST", Path: "/tickets/$(args.id)/comments", Query: []byte(`{"notify":"$(args.notify)"}`), Body: []byte(`{"text":"$(args.text)"}`),
	}}))
	f := newFixture(t, config, place{}, comment, shellTool)
	result, _ := f.try(telemetry.Join(t.Context(), trace, ""), "a", "comment", `{"id":"T 1","text":"hi","notify":true}`)
	want(t, result, call.OK, `POST /api/tickets/T%201/comments?notify=true {"text":"hi"} application/json, */*;q=0.8 `+trace)
	want(t, f.call("comment", `{"id":"../admin"}`), call.InvalidArguments, `"id" is part of the path`)
	want(t, f.call("comment", `{"id":"1/secrets"}`), call.InvalidArguments, "cannot hold a slash")
	_, err := f.try(t.Context(), "a", "shell", commandOf("true"))
	wantCode(t, err, call.NotRunnable)

	config.HTTP.AllowEncodedSlashes, config.HTTP.Alone = true, false
	config.HTTP.Headers = []snapshot.Header{{Name: "accept", Value: "text/csv"}}
	f = newFixture(t, config, place{}, comment, shellTool)
	want(t, f.call("comment", `{"id":"group/project"}`), call.OK, "/api/tickets/group%2Fproject/comments {} text/csv")
	want(t, f.shell("echo both"), call.OK, "both")

	config.HTTP.URL += "données"
	want(t, newFixture(t, config, place{}, comment).call("comment", `{"id":"a/b:c"}`), call.OK, "/api/donn%C3%A9es/tickets/a%2Fb%3Ac/comments")
}

func TestTheModelReadsWhatTheAPIAnswered(t *testing.T) {
	var picture bytes.Buffer
	_ = png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2)))
	type reply struct {
		code          int
		headers, body string
		status        call.Status
		want          string
	}
	replies := map[string]reply{
		"missing": {404, "", `{"message":"no such ticket"}`, call.Failed, "no such ticket\"}\n[HTTP 404 Not Found."},
		"broken":  {500, "", "", call.Failed, "HTTP 500 Internal Server Error."},
		"seconds": {429, "Retry-After: 17", "slow down", call.Failed, "Retry-After: wait 17 seconds"},
		"date":    {503, "Retry-After: Sat, 02 Jan 2027 10:01:30 GMT\nDate: Sat, 02 Jan 2027 10:00:00 GMT", "", call.Failed, "wait 90 seconds"},
		"deleted": {204, "", "", call.OK, "HTTP 204 No Content."},
		"queued":  {202, "Location: /jobs/7", "{}", call.OK, `Location: "/jobs/7"`},
		"page":    {200, `Link: </t?page=1>; rel="prev", </t?page=3>; rel="next"`, "[]", call.OK, `next page: "/t?page=3"`},
		"sjis":    {200, "Content-Type: application/xml; charset=Shift_JIS", "\x93\xfa\x96\x7b", call.OK, "日本"},
		"cp1251":  {200, "Content-Type: text/csv; charset=windows-1251", "\xe4\xe0", call.OK, "да"},
		"ascii":   {200, "Content-Type: text/plain; charset=US-ASCII", "café", call.OK, "café"},
		"latin":   {200, "Content-Type: text/plain; charset=ISO-8859-1", "caf\xe9", call.OK, "café"},
		"wide":    {200, "Content-Type: application/json", "\xff\xfe[\x001\x00]\x00", call.OK, "[1]"},
		"zip":     {200, "Content-Type: application/zip", "PK\x03\x04\x00\x00", call.OK, "6 bytes of application/zip"},
		"cut":     {200, "Content-Length: 100", "part", call.Failed, "its reply is incomplete"},
		"image":   {200, "Content-Type: image/png", picture.String(), call.OK, ""},
	}
	f := newFixture(t, apiAt(t, func(w http.ResponseWriter, r *http.Request) {
		reply := replies[strings.TrimPrefix(r.URL.Path, "/api/")]
		for line := range strings.Lines(reply.headers) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
			w.Header().Set(name, value)
		}
		w.WriteHeader(reply.code)
		_, _ = io.WriteString(w, reply.body)
	}), place{}, requesting("get", "GET", catalog.Run{}), requesting("head", "HEAD", catalog.Run{}))
	for id, reply := range replies {
		want(t, f.call("get", `{"id":"`+id+`"}`), reply.status, reply.want)
	}
	want(t, f.call("head", `{"id":"zip"}`), call.OK, "HTTP 200 OK\n", "Content-Type: application/zip")
	if blocks := f.call("get", `{"id":"image"}`).Content; len(blocks) != 1 || blocks[0].Kind != call.Image {
		t.Errorf("an image came as %+v", blocks)
	}
}

func TestALongReplyIsKeptFilteredOrCutOff(t *testing.T) {
	f := newFixture(t, apiAt(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, `[{"n":0}`)
		for n := 1; n < 20_000 || r.URL.Path == "/api/endless" && r.Context().Err() == nil; n++ {
			fmt.Fprintf(w, `,{"n":%d}`, n)
		}
		fmt.Fprint(w, "]")
	}), place{}, requesting("get", "GET", catalog.Run{KillAfterOutput: 1 << 20}), requesting("count", "GET", catalog.Run{JQ: "length"}))
	result := f.call("get", `{"id":"all"}`)
	read, err := f.Call(t.Context(), &call.Invocation{Caller: call.Caller{Policy: policy, Session: "a"}, Query: &call.Query{ID: result.Kept, JQ: ".[12345].n"}}, call.NoEvents)
	if want(t, read, call.OK, "12345"); err != nil || call.TextSize(result.Content) > snapshot.DefaultKeepOutput {
		t.Errorf("got %d bytes and %v", call.TextSize(result.Content), err)
	}
	want(t, f.call("count", `{"id":"all"}`), call.OK, "20000")
	want(t, f.call("get", `{"id":"endless"}`), call.OutputLimit, `[{"n":0}`, "over 1048576 bytes")
}

func TestAFailureSaysWhetherTheRequestWasSent(t *testing.T) {
	f := newFixture(t, apiAt(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/drop" {
			panic(http.ErrAbortHandler)
		}
		<-r.Context().Done()
	}), place{}, requesting("post", "POST", catalog.Run{}), requesting("brief", "POST", catalog.Run{Timeout: 50 * time.Millisecond}))
	want(t, f.call("post", `{"id":"drop"}`), call.Failed, "may have acted")
	want(t, f.call("brief", `{"id":"hang"}`), call.Timeout, "timed out after 50ms")

	config := apiAt(t, func(http.ResponseWriter, *http.Request) { t.Error("a request came without its credentials") })
	config.HTTP.Headers = []snapshot.Header{{Name: "X-Key", File: t.TempDir() + "/missing"}}
	f = newFixture(t, config, place{}, requesting("post", "POST", catalog.Run{}))
	want(t, f.call("post", `{"id":"x"}`), call.Failed, "the Secret for X-Key", "was not sent")
}

func TestAReadIsCachedUntilAWrite(t *testing.T) {
	var requests atomic.Int32
	f := newFixture(t, apiAt(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "request ", requests.Add(1)) }), place{},
		readOnly(requesting("get", "GET", catalog.Run{Cache: catalog.Cache{TTL: time.Hour}})), requesting("put", "PUT", catalog.Run{}))
	for i, tool := range []string{"get", "get", "put", "get"} {
		want(t, f.call(tool, `{"id":"x"}`), call.OK, fmt.Sprint("request ", max(i, 1)))
	}
}

func TestALinkIsNotReadThroughAToolThatHasLeftItsMCPServer(t *testing.T) {
	f := newFixture(t, apiAt(t, func(http.ResponseWriter, *http.Request) { t.Error("the tool ran") }), place{}, requesting("report", "POST", catalog.Run{}))
	f.links.Add("a", "report", call.Result{Content: []call.Block{{Kind: call.ResourceLink, JSON: []byte(`{"uri":"test://report"}`)}}})
	_, err := f.Call(t.Context(), &call.Invocation{Caller: call.Caller{Policy: policy, Session: "a"}, Tool: "report", Resource: "test://report"}, call.NoEvents)
	wantCode(t, err, call.NotFound)
}
