package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

var request = &call.Invocation{ID: "1", Tool: "echo", Arguments: json.RawMessage(`{"text":"<a>"}`)}

// runner counts the requests that it receives whole, and answers with their token and body.
type runner struct{ received atomic.Int64 }

func (r *runner) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	r.received.Add(1)
	_, _ = w.Write(bytes.Join(call.EncodeResult(call.Result{Status: call.OK, Content: []call.Block{call.TextBlock(request.Header.Get("Authorization") + string(body))}}), nil))
}

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return New("main", snapshot.Endpoint{URL: server.URL}, "")
}

func wantError(t *testing.T, err error, code call.Code, says string) {
	t.Helper()
	if e, ok := errors.AsType[*call.Error](err); !ok || e.Code != code || e.MayHaveRun != strings.Contains(says, "may not have run") || !strings.Contains(e.Message, says) {
		t.Errorf("got %v, want %s with %q", err, code, says)
	}
}

func TestCallsShareAConnectionAndFollowTheToken(t *testing.T) {
	var connections atomic.Int64
	server := httptest.NewUnstartedServer(&runner{})
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	file := filepath.Join(t.TempDir(), "token")
	client := New("main", snapshot.Endpoint{URL: server.URL}, file)
	_, err := client.Call(t.Context(), request, call.NoEvents)
	wantError(t, err, call.Internal, "identity token")
	const calls = 20
	for i := range calls {
		token := strings.Repeat("t", i+1)
		if err := os.WriteFile(file, []byte(token+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		client.token.read = client.token.read.Add(-tokenTTL)
		got, err := client.Call(t.Context(), request, call.NoEvents)
		if want := "Bearer " + token + `{"id":"1","tool":"echo"}` + "\n" + `{"text":"<a>"}`; err != nil || got.Content[0].Head != want {
			t.Fatalf("got %+v, %v", got, err)
		}
	}
	if connections.Load() != 1 {
		t.Errorf("%d connections for %d calls", connections.Load(), calls)
	}
}

// flakyNetwork refuses a client's first connections, as a Service with no pod does.
func flakyNetwork(client *Client, refusals int64) {
	var dials atomic.Int64
	client.transport.DialContext = (&net.Dialer{Control: func(string, string, syscall.RawConn) error {
		if dials.Add(1) <= refusals {
			return syscall.ECONNREFUSED
		}
		return nil
	}}).DialContext
}

func TestACallWaitsForARunnerThatIsAway(t *testing.T) {
	var r runner
	client := serve(t, r.ServeHTTP)
	flakyNetwork(client, 3)
	if _, err := client.Call(t.Context(), request, call.NoEvents); err != nil || r.received.Load() != 1 {
		t.Errorf("ran %d times: %v", r.received.Load(), err)
	}
}

func TestTheWaitEnds(t *testing.T) {
	client := serve(t, nil)
	flakyNetwork(client, 1<<30)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := client.Call(ctx, request, call.NoEvents); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	client.timeouts.away = 20 * time.Millisecond
	_, err := client.Call(t.Context(), request, call.NoEvents)
	wantError(t, err, call.Unavailable, "did not run")
}

func TestAnIdleConnectionWhosePodHasGoneCostsNoCall(t *testing.T) {
	for name, vanish := range map[string]func(net.Conn){
		"reset":  func(conn net.Conn) { conn.Close() },
		"silent": func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn); conn.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			var r runner
			var requests atomic.Int64
			client := serve(t, func(w http.ResponseWriter, request *http.Request) {
				if requests.Add(1) == 2 {
					conn, _, _ := http.NewResponseController(w).Hijack()
					vanish(conn)
					return
				}
				r.ServeHTTP(w, request)
			})
			client.timeouts.alive, client.timeouts.askForBody = 0, 500*time.Millisecond
			for range 2 {
				if _, err := client.Call(t.Context(), request, call.NoEvents); err != nil {
					t.Fatal(err)
				}
			}
			if r.received.Load() != 2 {
				t.Errorf("2 calls ran %d times", r.received.Load())
			}
		})
	}
}

