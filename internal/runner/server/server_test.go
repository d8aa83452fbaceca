package server

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/runner"
	"github.com/toolcrib/toolcrib/internal/runner/results"
	"github.com/toolcrib/toolcrib/internal/runner/runnertest"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

func TestMain(m *testing.M) {
	results.RunIfRequested()
	m.Run()
}

const traceID = "0af7651916cd43dd8448eb211c80319c"

// pod is a runner that listens on loopback, with nothing mounted yet.
type pod struct {
	t              *testing.T
	url            string
	mount, outside string
	issuer         *identitytest.Issuer
	operator       *sessiontest.Operator
	key            ed25519.PrivateKey
	removed        chan string
	token          string
	client         *http.Client
	registry       *prometheus.Registry
	stop           context.CancelFunc
	stopped        chan struct{}
}

func start(t *testing.T, tlsDir string) *pod {
	p := &pod{
		t: t, mount: t.TempDir(), outside: t.TempDir(), issuer: identitytest.NewECDSA(t),
		operator: sessiontest.NewOperator(), key: sessiontest.NewKey(), removed: make(chan string, 8), registry: prometheus.NewRegistry(), stopped: make(chan struct{}),
	}
	t.Cleanup(p.operator.Close)
	p.operator.SetPod("main", "", session.PublicKeyOf(p.key))
	p.client = &http.Client{Transport: &http.Transport{TLSClientConfig: session.ClientTLS(session.PublicKeyOf(p.key))}}
	options := runnertest.Options(t)
	options.Env, options.Metrics = append(options.Env, "OUTSIDE="+p.outside), p.registry
	audit, err := os.Create(filepath.Join(p.outside, "audit"))
	check(t, err)
	t.Cleanup(func() { _ = audit.Close() })
	options.Audit = audit
	p.token = p.issuer.Sign(identitytest.ClaimsFor("coding", "uid-1"))
	r, err := runner.New(snapshot.RunnerConfig{}, options)
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	p.url = "https://" + listener.Addr().String()
	var ctx context.Context
	ctx, p.stop = context.WithCancel(t.Context())
	go func() {
		defer close(p.stopped)
		defer r.Close()
		if err := Serve(ctx, listener, r, Options{Mount: p.mount, TLSDir: tlsDir, Logger: slog.New(slog.DiscardHandler), Metrics: p.registry, Key: p.key, Remove: func(dir string) error { p.removed <- dir; return nil }}); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { p.client.CloseIdleConnections(); <-p.stopped })
	return p
}

func startReady(t *testing.T) *pod {
	p := start(t, "")
	p.publish(p.issuer.Callers())
	p.grant("coding", "bots")
	eventually(t, "readiness", func() bool { return p.get("/readyz") == http.StatusOK })
	return p
}

func (p *pod) publish(callers snapshot.Callers) {
	callers.OperatorKey = p.operator.Endpoint().Key
	files, err := snapshot.EncodeCallers(callers)
	check(p.t, errors.Join(err, files.Write(p.mount)))
}

func (p *pod) grant(policies ...string) {
	shell, err := snapshot.NewGrant(catalog.Definition{Tool: catalog.Tool{Name: "shell"}, Run: &catalog.Run{Builtin: catalog.Shell}}, policies...)
	check(p.t, err)
	files, err := snapshot.EncodeGrants(snapshot.Grants{
		Policies: map[string]snapshot.Access{"coding": {}, "other": {}, "bots": {ServiceAccountNames: []string{"bot"}}},
		Tools:    []snapshot.Grant{shell},
	}, new(snapshot.Packer))
	check(p.t, errors.Join(err, files.Write(p.mount)))
}

