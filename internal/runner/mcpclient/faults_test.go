package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// received is a message as a server sees it.
type received struct {
	ID     json.RawMessage
	Method string
	Error  *ServerError
	Params struct {
		Name      string
		Cursor    *string
		Arguments json.RawMessage
		State     json.RawMessage `json:"requestState"`
		Meta      struct {
			ProgressToken           json.RawMessage
			Traceparent, Tracestate string
		} `json:"_meta"`
	}
}

func readRequest(r *http.Request) (m received) {
	_ = json.NewDecoder(r.Body).Decode(&m)
	return m
}

// scripted plays a stdio server of one revision. serve gets what follows the handshake.
func scripted(t *testing.T, revision string, serve func(m received, out io.WriteCloser)) (*Client, error) {
	serverIn, stdin := io.Pipe()
	stdout, out := io.Pipe()
	t.Cleanup(func() { _ = stdout.Close() })
	go func() {
		fmt.Fprintln(out, "Server running on stdio")
		for lines := bufio.NewScanner(serverIn); lines.Scan(); {
			var m received
			_ = json.Unmarshal(lines.Bytes(), &m)
			switch {
			case m.Method == methodInitialize && revision == statelessRevision:
				fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`+"\n", m.ID)
			case m.Method == methodInitialize || m.Method == methodDiscover:
				fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":%q,"supportedVersions":[%[2]q]}}`+"\r\n", m.ID, revision)
			case len(m.ID) > 0:
				serve(m, out)
			}
		}
	}()
	return OverStdio(t.Context(), stdin, stdout)
}

func answerWith(result string) func(received, io.WriteCloser) {
	return func(m received, out io.WriteCloser) {
		fmt.Fprintf(out, `{"result":%s,"jsonrpc":"2.0","id":%s}`+"\n", result, m.ID)
	}
}

func TestEveryRevisionOverStdio(t *testing.T) {
	for _, revision := range append([]string{statelessRevision}, sessionRevisions...) {
		client := must(t)(scripted(t, revision, answerWith(`{"content":[],"isError":true}`)))
		if result, err := client.CallTool(t.Context(), newCall("x", `{}`)); err != nil || !result.IsError || client.revision != revision {
			t.Errorf("%s: got %+v and %v in %s", revision, result, err, client.revision)
		}
	}
	if _, err := scripted(t, "2030-01-01", nil); err == nil || !strings.Contains(err.Error(), "2030-01-01") {
		t.Errorf("an unknown revision gave %v", err)
	}
}

func TestStdioFaults(t *testing.T) {
	for name, c := range map[string]struct {
		serve  func(received, io.WriteCloser)
		want   string
		broken bool
	}{
		"exits":          {func(_ received, out io.WriteCloser) { _ = out.Close() }, ErrClosed.Error(), true},
		"large, ID last": {answerWith(`{"id":1,"x":"` + strings.Repeat("x", 3<<20) + `"}`), ErrTooLarge.Error(), false},
		"wants input":    {answerWith(`{"resultType":"input_required"}`), "input_required", false},
		"not a result":   {answerWith(`"yes"`), "not valid MCP", false},
		"not JSON":       {answerWith(`{"structuredContent":NaN}`), "not valid MCP", false},
		"an error as text": {func(m received, out io.WriteCloser) {
			fmt.Fprintf(out, `{"jsonrpc": "2.0", "id": %s, "error": "boom"}`+"\n", m.ID)
		}, "not valid MCP", false},
		"endless line": {func(_ received, out io.WriteCloser) {
			chunk := bytes.Repeat([]byte("y"), 1<<20)
			for range maxSkippedBytes/len(chunk) + 4 {
				_, _ = out.Write(chunk)
			}
		}, ErrTooLarge.Error(), true},
	} {
		client := must(t)(scripted(t, "2025-06-18", c.serve))
		_, err := client.CallTool(t.Context(), newCall("x", `{}`))
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrNotDelivered) || client.Broken() != c.broken {
			t.Errorf("%s: got %v, and broken is %t", name, err, client.Broken())
		}
	}
}

func TestTheReplyIsFoundAmongWhatElseAServerWrites(t *testing.T) {
	const reply = `{"jsonrpc":"2.0","id":ID,"result":{"structuredContent":"real"}}`
	for name, output := range map[string]string{
		"a log of another reply": `got {"jsonrpc":"2.0","id":ID,"result":{}}` + "\n" + reply,
		"JSON logs":              `{"level":30,"id":ID}` + "\n" + `{"error":"slow","id":ID}` + "\n[INFO] hi\n[1]\n" + reply,
		"a byte order mark":      "\uFEFF" + reply,
		"a batch":                `[{"jsonrpc":"2.0","method":"notifications/message"},` + reply + "]",
	} {
		t.Run(name, func(t *testing.T) {
			client := must(t)(scripted(t, "2025-03-26", func(m received, out io.WriteCloser) {
				fmt.Fprintln(out, strings.ReplaceAll(output, "ID", string(m.ID)))
			}))
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			if result, err := client.CallTool(ctx, newCall("x", `{}`)); err != nil || string(result.Structured) != `"real"` {
				t.Errorf("got %+v and %v", result, err)
			}
		})
	}
}

