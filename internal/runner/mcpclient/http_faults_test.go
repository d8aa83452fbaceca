package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// intercepted is a real server with sessions, until the returned function gives it a fault.
func intercepted(t *testing.T) (*Client, func(http.HandlerFunc)) {
	var fault atomic.Pointer[http.HandlerFunc]
	healthy := newSDKServer().handler(mcp.StreamableHTTPOptions{})
	client := must(t)(dial(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f := fault.Load(); f != nil && r.Method != http.MethodDelete {
			(*f)(w, r)
		} else {
			healthy.ServeHTTP(w, r)
		}
	})))
	return client, func(f http.HandlerFunc) { fault.Store(&f) }
}

func events(data string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", eventStream)
		fmt.Fprintf(w, "event: ping\ndata: 12:00\n\ndata: %s\n\n", data)
	}
}

func TestABatchOverHTTP(t *testing.T) {
	client, setFault := intercepted(t)
	const batch = `[{"jsonrpc":"2.0","method":"notifications/message"},{"jsonrpc":"2.0","id":%d,"result":{"isError":true}}]`
	id := client.lastID.Load()
	for _, serve := range []http.HandlerFunc{
		events(fmt.Sprintf(batch, id+1)),
		func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, batch, id+2) },
	} {
		setFault(serve)
		if result, err := client.CallTool(t.Context(), newCall("x", `{}`)); err != nil || !result.IsError {
			t.Errorf("got %+v and %v", result, err)
		}
	}
}

// refuseOnce is a real stateless server that answers the first request with the method by an error.
func refuseOnce(method string, code int, data string) http.HandlerFunc {
	var refused atomic.Bool
	healthy := newSDKServer().handler(mcp.StreamableHTTPOptions{Stateless: true})
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == method && !refused.Swap(true) {
			http.Error(w, fmt.Sprintf(`{"jsonrpc":"2.0","error":{"code":%d,"message":"no","data":%s}}`, code, data), http.StatusBadRequest)
		} else {
			healthy.ServeHTTP(w, r)
		}
	}
}

func TestOnlyAChangeOfRevisionBreaksAStatelessConnection(t *testing.T) {
	for code, changed := range map[int]bool{CodeInvalidParams: false, CodeHeaderMismatch: false, mcp.CodeMissingRequiredClientCapabilities: false, mcp.CodeUnsupportedProtocolVersion: true} {
		client := must(t)(dial(t, refuseOnce("tools/call", code, "null")))
		_, err := client.CallTool(t.Context(), newCall("echo", `{}`))
		if !isRefusal(err) || client.Broken() != changed || errors.Is(err, ErrNotDelivered) != changed {
			t.Errorf("%d: got %v, and broken is %t", code, err, client.Broken())
		}
	}
}

func TestARefusedRevisionIsFollowedByOneThatTheServerNames(t *testing.T) {
	for _, offered := range []string{statelessRevision, sessionRevisions[0]} {
		client := must(t)(dial(t, refuseOnce(methodDiscover, mcp.CodeUnsupportedProtocolVersion, `{"supported":["`+offered+`"]}`)))
		if client.revision != offered || client.Broken() {
			t.Errorf("settled on %s, want %s, and broken is %t", client.revision, offered, client.Broken())
		}
	}
}

func TestASessionIsEndedInItsRevision(t *testing.T) {
	var revision atomic.Value
	healthy := newSDKServer().handler(mcp.StreamableHTTPOptions{})
	client := must(t)(dial(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			revision.Store(r.Header.Get("Mcp-Protocol-Version"))
		}
		healthy.ServeHTTP(w, r)
	})))
	if client.Close(); revision.Load() != sessionRevisions[0] {
		t.Errorf("the server was told %q", revision.Load())
	}
}

func TestHTTPFaultsAreReportedAndNeverRetried(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	status := func(code int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) }
	}
	for want, fault := range map[string]http.HandlerFunc{
		"EOF":                   func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"check the credentials": status(http.StatusUnauthorized, "bad token hush"),
		"502":                   status(http.StatusBadGateway, "upstream"),
		"is not MCP":            status(http.StatusOK, "<html>"),
		"forgotten the session": status(http.StatusNotFound, ""),
		"HTTP+SSE":              status(http.StatusMethodNotAllowed, ""),
		"quota":                 status(http.StatusTooManyRequests, `{"error":{"type":"quota"}}`),
		"cannot parse":          events(`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"cannot parse"}}`),
		"not valid MCP":         events(`{"jsonrpc":"2.0","id":3,"result":NaN}`),
		"is not followed":       http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP,
		"ended before":          func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", eventStream) },
	} {
		client, setFault := intercepted(t)
		var requests atomic.Int32
		setFault(func(w http.ResponseWriter, r *http.Request) { requests.Add(1); fault(w, r) })
		_, err := client.CallTool(t.Context(), newCall("echo", `{}`))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") || requests.Load() != 1 {
			t.Errorf("got %v after %d requests, want %q after 1", err, requests.Load(), want)
		}
		if lost := strings.Contains(want, "session"); errors.Is(err, ErrNotDelivered) != lost || client.Broken() != lost {
			t.Errorf("%s: got %v, and broken is %t", want, err, client.Broken())
		}
	}
}

