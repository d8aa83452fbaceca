package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// timed returns the rows that a contender gets, and whether the run would fail.
func timed(t *testing.T, c contender) (string, error) {
	var out strings.Builder
	s := &suite{settings: &settings{only: regexp.MustCompile(""), duration: time.Millisecond}, report: &report{out: &out}}
	s.compare(t.Context(), "work", 2, []contender{c})
	return out.String(), s.report.err()
}

func gatewayAt(t *testing.T, handler http.Handler, listed int) mcpGateway {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return newMCPGateway(t.Context(), rival{Name: "rival", URL: server.URL + "/mcp", Search: discoverTools, Call: directCall}, listed)
}

func passedCalls(g mcpGateway) []contender {
	calls := []contender{g.call(echoCall(echo.Name)), g.do(largeArgumentCall(writeDocument.Name).run)}
	for _, s := range shapes {
		calls = append(calls, g.do(s.passedWhole()))
	}
	return calls
}

func TestARivalGetsItsHeaders(t *testing.T) {
	mock := newMock([]definition{echo}, t.TempDir())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer key" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mock.ServeHTTP(w, r)
	}))
	defer server.Close()
	g := newMCPGateway(t.Context(), rival{URL: server.URL + "/mcp", Call: directCall, Headers: map[string]string{"authorization": "Bearer key"}}, 1)
	if rows, err := timed(t, g.call(echoCall(echo.Name))); err != nil {
		t.Error(rows)
	}
}

func TestTheMockPassesTheChecks(t *testing.T) {
	tools, err := loadTools("", 50)
	if err != nil {
		t.Fatal(err)
	}
	g := gatewayAt(t, newMock(tools, t.TempDir()), len(tools))
	for _, c := range passedCalls(g) {
		if rows, err := timed(t, c); err != nil {
			t.Error(rows)
		}
	}
	if rows, err := timed(t, g.list()); err != nil || !strings.HasSuffix(rows, " 50.0\n") {
		t.Error(rows)
	}
}

func TestTheOfficialClientCanUseTheMock(t *testing.T) {
	server := httptest.NewServer(newMock([]definition{echo, readDocument}, t.TempDir()))
	defer server.Close()
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
			&mcp.StreamableClientTransport{Endpoint: server.URL + "/mcp"}, &mcp.ClientSessionOptions{ProtocolVersion: version})
		if err != nil {
			t.Fatal(version, err)
		}
		defer client.Close()
		if got := client.InitializeResult().ProtocolVersion; got != version {
			t.Errorf("asked for %s, and got %s", version, got)
		}
		if list, err := client.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 2 {
			t.Errorf("%s: listed %v, %v", version, list, err)
		}
		result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: readDocument.Name, Arguments: json.RawMessage(shapes[0].arguments())})
		if err != nil || result.Content[0].(*mcp.TextContent).Text != largeResult() {
			t.Errorf("%s: the document did not arrive whole: %v", version, err)
		}
	}
}

func TestAWrongReplyIsNeverTimed(t *testing.T) {
	for name, reply := range map[string]string{
		"a protocol error": `{"error":{"code":-32602,"message":"no"}}`,
		"a tool's error":   `{"result":{"isError":true,"content":[{"text":"` + echo.Name + `"}]}}`,
		"another answer":   `{"result":{"content":[{"text":"` + echoPrefix + `stale"}]}}`,
		"a cut document":   `{"result":{"content":[{"text":` + string(encode(largeResult()[:len(largeResult())-1])) + `}]}}`,
		"an empty list":    `{"result":{"tools":[]}}`,
		"no JSON":          `busy`,
	} {
		g := gatewayAt(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get(versionHeader) == "" {
				fmt.Fprint(w, `{"result":{"protocolVersion":"2025-11-25"}}`)
			} else {
				fmt.Fprint(w, reply)
			}
		}), 1)
		for _, c := range append(passedCalls(g), g.search(unrepeated([]string{"a query"})), g.list()) {
			if rows, err := timed(t, c); err == nil || !strings.Contains(rows, "FAILED") {
				t.Errorf("%s: got %s", name, rows)
			}
		}
	}
}

func TestOnlyAnUnchangedDocumentIsAbridged(t *testing.T) {
	d := newDocument(2000)
	whole := string(encode(d.text))
	// The second round uses the encodings that the first one stored.
	for range 2 {
		for _, text := range []string{whole, strings.ReplaceAll(whole, "ë", `\u00eb`)} {
			if got, want := string(d.abridge([]byte("["+text+","+text+"]"))), fmt.Sprintf("[%q,%[1]q]", wholeDocument); got != want {
				t.Errorf("got %.100s, want %s", got, want)
			}
		}
		for _, text := range []string{strings.Replace(whole, "ë", "e", 1), string(encode(d.text + ".")), whole[:len(whole)-1]} {
			if got := string(d.abridge([]byte(text))); got != text {
				t.Errorf("a changed document became %.100s", got)
			}
		}
	}
}

func TestEveryPageOfAListCounts(t *testing.T) {
	pages := []string{
		`{"result":{"protocolVersion":"2025-11-25"}}`, "",
		`{"result":{"tools":[{"inputSchema":{}}],"nextCursor":"2"}}`, `{"result":{"tools":[{"inputSchema":{}}]}}`,
	}
	var served atomic.Int64
	g := gatewayAt(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, pages[served.Add(1)-1]) }), 2)
	list, err := g.list().connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := list(t.Context()); err != nil || got.tools != 2 {
		t.Errorf("got %d tools and %v, want 2", got.tools, err)
	}
}

func TestOneFailureSpoilsTheRow(t *testing.T) {
	var attempts atomic.Int64
	rows, err := timed(t, sequential("flaky", 0, func(context.Context) (sample, error) {
		if attempts.Add(1) == 4 {
			return sample{}, errors.New("once")
		}
		return sample{took: time.Second}, nil
	}))
	if err == nil || strings.Contains(rows, "1.00 s") {
		t.Error(rows)
	}
}

func TestQueriesNeverRepeat(t *testing.T) {
	queries, err := loadQueries("")
	if err != nil {
		t.Fatal(err)
	}
	next, seen := unrepeated(queries), map[string]bool{}
	for range 3 * len(queries) {
		seen[next()] = true
	}
	if len(seen) != 3*len(queries) {
		t.Errorf("%d of %d are distinct", len(seen), 3*len(queries))
	}
}