func TestAWaitForAReplyThatWasGluedToOtherTextSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := must(t)(scripted(t, "2025-06-18", func(m received, out io.WriteCloser) {
			if m.Params.Name == "glued" {
				fmt.Fprint(out, "working...")
				answerWith(`{}`)(m, out)
			}
		}))
		for _, name := range []string{"glued", "silent"} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			_, err := client.CallTool(ctx, newCall(name, `{}`))
			if cancel(); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrGarbled) != (name == "glued") {
				t.Errorf("%s: got %v", name, err)
			}
		}
	})
}

func TestAServersOwnRequestsAreAnswered(t *testing.T) {
	var call received
	client := must(t)(scripted(t, "2025-06-18", func(m received, out io.WriteCloser) {
		if m.Method == "tools/call" {
			call = m
			fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"method":"roots/list"}`+"\n", m.ID)
		} else {
			answerWith(fmt.Sprintf(`{"structuredContent":%d}`, m.Error.Code))(call, out)
		}
	}))
	if result, err := client.CallTool(t.Context(), newCall("x", `{}`)); err != nil || string(result.Structured) != "-32601" {
		t.Errorf("got %+v and %v", result, err)
	}
}

func TestAServerThatStopsReadingHoldsNoCaller(t *testing.T) {
	client := must(t)(scripted(t, "2025-06-18", func(received, io.WriteCloser) { <-t.Context().Done() }))
	for range 4 {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if _, err := client.CallTool(ctx, newCall("x", `{}`)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		cancel()
	}
}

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

// FuzzStdio requires that whatever a server writes before it exits, a call ends.
func FuzzStdio(f *testing.F) {
	f.Add(`[{"jsonrpc":"2.0","id":"a","method":"ping"},{"jsonrpc":"2.0","id":2,"result":{"content":[]}}]`)
	f.Add("log{\"jsonrpc\":\"2.0\"}\n{\"result\":NaN,\"jsonrpc\":\"2.0\",\"id\":2}\n")
	f.Add(`{"jsonrpc":"2.0","id":2,"result":{"resultType":"input_required","requestState":"s"}}`)
	f.Fuzz(func(t *testing.T, output string) {
		synctest.Test(t, func(t *testing.T) {
			client := must(t)(scripted(t, "2025-03-26", func(m received, out io.WriteCloser) {
				if m.Method == "tools/call" {
					_, _ = io.WriteString(out, output)
					_ = out.Close()
				}
			}))
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			if _, err := client.CallTool(ctx, newCall("x", `{}`)); errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrNotDelivered) {
				t.Fatalf("got %v", err)
			}
		})
	})
}

func nullIDError(out io.Writer, code int) {
	fmt.Fprintf(out, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":"cannot parse"}}`+"\n", code)
}

func TestAnErrorWithNoIDFailsTheCallThatItAnswers(t *testing.T) {
	for _, pingFails := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			client := must(t)(scripted(t, "2025-06-18", func(m received, out io.WriteCloser) {
				switch {
				case m.Params.Name == "slow":
					time.AfterFunc(time.Minute, func() { answerWith(`{}`)(m, out) })
				case m.Params.Name == "bad" || pingFails:
					nullIDError(out, -32700)
				default:
					answerWith(`{}`)(m, out)
				}
			}))
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			callBad := func() {
				if _, err := client.CallTool(ctx, newCall("bad", `{}`)); !isRefusal(err) || err.Error() != "cannot parse" || client.Broken() {
					t.Errorf("got %v, and broken is %t", err, client.Broken())
				}
			}
			callBad()
			time.AfterFunc(time.Second, callBad)
			if _, err := client.CallTool(ctx, newCall("slow", `{}`)); err != nil {
				t.Errorf("a call that ran beside it got %v", err)
			}
			synctest.Wait()
		})
	}
}

func TestAnErrorThatAnswersANotificationFailsNoCall(t *testing.T) {
	for code, inOrder := range map[int]bool{-32601: false, -32603: true} {
		synctest.Test(t, func(t *testing.T) {
			client := must(t)(scripted(t, "2025-06-18", func(m received, out io.WriteCloser) {
				answer := func() { answerWith(`{}`)(m, out) }
				if m.Method != "tools/call" {
					answer()
				} else if nullIDError(out, code); inOrder {
					time.Sleep(time.Minute)
					answer()
				} else {
					time.AfterFunc(time.Minute, answer)
				}
			}))
			if _, err := client.CallTool(t.Context(), newCall("x", `{}`)); err != nil {
				t.Errorf("%d: got %v", code, err)
			}
		})
	}
}

func TestARefusalsReasonIsQuotedWithoutCredentials(t *testing.T) {
	const echo = `no repo scope: Bearer s3cr/et, s3cr/et, s3cr%2Fet, c00kie, qu3ry (v2)`
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusBadGateway} {
		for _, body := range []string{echo, `{"detail":"` + echo + ` s3cr\/et"}`, `{"error":{"code":-32000,"message":"` + echo + `"}}`} {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }))
			_, err := OverHTTP(t.Context(), serverAt(t, server.URL+"?key=qu3ry&v=2",
				snapshot.Header{Name: "Authorization", Value: "Bearer s3cr/et"}, snapshot.Header{Name: "Cookie", Value: "a=b; login=c00kie"}))
			server.Close()
			const want = "no repo scope: [redacted], [redacted], [redacted], [redacted], [redacted] (v2)"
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