func (p *pod) get(path string) int {
	response, err := p.client.Get(p.url + path)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// reply is a Result, an ErrorBody or a failure to get either.
type reply struct {
	call.Result
	call.ErrorBody
	httpStatus int
	err        error
}

// ticketFor is the ticket of the session that a token's pod knows by that name.
func (p *pod) ticketFor(token, name string) session.Ticket {
	caller, _ := identity.Describe(token)
	return p.operator.Ticket("main", caller, name)
}

func (p *pod) post(ctx context.Context, token, body string) reply {
	return p.postWith(ctx, p.operator.Sign(p.ticketFor(token, "")), token, body)
}

func (p *pod) postWith(ctx context.Context, ticket, token, body string) (r reply) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, p.url+call.Path, strings.NewReader(body))
	request.Header.Set(session.TicketHeader, ticket)
	request.Header.Set("Traceparent", "00-"+traceID+"-b7ad6b7169203331-01")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := p.client.Do(request)
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close()
	r.httpStatus = response.StatusCode
	r.Result, r.err = call.ReadReply(response.Body, call.NoEvents)
	r.Error, _ = errors.AsType[*call.Error](r.err)
	return r
}

func shell(command string) string {
	return `{"tool":"shell"}` + "\n" + `{"command":` + strconv.Quote(command) + `}`
}

func (p *pod) statusFor(token string) int {
	return p.post(p.t.Context(), token, shell("true")).httpStatus
}

