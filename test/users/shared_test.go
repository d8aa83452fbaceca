package users

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

var shared = gateway.Options{Shared: true}

func TestASharedGatewayTellsAClientWhereToLogIn(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.policy.Spec.ServiceAccountNames = []string{"default"}
	front := c.start(snapshot.RunnerConfig{}, shell).serve(shared)
	const challenge = `Bearer resource_metadata="` + publicURL + `/.well-known/oauth-protected-resource/mcp", scope="openid tools"`
	for _, route := range []string{"/mcp", "/v1/tools", "/v1/call", "/v1/files/a", "/v1/session", "/readyz/../v1/tools", "/"} {
		if status, header, _ := front.with(call.UserTokenHeader, c.provider.Token("ada")).send(http.MethodPost, route, "{}"); status != http.StatusUnauthorized || header.Get("WWW-Authenticate") != challenge {
			t.Errorf("%s with no bearer token: got %d with %q", route, status, header.Get("WWW-Authenticate"))
		}
	}
	for claim, value := range map[string]any{"exp": time.Now().Add(-time.Minute).Unix(), "aud": "mail", "iss": "https://example.com"} {
		status, header, _ := front.as(c.provider.TokenWith(map[string]any{claim: value})).send(http.MethodPost, "/mcp", "{}")
		if status != http.StatusUnauthorized || header.Get("WWW-Authenticate") != challenge+`, error="invalid_token"` {
			t.Errorf("a bad %s: got %d with %q", claim, status, header.Get("WWW-Authenticate"))
		}
	}
	for _, route := range []string{"/.well-known/oauth-protected-resource/mcp", "/.well-known/oauth-protected-resource"} {
		_, _, document := front.send(http.MethodGet, route, "")
		c.holds(route, document, `"resource":"`+publicURL+`/mcp"`, `"authorization_servers":["`+c.provider.URL+`"]`)
	}
	front.as(c.provider.Token("ada")).with("Origin", "https://example.com").refused("a web page", http.StatusForbidden, "web pages")
	forResource := front.as(c.provider.TokenWith(map[string]any{"aud": publicURL + "/mcp"}))
	c.holds("a token for the resource", forResource.call("shell", `{"command": "echo $TOOLCRIB_USER"}`).Text, "ada")
}

func TestASharedGatewayServesNothingWithoutUsers(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.policy.Spec.Users = nil
	g, err := c.start(snapshot.RunnerConfig{}, shell).newGateway(shared)
	c.holds("loading the policy", fmt.Sprint(err), "needs a policy with users")
	server := httptest.NewServer(g)
	defer server.Close()
	front := client{cluster: c, url: server.URL, shared: true}
	front.refused("a call", http.StatusServiceUnavailable, "no snapshot")
	if status, _, _ := front.send(http.MethodGet, gateway.ReadyPath, ""); status == http.StatusOK {
		t.Error("it is ready")
	}
}

func TestOneUserCannotHoldEveryConnection(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	front := c.start(snapshot.RunnerConfig{}, shell).serve(shared)
	hog := front.as(c.provider.Token("hog"))
	var streams []*http.Response
	for range 256 {
		streams = append(streams, hog.with("Accept", "text/event-stream").open(http.MethodGet, "/mcp", "")) //nolint:bodyclose // They are closed below.
	}
	hog.refused("one more request", http.StatusTooManyRequests, "one user's limit")
	c.holds("another user's call", front.as(c.provider.Token("ada")).call("shell", `{"command": "echo done"}`).Text, "done")
	for _, stream := range streams {
		c.check(stream.Body.Close())
	}
	c.check(testkit.Await(t.Context(), time.Millisecond, func() error {
		if status, _, _ := hog.send(http.MethodGet, "/v1/tools", ""); status != http.StatusOK {
			return fmt.Errorf("after the streams have ended, the user gets %d", status)
		}
		return nil
	}))
}

