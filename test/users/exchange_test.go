package users

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// describe tells a request's token in a form that the runner does not redact.
func describe(header http.Header) string {
	return strings.ReplaceAll(strings.TrimPrefix(header.Get("Authorization"), "Bearer "), "-", " ")
}

// exchanger is a token endpoint. Its tokens are NAME-N, where N counts the exchanges.
type exchanger struct {
	// names is by the token that each user logged in with.
	names          map[string]string
	count, seconds atomic.Int32
}

func (e *exchanger) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, secret, _ := r.BasicAuth()
	subject := r.PostFormValue("subject_token")
	w.Header().Set("Content-Type", "application/json")
	switch name := e.names[subject]; {
	case name == "" || secret != "client-secret" || r.PostFormValue("audience") != "tracker" ||
		r.PostFormValue("grant_type") != "urn:ietf:params:oauth:grant-type:token-exchange" || r.PostFormValue("subject_token_type") != "urn:ietf:params:oauth:token-type:access_token":
		http.Error(w, `{"error": "invalid_grant", "error_description": "not `+subject+`"}`, http.StatusBadRequest)
	case name == "echo":
		fmt.Fprintf(w, `{"access_token": %q}`, subject)
	default:
		fmt.Fprintf(w, `{"access_token": "%s-%d", "expires_in": %d}`, name, e.count.Add(1), e.seconds.Load())
	}
}

// newExchanger returns it with a runner's way to it, and the tokens of the users whom it knows.
func newExchanger(c *cluster) (*exchanger, snapshot.Auth, map[string]string) {
	e, tokens := &exchanger{names: map[string]string{}}, map[string]string{}
	for _, name := range []string{"ada", "bob", "echo"} {
		tokens[name] = c.provider.Token(name)
		e.names[tokens[name]] = name
	}
	e.seconds.Store(3600)
	server := httptest.NewServer(e)
	c.Cleanup(server.Close)
	return e, snapshot.Auth{
		OAuth:   &snapshot.OAuth{TokenURL: server.URL, ClientID: "runner", ClientSecretFile: "secret", Audience: "tracker", Exchange: true},
		Secrets: map[string]string{"secret": "client-secret"},
	}, tokens
}

func TestAnAPIGetsOnlyTokensThatWereExchangedForItsCaller(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	endpoint, auth, tokens := newExchanger(c)
	var requests atomic.Int32
	var revoked atomic.Value
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); strings.Contains(fmt.Sprint(r.Header), tokens["ada"][:40]) {
			t.Error("the API got a user's own token")
		}
		if revoked.Load() == describe(r.Header) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, describe(r.Header))
	}))
	defer api.Close()
	config := snapshot.RunnerConfig{HTTP: &snapshot.HTTPServer{Upstream: snapshot.Upstream{URL: api.URL, Auth: auth}, Alone: true}}
	front := c.start(config, tool("me", v1alpha1.Run{HTTP: &v1alpha1.HTTPRequest{Path: "/me"}})).serve(sidecar)
	me := func(user string) string { return front.as(tokens[user]).call("me", "").Text }

	c.holds("each user's token, and again", fmt.Sprint([]string{me("ada"), me("bob"), me("ada"), me("bob")}), "[ada 1 bob 2 ada 1 bob 2]")
	revoked.Store("ada 1")
	endpoint.seconds.Store(1)
	c.holds("a revoked token, one that is about to expire, and another user's", fmt.Sprint([]string{me("ada"), me("ada"), me("bob")}), "[ada 3 ada 4 bob 2]")

	before, stranger := requests.Load(), c.provider.Token("eve")
	c.holds("a call for nobody", front.call("me", "").Text, call.UserTokenHeader, "was not sent")
	c.holds("a user whom the endpoint refuses", front.as(stranger).call("me", "").Text, "invalid_grant", "not [redacted by Toolcrib]")
	c.holds("an endpoint that gives the token back", me("echo"), "never passed on")
	if requests.Load() != before || strings.Contains(c.logged(), stranger[:40]) {
		t.Error("a call with no token of its own reached the API, or a token reached the log")
	}
}

func TestEachUserHasAnMCPSessionOfTheirOwnEvenOnASharedRunner(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	_, auth, tokens := newExchanger(c)
	url, tools := mcpServer(t, nil)
	front := c.start(snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{URL: url, Auth: auth}, Workspace: snapshot.Workspace{Shared: true}}, tools...).serve(sidecar)
	c.holds("a call for nobody", front.call("token", "").Text, call.UserTokenHeader)
	ada, bob := front.as(tokens["ada"]).call("token", "").Text, front.as(tokens["bob"]).call("token", "").Text
	adaSession, isAdas := strings.CutPrefix(ada, "ada 1 in ")
	bobSession, isBobs := strings.CutPrefix(bob, "bob 2 in ")
	if again := front.as(tokens["ada"]).call("token", "").Text; !isAdas || !isBobs || adaSession == bobSession || again != ada {
		t.Errorf("the server saw %q, %q, and then %q", ada, bob, again)
	}
}