// begin starts a command that runs until the file "resume" exists, and returns its process.
func (p *pod) begin(ctx context.Context) (pid int, done <-chan reply) {
	replies := make(chan reply, 1)
	go func() {
		replies <- p.post(ctx, p.token, shell(`echo $$ > "$OUTSIDE/pid"; until [ -e "$OUTSIDE/resume" ]; do sleep 0.01; done; echo finished`))
	}()
	eventually(p.t, "the command to start", func() bool {
		text, _ := os.ReadFile(filepath.Join(p.outside, "pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid, replies
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestARunnerIsUnavailableUntilBothFilesAreMounted(t *testing.T) {
	p := start(t, "")
	for _, mount := range []func(){func() { p.publish(p.issuer.Callers()) }, func() { p.grant("coding") }} {
		if p.get("/healthz") != http.StatusOK || p.get("/readyz") != http.StatusServiceUnavailable || p.statusFor(p.token) != http.StatusServiceUnavailable {
			t.Error("want a live runner that is not ready")
		}
		mount()
	}
	eventually(t, "a call to work", func() bool { return p.statusFor(p.token) == http.StatusOK })
}

func TestRefusalsRunNothing(t *testing.T) {
	p := startReady(t)
	signed := func(policy string, edit func(*identitytest.Claims)) string {
		claims := identitytest.ClaimsFor(policy, "uid-1")
		edit(&claims)
		return p.issuer.Sign(claims)
	}
	asIs := func(*identitytest.Claims) {}
	touch := shell(`touch "$OUTSIDE/ran"`)
	for name, c := range map[string]struct {
		token, body string
		code        call.Code
	}{
		"no token":           {"", touch, call.Unauthenticated},
		"expired":            {signed("coding", func(c *identitytest.Claims) { c.Issued = c.Issued.Add(-2 * time.Hour) }), touch, call.Unauthenticated},
		"no pod claim":       {signed("coding", func(c *identitytest.Claims) { c.PodUID = "" }), touch, call.Unauthenticated},
		"another namespace":  {signed("coding", func(c *identitytest.Claims) { c.Namespace = "other" }), touch, call.Forbidden},
		"another policy":     {signed("other", asIs), touch, call.UnknownTool},
		"account not listed": {signed("bots", asIs), touch, call.Forbidden},
		"tool not granted":   {p.token, `{"tool":"deploy"}`, call.UnknownTool},
		"a command line":     {p.token, `{"command":["id"]}`, call.BadRequest},
		"not JSON":           {p.token, "}" + touch, call.BadRequest},
		"too large":          {p.token, strings.Repeat(" ", maxRequestBytes) + touch, call.TooLarge},
	} {
		got := p.post(t.Context(), c.token, c.body)
		if got.Error == nil || got.Error.Code != c.code || got.httpStatus != got.Error.HTTPStatus() {
			t.Errorf("%s: got %d %+v %v, want %s", name, got.httpStatus, got.Error, got.err, c.code)
		}
	}
	ran := func() bool { _, err := os.Stat(filepath.Join(p.outside, "ran")); return err == nil }
	if ran() {
		t.Fatal("a refused call ran")
	}
	if got := p.post(t.Context(), signed("bots", func(c *identitytest.Claims) { c.ServiceAccount = "bot" }), touch); !ran() {
		t.Errorf("the listed account got %+v", got)
	}
}

func TestKeysAndGrantsFollowTheMount(t *testing.T) {
	p := startReady(t)
	next := identitytest.NewRSA(t)
	nextToken := next.Sign(identitytest.ClaimsFor("coding", "uid-1"))
	await := func(what string, old, next int) {
		t.Helper()
		eventually(t, what, func() bool { return p.statusFor(p.token) == old && p.statusFor(nextToken) == next })
	}
	await("the first key alone", http.StatusOK, http.StatusUnauthorized)
	p.publish(p.issuer.Callers(next))
	await("both keys", http.StatusOK, http.StatusOK)
	p.publish(next.Callers())
	await("the first key to go", http.StatusUnauthorized, http.StatusOK)
	p.grant("bots")
	await("the grant to go", http.StatusUnauthorized, http.StatusNotFound)
}

func TestACallerThatGoesAwayCancelsItsCommand(t *testing.T) {
	p := startReady(t)
	ctx, leave := context.WithCancel(t.Context())
	pid, _ := p.begin(ctx)
	leave()
	eventually(t, "the command to end", func() bool { return syscall.Kill(pid, 0) != nil })
}

func TestAStoppingRunnerFinishesItsCalls(t *testing.T) {
	p := startReady(t)
	_, done := p.begin(t.Context())
	p.stop()
	eventually(t, "the listener to close", func() bool { return p.get("/healthz") == 0 })
	check(t, os.WriteFile(filepath.Join(p.outside, "resume"), nil, 0o600))
	if got := <-done; got.Status != call.OK || call.Joined(got.Content, call.Stdout).Head != "finished\n" {
		t.Errorf("got %+v", got)
	}
}

func TestCallsAreCountedAndJoinTheCallersTrace(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
	p := startReady(t)
	p.post(t.Context(), p.token, shell("yes"))
	p.statusFor("")
	for _, want := range []string{
		`calls_total{backend="shell",status="outputLimit"} 1`, `kills_total{reason="outputLimit"} 1`, `refusals_total{code="unauthenticated"} 1`, `calls_running 0`,
	} {
		if page := testkit.MetricsPage(p.registry); !strings.Contains(page, "\n"+runner.MetricPrefix+want+"\n") {
			t.Errorf("no %s in:\n%s", want, page)
		}
	}
	if ended := spans.Ended(); len(ended) != 1 || ended[0].Name() != "execute_tool shell" || ended[0].Parent().TraceID().String() != traceID {
		t.Errorf("got the spans %+v", ended)
	}
}

// writeCertificate returns a client that trusts only the certificate that it writes.
func writeCertificate(t *testing.T, dir string) *http.Client {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	chain := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER})
	check(t, snapshot.Files{"tls.crt": chain, "tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})}.Write(dir))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

func TestTLSFollowsRotationAndKeepsTheLastGoodPair(t *testing.T) {
	dir := t.TempDir()
	first := writeCertificate(t, dir)
	p := start(t, dir)
	connects := func(client *http.Client) bool { p.client = client; return p.get("/healthz") == http.StatusOK }
	if !connects(first) {
		t.Fatal("the first certificate was not served")
	}
	second := writeCertificate(t, dir)
	if connects(first) || !connects(second) {
		t.Error("the second certificate did not replace the first")
	}
	check(t, os.Remove(filepath.Join(dir, "tls.key")))
	if !connects(second) {
		t.Error("half a pair replaced the whole one")
	}
}

func TestAGatewayOfAnotherReleaseIsToldTheStep(t *testing.T) {
	p := startReady(t)
	response, err := p.client.Post("http://"+p.address()+"/v1/run", "application/json", strings.NewReader(`{"tool":"shell"}`))
	check(t, err)
	defer response.Body.Close()
	var refusal call.ErrorBody
	if err := json.NewDecoder(response.Body).Decode(&refusal); err != nil || !strings.Contains(refusal.Error.Message, "restart the agent's pod") {
		t.Errorf("got %+v, %v", refusal.Error, err)
	}
}