func TestAnOlderServerMayFailInAnyWayOnTheNewHandshake(t *testing.T) {
	healthy := newSDKServer().handler(mcp.StreamableHTTPOptions{})
	for name, fault := range map[string]http.HandlerFunc{
		"a crash":         func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"an empty stream": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", eventStream) },
		"no reply":        func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) },
	} {
		t.Run(name, func(t *testing.T) {
			client := must(t)(dial(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Mcp-Method") == methodDiscover {
					fault(w, r)
				} else {
					healthy.ServeHTTP(w, r)
				}
			})))
			if client.revision != sessionRevisions[0] {
				t.Errorf("settled on %s", client.revision)
			}
		})
	}
}

func TestARedirectWithinTheOriginIsFollowed(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/mcp", http.RedirectHandler("/mcp/", http.StatusTemporaryRedirect))
	mux.Handle("/mcp/", newSDKServer().handler(mcp.StreamableHTTPOptions{}))
	if _, err := must(t)(dial(t, mux)).CallTool(t.Context(), newCall("echo", `{}`)); err != nil {
		t.Error(err)
	}
}

func TestAStreamThatEndsEarlyIsResumed(t *testing.T) {
	client, setFault := intercepted(t)
	id := client.lastID.Load() + 1
	setFault(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", eventStream)
		if r.Method == http.MethodPost {
			fmt.Fprint(w, ": hello\nid: e1\nretry: 1\ndata:\n\n")
			return
		}
		fmt.Fprintf(w, "\uFEFFdata: {\"jsonrpc\":\"2.0\",\"id\":%d,\r\ndata: \"result\":{\"structuredContent\":%q}}\r\n\r\n", id, r.Header.Get("Last-Event-ID"))
	})
	if result, err := client.CallTool(t.Context(), newCall("echo", `{}`)); err != nil || string(result.Structured) != `"e1"` {
		t.Errorf("got %+v and %v", result, err)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add("id: 1\r\nretry: 5\ndata: a\ndata:b\n\n: c\n")
	f.Fuzz(func(t *testing.T, stream string) {
		events := eventReader{reader: bufio.NewReaderSize(strings.NewReader(stream), 16), maxBytes: 64}
		for data := new(bytes.Buffer); events.next(data) == nil; {
			if data.Len() == 0 || data.Len() > 64 {
				t.Fatalf("an event of %d bytes", data.Len())
			}
		}
	})
}

func TestARefusalsReasonIsQuotedWithoutCredentials(t *testing.T) {
	const echo = `no repo scope: Bearer s3cr/et, s3cr/et, s3cr%2Fet, c00kie, qu3ry (v2)`
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusBadGateway} {
		for _, body := range []string{echo, `{"detail":"` + echo + ` s3cr\/et"}`, `{"error":{"code":-32000,"message":"` + echo + `"}}`} {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }))
			_, err := OverHTTP(t.Context(), serverAt(t, server.URL+"?key=qu3ry&v=2",
				snapshot.Header{Name: "Authorization", Value: "Bearer s3cr/et"}, snapshot.Header{Name: "Cookie", Value: "a=b; login=c00kie"}))
			server.Close()
			const want = "no repo scope: [redacted by Toolcrib], [redacted by Toolcrib], [redacted by Toolcrib], [redacted by Toolcrib], [redacted by Toolcrib] (v2)"
			if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "s3cr") || strings.Contains(text, "check the") != (status == http.StatusUnauthorized) {
				t.Errorf("%d with %s: got %v", status, body, err)
			}
		}
	}
}

func TestAHostHeaderIsSent(t *testing.T) {
	healthy := newSDKServer().handler(mcp.StreamableHTTPOptions{DisableLocalhostProtection: true})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "tools.test" {
			t.Errorf("%s came for the host %s", r.Method, r.Host)
		}
		healthy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	must(t)(OverHTTP(t.Context(), serverAt(t, server.URL, snapshot.Header{Name: "host", Value: "tools.test"})))
}
