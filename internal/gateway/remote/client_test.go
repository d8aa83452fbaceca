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
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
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

// cluster is an operator, and the pod to which it sends every session.
type cluster struct {
	*sessiontest.Operator
	pod   *httptest.Server
	token string
}

func newCluster(t *testing.T, pod *httptest.Server) cluster {
	c := cluster{sessiontest.NewOperator(), pod, filepath.Join(t.TempDir(), "token")}
	t.Cleanup(c.Close)
	key := sessiontest.NewKey()
	if pod.URL == "" {
		pod.TLS, _ = session.ServerTLS(key)
		pod.Config.ErrorLog = log.New(io.Discard, "", 0)
		pod.StartTLS()
	}
	t.Cleanup(pod.Close)
	c.SetPod("main", pod.Listener.Addr().String(), session.PublicKeyOf(key))
	if err := os.WriteFile(c.token, []byte(identitytest.NewECDSA(t).Sign(identitytest.ClaimsFor("coding", "uid-1"))), 0o600); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c cluster) client() *Client {
	return New("main", snapshot.Endpoint{URL: "http://runner.invalid:7421", Operator: c.Endpoint()}, c.token)
}

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	return newCluster(t, httptest.NewUnstartedServer(handler)).client()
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
	client, file := newCluster(t, server).client(), filepath.Join(t.TempDir(), "token")
	client.token.path = file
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

// flakyNetwork refuses a client's first connections, as a pod that is starting does.
func flakyNetwork(client *Client, refusals int64) {
	var dials atomic.Int64
	ticket, _ := client.findPod(context.Background(), "", nil, false)
	client.podOf(ticket).transport.DialContext = (&net.Dialer{Control: func(string, string, syscall.RawConn) error {
		if dials.Add(1) <= refusals {
			return syscall.ECONNREFUSED
		}
		return nil
	}}).DialContext
}

func TestACallWaitsLongerForAPodThatIsStillStarting(t *testing.T) {
	cluster := newCluster(t, httptest.NewUnstartedServer(&runner{}))
	cluster.Starting.Store(true)
	client := cluster.client()
	client.timeouts.away, client.timeouts.starting = time.Second, 100*time.Millisecond
	// The pauses between these add up to more than twice that.
	flakyNetwork(client, 90)
	if _, err := client.Call(t.Context(), request, call.NoEvents); err != nil {
		t.Error(err)
	}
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

func TestARunnerThatAsksForTheBodyAsTheGatewayGivesUpLeavesNoDoubt(t *testing.T) {
	const callers, calls, patience = 4, 60, 4 * time.Millisecond
	var r runner
	var requests atomic.Int64
	client := serve(t, func(w http.ResponseWriter, request *http.Request) {
		// The delays sweep the moment at which the gateway gives up.
		time.Sleep(patience * time.Duration(requests.Add(1)%16) / 12)
		r.ServeHTTP(w, request)
	})
	client.timeouts.alive, client.timeouts.away, client.timeouts.askForBody = 0, 0, patience
	var succeeded atomic.Int64
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			for range calls {
				if _, err := client.Call(t.Context(), request, call.NoEvents); err != nil {
					wantError(t, err, call.Unavailable, "did not run")
				} else {
					succeeded.Add(1)
				}
			}
		})
	}
	group.Wait()
	if r.received.Load() != succeeded.Load() {
		t.Errorf("%d calls ran %d times", succeeded.Load(), r.received.Load())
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
	c := newCluster(t, server)
	trusting := func(bundle string) *Client {
		return New("main", snapshot.Endpoint{URL: "https://example.com:7421", CABundle: bundle, Operator: c.Endpoint()}, c.token)
	}
	if _, err := trusting(bundle).Call(t.Context(), request, call.NoEvents); err != nil {
		t.Error(err)
	}
	for _, other := range []string{"", "not PEM"} {
		_, err := trusting(other).Call(t.Context(), request, call.NoEvents)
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

func TestNothingIsSentToAServerThatLacksThePodsKey(t *testing.T) {
	var r runner
	c := newCluster(t, httptest.NewUnstartedServer(&r))
	c.SetPod("main", c.pod.Listener.Addr().String(), session.PublicKeyOf(sessiontest.NewKey()))
	client := c.client()
	client.timeouts.away = 20 * time.Millisecond
	_, err := client.Call(t.Context(), request, call.NoEvents)
	if wantError(t, err, call.Unavailable, "another server answers"); r.received.Load() != 0 {
		t.Error("the call was sent")
	}
}

func TestWithTheOperatorDownOnlyASessionThatHasAPodGoesOn(t *testing.T) {
	var r runner
	var shown atomic.Value
	c := newCluster(t, httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		shown.Store(request.Header.Get(session.TicketHeader))
		r.ServeHTTP(w, request)
	})))
	// This pod offers its ticket for any session, as one that a command has taken over might.
	states := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(session.State{Ticket: shown.Load().(string)})
	}))
	defer states.Close()
	try := func(client *Client, name string) error {
		client.endpoint.URL, client.timeouts.away = states.URL, 20*time.Millisecond
		_, err := client.Call(t.Context(), &call.Invocation{Tool: "echo", Session: name}, call.NoEvents)
		return err
	}
	first := c.client()
	before := try(first, "chat")
	c.Close()
	if err := errors.Join(before, try(first, "chat"), try(c.client(), "chat")); err != nil {
		t.Error(err)
	}
	wantError(t, try(first, "new"), call.Unavailable, "the operator, which hands them out, cannot be reached")
}
