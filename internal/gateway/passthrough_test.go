package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner"
	"github.com/toolcrib/toolcrib/internal/runner/runnertest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

var colourForm = &sdk.ElicitParams{Message: "Which colour?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{"colour":{"type":"string"}}}`)}

// upstream is a server of the official SDK behind a real runner and a gateway.
type upstream struct {
	*fixture
	// painted counts the calls of paint that had an answer.
	painted atomic.Int32
}

func (u *upstream) tools() map[string]sdk.ToolHandler {
	say := func(format string, args ...any) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprintf(format, args...)}}}, nil
	}
	return map[string]sdk.ToolHandler{
		"paint": func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			if r.ClientCapabilities().Elicitation == nil {
				return say("nobody to ask")
			}
			answer, answered := r.Params.InputResponses["colour"].(*sdk.ElicitResult)
			if !answered {
				return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"colour": colourForm}}, nil
			}
			u.painted.Add(1)
			return say("%s %v", answer.Action, answer.Content["colour"])
		},
		"ask_aside": func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			// Without the request's context, the question goes on the session's own stream.
			answer, err := r.Session.Elicit(context.Background(), colourForm)
			if err != nil {
				return nil, err
			}
			return say("%v", answer.Content["colour"])
		},
		"report": func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{
				Meta: sdk.Meta{"example.com/cost": json.RawMessage("9007199254740993"), "toolcrib.dev/job": "forged"},
				Content: []sdk.Content{
					&sdk.TextContent{Text: "for the person", Annotations: &sdk.Annotations{Audience: []sdk.Role{"user"}}},
					&sdk.TextContent{Text: strings.Repeat("for the model\n", len(r.Params.Arguments))},
					&sdk.ResourceLink{URI: "test://report", Name: "report"},
				},
			}, nil
		},
	}
}

func startUpstream(t *testing.T, stateless bool) *upstream {
	u := &upstream{}
	server := sdk.NewServer(&sdk.Implementation{Name: "upstream", Version: "1"}, nil)
	grants := &snapshot.Grants{Policies: map[string]snapshot.Access{"coding": {}}}
	var tools []v1alpha1.Tool
	for name, handler := range u.tools() {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, handler)
		run := &catalog.Run{MCPTool: name, Timeout: upstreamTimeout, Cache: catalog.Cache{TTL: time.Hour}}
		grant, err := snapshot.NewGrant(catalog.Definition{Tool: catalog.Tool{Name: name, ReadOnly: true, InputSchema: json.RawMessage(`{"type":"object"}`)}, Run: run}, "coding")
		if err != nil {
			t.Fatal(err)
		}
		grants.Tools, tools = append(grants.Tools, grant), append(tools, tool(name, "A tool."))
	}
	for _, uri := range []string{"test://report", "test://private"} {
		server.AddResource(&sdk.Resource{URI: uri, Name: uri}, func(context.Context, *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
			return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: uri, Text: "the text of " + uri}}}, nil
		})
	}
	web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless}))
	r, err := runner.New(snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{URL: web.URL}}, runnertest.Options(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		r.Close()
		for session := range server.Sessions() {
			_ = session.Close()
		}
		web.Close()
	})
	r.SetGrants(grants)
	r.WarmUp()
	u.fixture = startEmpty(t, overTheWire(r))
	u.load(revision{tools: tools, tiers: []v1alpha1.Tier{{Name: "only", Others: "Full"}}})
	return u
}

const upstreamTimeout = 3 * time.Second

// overTheWire encodes and decodes a call and its result, as happens between pods.
func overTheWire(r *runner.Runner) call.HandlerFunc {
	return func(ctx context.Context, sent *call.Invocation, events call.Events) (call.Result, error) {
		c, err := call.DecodeInvocation(call.EncodeInvocation(sent))
		if err != nil {
			return call.Result{}, err
		}
		c.Caller, c.Digest = call.Caller{Policy: "coding", Session: sent.Session}, ""
		result, err := r.Call(ctx, c, events)
		if err != nil {
			return result, err
		}
		return call.ReadReply(bytes.NewReader(slices.Concat(call.EncodeResult(result)...)), events)
	}
}

func eachUpstream(t *testing.T, test func(*testing.T, *upstream, connect)) {
	for name, stateless := range map[string]bool{"sessions": false, "stateless": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachClient(t, func(t *testing.T, open connect) { test(t, startUpstream(t, stateless), open) })
		})
	}
}

// answering returns a client whose user gives these answers in turn.
func answering(answers ...*sdk.ElicitResult) *sdk.ClientOptions {
	var asked atomic.Int32
	return &sdk.ClientOptions{ElicitationHandler: func(_ context.Context, r *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
		if r.Params.Message != colourForm.Message || r.Params.RequestedSchema == nil {
			return nil, fmt.Errorf("was asked %+v", r.Params)
		}
		return answers[asked.Add(1)-1], nil
	}}
}

func choosing(colour string) *sdk.ElicitResult {
	return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"colour": colour}}
}

func firstText(result *sdk.CallToolResult) string { return result.Content[0].(*sdk.TextContent).Text }

