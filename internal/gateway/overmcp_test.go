package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/call"
)

// connect opens a session of the official client.
type connect func(f *fixture, options *sdk.ClientOptions) *sdk.ClientSession

// eachClient runs a test over both transports, in the newest revision and in older ones.
func eachClient(t *testing.T, test func(*testing.T, connect)) {
	for _, version := range []string{"2026-07-28", "2025-11-25", "2025-03-26"} {
		for name, transport := range map[string]func(*fixture) sdk.Transport{"http": overHTTP, "stdio": overStdio} {
			t.Run(version+"/"+name, func(t *testing.T) {
				t.Parallel()
				test(t, func(f *fixture, options *sdk.ClientOptions) *sdk.ClientSession {
					client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, options)
					session, err := client.Connect(t.Context(), transport(f), &sdk.ClientSessionOptions{ProtocolVersion: version})
					if err != nil {
						t.Fatal(err)
					}
					t.Cleanup(func() { _ = session.Close() })
					if got := session.InitializeResult().ProtocolVersion; got != version {
						t.Fatalf("settled on %s", got)
					}
					return session
				})
			})
		}
	}
}

func overHTTP(f *fixture) sdk.Transport {
	return &sdk.StreamableClientTransport{Endpoint: f.url + "/mcp", HTTPClient: f.client}
}

func overStdio(f *fixture) sdk.Transport {
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	done := make(chan error)
	go func() { done <- f.ServeStdio(context.Background(), serverIn, serverOut) }()
	f.t.Cleanup(func() {
		if err := receive(f.t, "stdio to end", done); err != nil {
			f.t.Error(err)
		}
	})
	return &sdk.IOTransport{Reader: clientIn, Writer: clientOut}
}

func listed(t *testing.T, session *sdk.ClientSession) (names []string) {
	t.Helper()
	for tool, err := range session.Tools(t.Context(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		if tool.Annotations != nil && tool.Annotations.ReadOnlyHint {
			tool.Name += " (read-only)"
		}
		names = append(names, tool.Name)
	}
	return names
}

func callTool(t *testing.T, session *sdk.ClientSession, name, arguments string) *sdk.CallToolResult {
	t.Helper()
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	if err != nil {
		t.Fatalf("%s %s: %v", name, arguments, err)
	}
	return result
}

func textOf(result *sdk.CallToolResult) string { return result.Content[0].(*sdk.TextContent).Text }

func TestMCPListsTheViewAndCallsAsPlainHTTPDoes(t *testing.T) {
	eachClient(t, func(t *testing.T, connect connect) {
		f := start(t, echo)
		session := connect(f, nil)
		want := []string{"echo", "weather", "discover_tools (read-only)", "call_tool", "call_read_only_tool (read-only)", "read_result (read-only)"}
		if diff := cmp.Diff(want, listed(t, session)); diff != "" {
			t.Error(diff)
		}
		for _, c := range [][2]string{
			{"echo", `{"text":"a\nb"}`},
			{"discover_tools", `{"query":"question"}`},
			{"call_tool", `{"name":"unzip","arguments":{"text":"a"}}`},
			{"call_tool", `{"name":"nope"}`},
			{"call_read_only_tool", `{"name":"peek"}`},
			{"call_read_only_tool", `{"name":"unzip"}`},
		} {
			plain := f.reply(`{"name":"` + c[0] + `","arguments":` + c[1] + `}`)
			if got := callTool(t, session, c[0], c[1]); textOf(got) != plain.Text || got.IsError != plain.IsError {
				t.Errorf("%s: got %q (error: %v), want %+v", c, textOf(got), got.IsError, plain)
			}
		}
		if got := callTool(t, session, "ask_user", `{}`); !got.IsError || !strings.Contains(textOf(got), "run it itself") {
			t.Errorf("a tool with no runner: got %q", textOf(got))
		}
		_, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "nope"})
		if e, ok := errors.AsType[*jsonrpc.Error](err); !ok || e.Code != jsonrpc.CodeInvalidParams {
			t.Errorf("an unknown tool: got %v", err)
		}
		callTool(t, session, "echo", `{}`)
	})
}