// mcpServer has tools that ask, link, wait, and tell their request's token. It returns its URL.
func mcpServer(t *testing.T, waiting chan<- struct{}) (string, []v1alpha1.Tool) {
	say := func(text string) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "upstream", Version: "1"}, nil)
	var tools []v1alpha1.Tool
	for name, handler := range map[string]sdk.ToolHandler{
		"ask": func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			answer, err := r.Session.Elicit(ctx, &sdk.ElicitParams{Message: "Sure?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{}}`)})
			if err != nil {
				return nil, err
			}
			return say("answered: " + answer.Action)
		},
		"link": func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.ResourceLink{URI: "test://report", Name: "report"}}}, nil
		},
		"wait": func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			waiting <- struct{}{}
			<-ctx.Done()
			return nil, ctx.Err()
		},
		"token": func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return say(describe(r.Extra.Header) + " in " + r.Session.ID())
		},
	} {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, handler)
		tools = append(tools, tool(name, v1alpha1.Run{MCP: &v1alpha1.MCPTool{Tool: name}}))
	}
	server.AddResource(&sdk.Resource{URI: "test://report", Name: "report"}, func(context.Context, *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: "test://report", Text: "the report"}}}, nil
	})
	web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(web.Close)
	t.Cleanup(web.CloseClientConnections)
	return web.URL, tools
}

func TestALegacyClientsMessagesMayReachAnyReplica(t *testing.T) {
	t.Parallel()
	c, waiting := newCluster(t), make(chan struct{}, 1)
	url, tools := mcpServer(t, waiting)
	first := c.start(snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{URL: url}}, tools...).serve(shared)
	second := c.serve(gateway.Options{Shared: true, Replicas: strings.TrimPrefix(first.url, "http://")})
	// Both users send the same Mcp-Session-Id.
	legacy := func(replica client, user string) client {
		return replica.as(c.provider.Token(user)).with("Accept", "application/json, text/event-stream").with("Mcp-Protocol-Version", "2025-06-18").with("Mcp-Session-Id", "a.b.form")
	}
	post := func(replica client, user, message string) string {
		_, _, reply := legacy(replica, user).send(http.MethodPost, "/mcp", `{"jsonrpc": "2.0", `+message+`}`)
		return reply
	}

	asking := legacy(first, "ada").open(http.MethodPost, "/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "ask"}}`)
	defer asking.Body.Close()
	lines := bufio.NewScanner(asking.Body)
	next := func() string {
		for lines.Scan() {
			if data, isData := strings.CutPrefix(lines.Text(), "data: "); isData {
				return data
			}
		}
		return ""
	}
	var question struct{ ID json.RawMessage }
	c.check(json.Unmarshal([]byte(next()), &question))
	post(second, "eve", fmt.Sprintf(`"id": %s, "result": {"action": "decline"}`, question.ID))
	post(second, "ada", fmt.Sprintf(`"id": %s, "result": {"action": "accept", "content": {}}`, question.ID))
	c.holds("the call that asked", next(), "answered: accept")

	const read = `"id": 3, "method": "resources/read", "params": {"uri": "test://report"}`
	c.holds("a link before it is given", post(second, "ada", read), "links to that resource")
	post(first, "ada", `"id": 2, "method": "tools/call", "params": {"name": "link"}`)
	c.holds("a link that another replica gave", post(second, "ada", read), "the report")
	c.holds("another user's link", post(first, "eve", read), "links to that resource")

	ended := make(chan string)
	go func() { ended <- post(first, "ada", `"id": 4, "method": "tools/call", "params": {"name": "wait"}`) }()
	<-waiting
	post(second, "ada", `"method": "notifications/cancelled", "params": {"requestId": 4}`)
	if reply := <-ended; strings.Contains(reply, "data:") || strings.Contains(reply, "result") {
		t.Errorf("the cancelled call got %q", reply)
	}
}