func TestAServersQuestionReachesThePersonAndItsAnswerIsNotCached(t *testing.T) {
	eachUpstream(t, func(t *testing.T, u *upstream, open connect) {
		session := open(u.fixture, answering(choosing("red"), &sdk.ElicitResult{Action: "decline"}))
		for _, want := range []string{"accept red", "decline <nil>"} {
			if got := firstText(callTool(t, session, "paint", "{}")); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		if ran, logged := u.painted.Load(), len(u.events()); ran != 2 || logged != 2 {
			t.Errorf("two calls ran %d times, and were logged %d times", ran, logged)
		}
	})
}

func TestAServerIsToldWhenNobodyCanBeAsked(t *testing.T) {
	eachUpstream(t, func(t *testing.T, u *upstream, open connect) {
		if got := firstText(callTool(t, open(u.fixture, nil), "paint", "{}")); got != "nobody to ask" {
			t.Errorf("got %q", got)
		}
	})
}

func TestAQuestionOutsideTheCallsStreamIsPassedOn(t *testing.T) {
	eachClient(t, func(t *testing.T, open connect) {
		session := open(startUpstream(t, false).fixture, answering(choosing("green")))
		if got := firstText(callTool(t, session, "ask_aside", "{}")); got != "green" {
			t.Errorf("got %q", got)
		}
	})
}

func TestAnAnswerCountsOnceInItsOwnSessionHoweverLateItComes(t *testing.T) {
	t.Parallel()
	u := startUpstream(t, false)
	paint := func(session, more string) string {
		const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
		return string(u.post("/mcp?session="+session, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"paint",`+meta+more+`}}`,
			"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "paint").body)
	}
	var asked struct{ Result struct{ RequestState string } }
	if err := json.Unmarshal([]byte(paint("a", "")), &asked); err != nil || asked.Result.RequestState == "" {
		t.Fatal("no question came", err)
	}
	time.Sleep(upstreamTimeout + 200*time.Millisecond)
	answer := fmt.Sprintf(`,"requestState":%q,"inputResponses":{"question":{"action":"accept","content":{"colour":"blue"}}}`, asked.Result.RequestState)
	for _, step := range [][2]string{{"b", "No call is waiting"}, {"a", "accept blue"}, {"a", "No call is waiting"}} {
		if got := paint(step[0], answer); !strings.Contains(got, step[1]) {
			t.Errorf("session %s got %s, want %q", step[0], got, step[1])
		}
	}
}

func TestALegacyClientThatLeavesAQuestionCancelsIt(t *testing.T) {
	u := startUpstream(t, false)
	ctx, leave := context.WithCancel(t.Context())
	client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, &sdk.ClientOptions{
		ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			leave()
			eventually(t, "the server to hear that nobody chose", func() bool { return u.painted.Load() == 1 })
			return choosing("late"), nil
		},
	})
	session, err := client.Connect(t.Context(), overHTTP(u.fixture), &sdk.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if _, err := session.CallTool(ctx, &sdk.CallToolParams{Name: "paint"}); err == nil {
		t.Error("the call went on")
	}
}

func TestOnlyResourcesThatAResultLinksToCanBeRead(t *testing.T) {
	eachUpstream(t, func(t *testing.T, u *upstream, open connect) {
		session := open(u.fixture, nil)
		read := func(uri string) string {
			result, err := session.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: uri})
			if err != nil {
				return err.Error()
			}
			return result.Contents[0].Text
		}
		u.reply(`{"name":"report"}`, SessionHeader, "another")
		if got := read("test://report"); !strings.Contains(got, "no recent result") {
			t.Errorf("another session's link gave %q", got)
		}
		callTool(t, session, "report", "{}")
		if got := read("test://report"); got != "the text of test://report" {
			t.Errorf("got %q", got)
		}
		// The runner decides, whatever a gateway believes.
		u.links.Add("", "report", call.Result{Content: []call.Block{{Kind: call.ResourceLink, JSON: []byte(`{"uri":"test://private"}`)}}})
		if got := read("test://private"); !strings.Contains(got, "no recent result") {
			t.Errorf("a resource that nothing links to gave %q", got)
		}
		if listed, err := session.ListResources(t.Context(), nil); err != nil || len(listed.Resources) > 0 {
			t.Errorf("listed %v, %v", listed, err)
		}
	})
}

func TestMetaAndAudienceSurviveACut(t *testing.T) {
	eachUpstream(t, func(t *testing.T, u *upstream, open connect) {
		long := fmt.Sprintf(`{"text":"%01000d"}`, 0)
		result := callTool(t, open(u.fixture, nil), "report", long)
		forUser, forModel := result.Content[0].(*sdk.TextContent), result.Content[1].(*sdk.TextContent)
		if forUser.Text != "for the person" || forUser.Annotations == nil || strings.Contains(forModel.Text, "person") || !strings.Contains(forModel.Text, "omitted") {
			t.Errorf("got %+v and %+v", forUser, forModel)
		}
		if result.Meta["example.com/cost"] == nil || result.Meta["toolcrib.dev/job"] != nil {
			t.Errorf("got the _meta %v", result.Meta)
		}
		reply := u.reply(`{"name":"report"}`)
		if string(reply.Meta) != `{"example.com/cost":9007199254740993}` || strings.Contains(reply.Text, "person") || len(reply.Media) != 2 {
			t.Errorf("over HTTP, got %+v", reply)
		}
	})
}