func TestAPodThatHasGoneCostsOneWaitHoweverManyConnectionsItHad(t *testing.T) {
	const connections = 8
	var (
		r        runner
		together sync.WaitGroup
		old      sync.Map
		gone     atomic.Bool
		waits    atomic.Int64
	)
	together.Add(connections)
	client := serve(t, func(w http.ResponseWriter, request *http.Request) {
		if !gone.Load() {
			old.Store(request.RemoteAddr, true)
			_, _ = request.Body.Read(make([]byte, 1))
			together.Done()
			together.Wait()
		} else if _, stale := old.Load(request.RemoteAddr); stale {
			waits.Add(1)
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
			return
		}
		r.ServeHTTP(w, request)
	})
	client.timeouts.alive, client.timeouts.askForBody = 0, time.Minute
	var callers sync.WaitGroup
	for range connections {
		callers.Go(func() { _, _ = client.Call(t.Context(), request, call.NoEvents) })
	}
	callers.Wait()
	gone.Store(true)
	client.timeouts.askForBody = 500 * time.Millisecond
	if _, err := client.Call(t.Context(), request, call.NoEvents); err != nil || waits.Load() > 1 {
		t.Errorf("%d waits, and %v", waits.Load(), err)
	}
}

func TestACallThatMayHaveRunIsNeverSentAgain(t *testing.T) {
	for name, answer := range map[string]func(http.ResponseWriter){
		"a crash":         func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"a proxy's error": func(w http.ResponseWriter) { http.Error(w, "upstream reset", http.StatusServiceUnavailable) },
		"half a reply":    func(w http.ResponseWriter) { _, _ = io.WriteString(w, `{"status":`) },
		"another service": func(w http.ResponseWriter) { _, _ = io.WriteString(w, `{}`) },
	} {
		t.Run(name, func(t *testing.T) {
			var r runner
			client := serve(t, func(w http.ResponseWriter, request *http.Request) {
				if r.received.Load() == 0 {
					r.ServeHTTP(w, request)
					return
				}
				r.ServeHTTP(httptest.NewRecorder(), request)
				answer(w)
			})
			// The second call reuses a connection, where net/http has retries of its own.
			if _, err := client.Call(t.Context(), request, call.NoEvents); err != nil {
				t.Fatal(err)
			}
			_, err := client.Call(t.Context(), request, call.NoEvents)
			wantError(t, err, call.Unavailable, "may or may not have run")
			if r.received.Load() != 2 {
				t.Errorf("2 calls were received %d times", r.received.Load())
			}
		})
	}
}

func TestOnlyRefusalsThatPassAreWaitedOut(t *testing.T) {
	for code, passes := range map[call.Code]bool{call.UnknownTool: false, call.Unavailable: true, call.Forbidden: false, call.Internal: false} {
		var r runner
		var requests atomic.Int64
		client := serve(t, func(w http.ResponseWriter, request *http.Request) {
			if requests.Add(1) > 2 {
				r.ServeHTTP(w, request)
				return
			}
			e := call.Errorf(code, "not now")
			w.WriteHeader(e.HTTPStatus())
			_ = json.NewEncoder(w).Encode(call.ErrorBody{Error: e})
		})
		if _, err := client.Call(t.Context(), request, call.NoEvents); !passes {
			wantError(t, err, code, `runner "main": not now`)
		} else if err != nil {
			t.Errorf("%s: %v", code, err)
		}
	}
}

func TestALongCallHasNoTimeoutButCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	const attempt = 200 * time.Millisecond
	noticed := make(chan struct{})
	client := serve(t, func(_ http.ResponseWriter, request *http.Request) {
		if _, err := io.ReadAll(request.Body); err != nil {
			return
		}
		time.AfterFunc(2*attempt, cancel)
		<-request.Context().Done()
		close(noticed)
	})
	client.timeouts.askForBody = attempt
	if _, err := client.Call(ctx, request, call.NoEvents); err == nil || ctx.Err() == nil {
		t.Errorf("ended by itself: %v", err)
	}
	<-noticed
}

func TestTLSTrustsOnlyTheBundle(t *testing.T) {
	server := httptest.NewUnstartedServer(&runner{})
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	bundle := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	if _, err := New("main", snapshot.Endpoint{URL: server.URL, CABundle: bundle}, "").Call(t.Context(), request, call.NoEvents); err != nil {
		t.Error(err)
	}
	for _, other := range []string{"", "not PEM"} {
		_, err := New("main", snapshot.Endpoint{URL: server.URL, CABundle: other}, "").Call(t.Context(), request, call.NoEvents)
		wantError(t, err, call.Unavailable, "certificate")
	}
}

func TestAProxysErrorBeforeTheBodyLeftIsWaitedOut(t *testing.T) {
	var r runner
	var requests atomic.Int64
	client := serve(t, func(w http.ResponseWriter, request *http.Request) {
		if requests.Add(1) <= 2 {
			http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
			return
		}
		r.ServeHTTP(w, request)
	})
	if _, err := client.Call(t.Context(), request, call.NoEvents); err != nil || r.received.Load() != 1 {
		t.Errorf("ran %d times: %v", r.received.Load(), err)
	}
}
