//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// listenOnNode returns a port that pods can reach, and skips a test that does not run on the node's network.
func listenOnNode(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", net.JoinHostPort(nodeAddress(), "0"))
	if err != nil {
		t.Skipf("pods must be able to reach this process: %v", err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// sharedGateways waits for the two replicas of the policy coding, and returns them.
func (ns namespace) sharedGateways() []pod {
	ns.Helper()
	ns.kubectl("wait", "tooltierpolicy/coding", "--for=condition=SharedGateway", "--timeout="+patience.String())
	ns.kubectl("rollout", "status", "deployment/toolcrib-gateway-coding", "--timeout="+patience.String())
	return ns.pods(v1alpha1.SharedGatewayLabel)
}

// shellAs calls the shell through a replica of a shared gateway, and returns the HTTP status and the reply.
func (p pod) shellAs(token, command string) string {
	p.ns.Helper()
	request, err := http.NewRequest(http.MethodPost, "http://"+p.ns.field("pod/"+p.name, ".status.podIP")+":7420/v1/call",
		strings.NewReader(`{"name": "shell", "arguments": `+shellArguments(command)+`}`))
	p.ns.must("", err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := new(http.Transport).RoundTrip(request)
	p.ns.must("", err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return p.ns.must(fmt.Sprintf("%d %s", response.StatusCode, body), err)
}

func TestTheTeamsGuide(t *testing.T) {
	t.Parallel()
	listenOnNode(t)
	provider := identitytest.NewProvider(t, nodeAddress())
	defer provider.Close()
	// The guide creates its namespaces, so these are only unused names.
	unique := strings.ToLower(rand.Text()[:8])
	ns, team := namespace{t, "e2e-platform-" + unique}, namespace{t, "e2e-team-" + unique}
	t.Cleanup(func() { ns.kubectl("delete", "namespace", ns.name, team.name, "--wait=false", "--ignore-not-found") })
	local, err := testkit.FreeAddress()
	ns.must("", err)
	ada := provider.Token("ada")
	page := ns.open("docs/guides/teams.md", "platform", ns.name, "team-a", team.name, "https://login.example.com", provider.URL,
		"login.example.com", nodeAddress(), "$TOKEN", ada, "8080", fmt.Sprint(local.Port()), "calls: 1000", "calls: 4")
	page.through("kubectl port-forward")
	agent, replicas := team.pod("agent"), ns.sharedGateways()
	backend := ns.field("ingress/tools", ".spec.rules[0].http.paths[0].backend.service.name")
	ns.check("the Ingress's Service", equal(ns.field("service/"+backend, ".spec.ports[0].port"), ns.field("ingress/tools", "..port.number")))

	sessions := ns.kubectl("get", "toolsessions", "-o", "name")
	ns.check("an agent's call for nobody", agent.refusal(" 401 ", "requires a user"))
	ns.check("a token for another audience", contains(replicas[0].shellAs(provider.TokenWith(map[string]any{"aud": "mail"}), "true"), "401 ", "audience"))
	ns.check("the sessions after those", equal(ns.kubectl("get", "toolsessions", "-o", "name"), sessions))

	const note = "echo $TOOLCRIB_USER >>note; cat note"
	ns.check("the user's third call", contains(replicas[0].shellAs(ada, note), `"text":"ada\n"`))
	provider.Rotate()
	ns.check("her next, through the other replica and with a new key", contains(replicas[1].shellAs(provider.Token("ada"), note), `"text":"ada\nada\n"`))
	provider.Down.Store(true)
	ns.check("another user, through an agent and in a new pod, while the provider is down", contains(agent.sh(
		`wget -qO- --header "$1" --post-data "$2" "$TOOLCRIB_URL/v1/call"`, call.UserTokenHeader+": "+provider.Token("bob"),
		`{"name": "shell", "arguments": `+shellArguments(note)+`}`), `"text":"bob\n"`))
	ns.check("the first user's fifth call", contains(replicas[1].shellAs(provider.Token("ada"), "true"), `"status":"rateLimited"`))

	// A pod can serve a call before its status says that it runs, and kubectl reads no log until then.
	ns.awaitReady("pods", "--selector="+v1alpha1.SessionLabel)
	logs := ns.kubectl("logs", "-l", v1alpha1.SessionLabel, "--tail=-1") + ns.kubectl("logs", "-l", v1alpha1.SharedGatewayLabel, "--tail=-1")
	ns.check("the audit log", contains(logs, `"user":"ada","userID"`, `"user":"bob","userID"`))
	ns.check("a token in a log or a resource", equal(strings.Contains(logs+ns.everything(), strings.Split(ada, ".")[2]), false))
	page.finish()
}
