package users

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

var sidecar = gateway.Options{VerifyUsers: true}

func TestUsersWithOneSessionNameAreKeptApart(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.policy.Spec.Rules = []v1alpha1.Rule{{Name: "admins", Tools: []v1alpha1.ToolPattern{"whoami"}, When: "caller.user == 'eve' || !('admins' in caller.groups)", Action: "Deny"}}
	whoami := tool("whoami", v1alpha1.Run{Command: []string{"printenv", call.UserVariable}, Cache: &v1alpha1.Cache{TTL: &metav1.Duration{Duration: time.Hour}}})
	whoami.Spec.ReadOnly = true
	chat := c.start(snapshot.RunnerConfig{Workspace: snapshot.Workspace{Shared: true}}, shell, whoami).serve(sidecar).with(gateway.SessionHeader, "chat")
	tokens := []string{c.provider.Token("ada", "admins"), c.provider.Token("bob $(id)", "admins"), c.provider.Token("cy", "staff")}
	ada, bob, cy := chat.as(tokens[0]), chat.as(tokens[1]), chat.as("Bearer "+tokens[2])

	if first, again, other := ada.call("whoami", ""), ada.call("whoami", ""), bob.call("whoami", ""); first.Text != "ada\n" || !again.Cached || other.Text != "bob $(id)\n" {
		t.Errorf("the cached tool gave %+v, %+v, and then to another user %+v", first, again, other)
	}
	if denied, anonymous := cy.call("whoami", ""), chat.call("whoami", ""); denied.Status != call.Denied || anonymous.Status != call.Denied {
		t.Errorf("another group got %+v, and nobody got %+v", denied, anonymous)
	}

	read := `{"id": "` + ada.call("shell", `{"command": "seq 100000"}`).Result + `", "offset": 77777}`
	c.holds("the user's own result", ada.call("read_result", read).Text, "77778")
	for _, other := range []client{bob, chat} {
		if got := other.call("read_result", read); !got.IsError {
			t.Errorf("another caller read the result: %.100q", got.Text)
		}
	}

	environment := cy.call("shell", `{"command": "env | cut -c -100"}`).Text
	c.holds("the logs", c.logged(), `"user":"ada","userID":"`, `"user":"cy","userID":"`, `"decision":"denied"`, `"session":"chat","user":"ada"`)
	for _, token := range tokens {
		if strings.Contains(c.logged()+environment, token[:40]) {
			t.Error("a token is in a log or a command's environment")
		}
	}
}

func TestTheRunnerVerifiesTheUserForItself(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.policy.Spec.Users.Required, c.policy.Spec.Users.Groups = true, []string{"staff"}
	front := c.start(snapshot.RunnerConfig{}, shell).serve(sidecar)
	front.refused("no token", http.StatusUnauthorized, "requires a user")
	front.as("").refused("an empty token", http.StatusUnauthorized, "missing")
	front.as(c.provider.Token("eve")).refused("a stranger to the groups", http.StatusForbidden, "users.groups")
	c.serve(gateway.Options{}).as(c.provider.Token("ada", "staff")).refused("a gateway outside a cluster", http.StatusBadRequest, "takes no user's token")
	if status, _, _ := front.send(http.MethodGet, "/v1/tools", ""); status != http.StatusOK {
		t.Errorf("listing the tools before there is a user: %d", status)
	}

	// This gateway holds Ada's ticket, and then calls with other tokens in her name.
	view, err := snapshot.Decode(c.View.Read)
	c.check(err)
	careless := c.Dial("main", view.Catalogue.Settings.Runners["main"])
	for _, try := range []struct{ token, want string }{
		{c.provider.Token("ada", "staff"), "ok"},
		{c.provider.Token("bob", "staff"), "forbidden"},
		{c.provider.Token("ada"), "forbidden"},
		{c.provider.TokenWith(map[string]any{"aud": "mail", "groups": "staff"}), "unauthenticated"},
		{"", "forbidden"},
	} {
		ctx := call.WithUser(t.Context(), call.User{ID: "ada", Token: try.token})
		result, err := careless.Call(ctx, &call.Invocation{Tool: "shell", Arguments: []byte(`{"command": "true"}`)}, call.NoEvents)
		if got := call.Outcome(result.Status, err); got != try.want {
			t.Errorf("got %s (%v), want %s", got, err, try.want)
		}
	}

	var older struct{ Policies, PoliciesWithRules map[string]json.RawMessage }
	grants, err := snapshot.EncodeGrants(c.Grants, new(snapshot.Packer))
	c.check(err, json.Unmarshal(grants[snapshot.GrantsFile], &older))
	if len(older.Policies)+len(older.PoliciesWithRules) > 0 {
		t.Errorf("a runner that knows nothing of users would serve %v", older)
	}
}

func TestOneUsersSessionsDoNotTakeEveryTurn(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	front := c.start(snapshot.RunnerConfig{Limits: snapshot.Limits{Concurrency: 4}, Workspace: snapshot.Workspace{Shared: true}}, shell).serve(sidecar)
	hog := front.as(c.provider.Token("hog")).with("Accept", "text/event-stream")
	running := make(chan struct{}, 6)
	for name := range strings.FieldsSeq("a b c d e f") {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, hog.url+gateway.CallPath+"?session="+name,
			strings.NewReader(`{"name": "shell", "arguments": {"command": "echo running; sleep 600"}}`))
		c.check(err)
		go func() {
			if response, err := hog.RoundTrip(request); err == nil {
				defer response.Body.Close()
				running <- struct{}{}
				<-request.Context().Done()
			}
		}()
	}
	for range 3 {
		<-running
	}
	c.holds("another user's call", front.as(c.provider.Token("ada")).call("shell", `{"command": "echo done"}`).Text, "done")
	if strings.Contains(c.logged(), `"user":"hog"`) {
		t.Error("the other user's call had to wait for one of the hog's to end")
	}
}