func TestMCPCarriesStructureAndMedia(t *testing.T) {
	eachClient(t, func(t *testing.T, connect connect) {
		f := startEmpty(t, func(_ context.Context, request *call.Invocation, _ call.Events) (call.Result, error) {
			if request.Tool == "echo" {
				return call.Result{Status: call.OK, Content: []call.Block{image}}, nil
			}
			var arguments struct{ Text string }
			err := json.Unmarshal(request.Arguments, &arguments)
			return printed(arguments.Text), err
		})
		f.load(revision{window: 128000})
		session := connect(f, nil)
		want := []sdk.Content{&sdk.ImageContent{MIMEType: "image/png", Data: []byte("hi")}}
		if diff := cmp.Diff(want, callTool(t, session, "echo", `{}`).Content); diff != "" {
			t.Error(diff)
		}
		got := callTool(t, session, "weather", `{"text":"{\n\"sky\": \"clear\"\n}"}`)
		if structured, _ := json.Marshal(got.StructuredContent); string(structured) != `{"sky":"clear"}` || got.IsError {
			t.Errorf("got %s, %q", structured, textOf(got))
		}
		for _, output := range []string{"clear", "[1]"} {
			got := callTool(t, session, "weather", `{"text":"`+output+`"}`)
			if got.StructuredContent == nil || got.IsError || !strings.HasPrefix(textOf(got), output) {
				t.Errorf("output %s: want a success, with the structure that clients insist on, and got %+v", output, got)
			}
		}
	})
}

func TestMCPPromisesNoStructureToASmallWindow(t *testing.T) {
	eachClient(t, func(t *testing.T, connect connect) {
		f := start(t, returning(printed(`{"hours":[`+strings.Repeat("1,", 2000)+`1]}`)))
		session := connect(f, nil)
		for window, promised := range map[int]bool{127999: false, 8192: false, 128000: true} {
			f.load(revision{window: window})
			list, err := session.ListTools(t.Context(), nil)
			if err != nil {
				t.Fatal(err)
			}
			got := callTool(t, session, "weather", `{}`)
			if schema := list.Tools[1].OutputSchema; (schema != nil) != promised || got.IsError || (got.StructuredContent != nil) != (window > 8192) {
				t.Errorf("window %d: schema %v, error %v, structure %v", window, schema, got.IsError, got.StructuredContent != nil)
			}
		}
	})
}

func TestMCPAnnouncesAChangedList(t *testing.T) {
	eachClient(t, func(t *testing.T, connect connect) {
		f := start(t, echo)
		changed := make(chan struct{}, 16)
		session := connect(f, &sdk.ClientOptions{ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { changed <- struct{}{} }})
		before := listed(t, session)
		// The client does not wait for its subscription, so make changes until one is heard.
		eventually(t, "a notification", func() bool {
			f.load(revision{tools: toolset()[1:]})
			defer f.load(revision{})
			select {
			case <-changed:
				return len(listed(t, session)) == len(before)-1
			case <-time.After(100 * time.Millisecond):
				return false
			}
		})
	})
}

func TestMCPCancellationReachesTheRunner(t *testing.T) {
	eachClient(t, func(t *testing.T, connect connect) {
		runner := hold()
		session := connect(start(t, runner.call), nil)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-runner.started
			cancel()
		}()
		if _, err := session.CallTool(ctx, &sdk.CallToolParams{Name: "echo"}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		receive(t, "the cancellation", runner.cancelled)
		listed(t, session)
	})
}

func TestMCPReportsProgressOnALongCall(t *testing.T) {
	eachClient(t, func(t *testing.T, connect connect) {
		runner := hold()
		session := connect(start(t, runner.call), &sdk.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, n *sdk.ProgressNotificationClientRequest) {
				if n.Params.ProgressToken == "job" && n.Params.Progress == 1 {
					close(runner.release)
				}
			},
		})
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		got, err := session.CallTool(ctx, &sdk.CallToolParams{Name: "echo", Meta: sdk.Meta{"progressToken": "job"}})
		if err != nil || textOf(got) != "finished" {
			t.Fatal(got, err)
		}
	})
}

func TestOverMCPAShellsExitCodeIsAResult(t *testing.T) {
	for _, fromShell := range []bool{true, false} {
		f := start(t, returning(call.Result{Status: call.Failed, ExitCode: new(1), FromShell: fromShell}))
		got := f.post("/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo"}}`)
		if body := string(got.body); strings.Contains(body, `"isError":true`) == fromShell || !strings.Contains(body, "[exit code 1]") {
			t.Errorf("from a shell: %t; got %s", fromShell, body)
		}
	}
}

func TestAServersProgressReachesAnMCPClient(t *testing.T) {
	eachClient(t, func(t *testing.T, connect connect) {
		heard := make(chan struct{})
		f := start(t, func(_ context.Context, _ *call.Invocation, events call.Events) (call.Result, error) {
			events(call.Event{Progress: 5, Total: 10, Message: "half way"})
			receive(t, "the client to hear", heard)
			return printed("finished"), nil
		})
		session := connect(f, &sdk.ClientOptions{ProgressNotificationHandler: func(_ context.Context, n *sdk.ProgressNotificationClientRequest) {
			if n.Params.Message == "half way" {
				close(heard)
			}
		}})
		if _, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "echo", Meta: sdk.Meta{"progressToken": "job"}}); err != nil {
			t.Fatal(err)
		}
	})
}
