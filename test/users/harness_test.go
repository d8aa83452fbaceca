// Package users tests calls that are made for users, through real gateways and a real runner, with TLS between them as in a cluster.
package users

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/runner/results"
	"github.com/toolcrib/toolcrib/internal/runner/runnertest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit/stack"
)

func TestMain(m *testing.M) {
	results.RunIfRequested()
	m.Run()
}

const publicURL = "https://tools.example.com"

// cluster is the policy coding with its runner main, which has one pod for all sessions.
type cluster struct {
	testing.TB
	// Cluster is nil until it is started.
	*stack.Cluster
	provider *identitytest.Provider
	policy   v1alpha1.ToolTierPolicy
	// log has the lines of the runner and of every gateway.
	log *os.File
}

func tool(name string, run v1alpha1.Run) (t v1alpha1.Tool) {
	run.Runner = stack.Runner
	if t.Name, t.Spec.Run = name, &run; run.Builtin == "" {
		t.Spec.Description = "A tool."
	}
	return t
}

var shell = tool("shell", v1alpha1.Run{Builtin: "Shell"})

func newCluster(tb testing.TB) *cluster {
	c := &cluster{TB: tb, provider: identitytest.NewProvider(tb, "127.0.0.1")}
	tb.Cleanup(c.provider.Close)
	c.policy.Namespace, c.policy.Name = identitytest.Namespace, "coding"
	c.policy.Spec.Users = &v1alpha1.Users{Issuer: c.provider.URL, Audience: identitytest.UserAudience}
	c.policy.Spec.Gateway = &v1alpha1.Gateway{Shared: &v1alpha1.SharedGateway{URL: publicURL + "/", Scopes: []string{"openid", "tools"}}}
	c.policy.Status.UserKeys = &v1alpha1.UserKeys{Issuer: c.provider.URL, Keys: c.provider.Keys()}
	var err error
	c.log, err = os.OpenFile(filepath.Join(tb.TempDir(), "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	c.check(err)
	tb.Cleanup(func() { _ = c.log.Close() })
	return c
}

// start publishes the policy, and starts the runner.
func (c *cluster) start(config snapshot.RunnerConfig, tools ...v1alpha1.Tool) *cluster {
	options := runnertest.Options(c)
	options.Audit, options.Logger = c.log, slog.New(slog.NewJSONHandler(c.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	c.Cluster = stack.StartCluster(c, &c.policy, tools, "", stack.PodSpec{Config: config, Options: options})
	return c
}

func (c *cluster) newGateway(o gateway.Options) (*gateway.Gateway, error) {
	o.Dial, o.CallLog, o.Logger = c.Dial, c.log, slog.New(slog.NewJSONHandler(c.log, nil))
	view, err := snapshot.Decode(c.View.Read)
	c.check(err)
	g := gateway.New(o)
	return g, g.Load(view)
}

// serve returns a client of a new gateway, which sends no token yet.
func (c *cluster) serve(o gateway.Options) client {
	g, err := c.newGateway(o)
	c.check(err)
	front := httptest.NewServer(g)
	c.Cleanup(front.Close)
	c.Cleanup(front.CloseClientConnections)
	return client{cluster: c, url: front.URL, shared: o.Shared}
}

func (c *cluster) check(errs ...error) {
	c.Helper()
	if err := errors.Join(errs...); err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) holds(what, text string, parts ...string) {
	c.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			c.Errorf("%s: %.600q lacks %q", what, text, part)
		}
	}
}

func (c *cluster) logged() string {
	log, err := os.ReadFile(c.log.Name())
	c.check(err)
	return string(log)
}

type client struct {
	*cluster
	url    string
	shared bool
	header http.Header
}

func (c client) with(name, value string) client {
	c.header = maps.Collect(maps.All(c.header))
	c.header.Set(name, value)
	return c
}

func (c client) as(token string) client {
	if c.shared {
		return c.with("Authorization", "Bearer "+token)
	}
	return c.with(call.UserTokenHeader, token)
}

var transport = &http.Transport{MaxIdleConnsPerHost: 64}

// RoundTrip adds the client's headers.
func (c client) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, c.header)
	return transport.RoundTrip(request)
}

func (c client) open(method, route, body string) *http.Response {
	c.Helper()
	request, err := http.NewRequestWithContext(c.Context(), method, c.url+route, strings.NewReader(body))
	c.check(err)
	response, err := c.RoundTrip(request)
	c.check(err)
	return response
}

func (c client) send(method, route, body string) (status int, header http.Header, reply string) {
	c.Helper()
	response := c.open(method, route, body)
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	c.check(err)
	return response.StatusCode, response.Header, string(got)
}

func (c client) refused(what string, status int, part string) {
	c.Helper()
	if got, _, reply := c.send(http.MethodPost, gateway.CallPath, `{"name": "shell", "arguments": {"command": "true"}}`); got != status || !strings.Contains(reply, part) {
		c.Errorf("%s: got %d %q, want %d with %q", what, got, reply, status, part)
	}
}

func (c client) call(name, arguments string) (reply gateway.CallReply) {
	c.Helper()
	status, _, body := c.send(http.MethodPost, gateway.CallPath, `{"name": "`+name+`", "arguments": `+cmp.Or(arguments, "{}")+`}`)
	if status != http.StatusOK || json.Unmarshal([]byte(body), &reply) != nil {
		c.Fatalf("%s: got %d %s", name, status, body)
	}
	return reply
}
