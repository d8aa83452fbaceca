package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// serveMCP, as its argument, makes the test program an MCP server.
const serveMCP = "serve-mcp"

func serveMCPOverStdio() {
	_ = sdkServer(os.Getenv("OUTSIDE")).Run(context.Background(), &mcp.StdioTransport{})
}

func sdkServer(outside string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	var count atomic.Int32
	mark := func(name string) { _ = os.WriteFile(filepath.Join(outside, name), nil, 0o600) }
	text := func(text string) []mcp.Content { return []mcp.Content{&mcp.TextContent{Text: text}} }
	for name, run := range map[string]func(context.Context, json.RawMessage) mcp.CallToolResult{
		"echo": func(_ context.Context, arguments json.RawMessage) mcp.CallToolResult {
			image := &mcp.ImageContent{MIMEType: "image/png", Data: []byte("png")}
			return mcp.CallToolResult{Content: append(append(text("one"), image), text("two")...), StructuredContent: arguments}
		},
		"count": func(context.Context, json.RawMessage) mcp.CallToolResult {
			return mcp.CallToolResult{Content: text(fmt.Sprint("count ", count.Add(1)))}
		},
		"fail": func(context.Context, json.RawMessage) mcp.CallToolResult {
			return mcp.CallToolResult{Content: text("no such issue"), IsError: true}
		},
		"long": func(context.Context, json.RawMessage) mcp.CallToolResult {
			return mcp.CallToolResult{Content: text("head" + strings.Repeat("x", 2<<20) + "tail")}
		},
		"hang": func(ctx context.Context, _ json.RawMessage) mcp.CallToolResult {
			mark("paused")
			<-ctx.Done()
			mark("cancelled")
			return mcp.CallToolResult{}
		},
		"crash": func(context.Context, json.RawMessage) mcp.CallToolResult {
			if exists(filepath.Join(outside, "crashed")) {
				mark("ran twice")
			}
			mark("crashed")
			fmt.Fprintln(os.Stderr, "out of luck")
			os.Exit(3)
			return mcp.CallToolResult{}
		},
		"chatter": func(context.Context, json.RawMessage) mcp.CallToolResult {
			fmt.Print("working...")
			return mcp.CallToolResult{}
		},
		"freeze": func(context.Context, json.RawMessage) mcp.CallToolResult {
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			select {}
		},
	} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				result := run(ctx, r.Params.Arguments)
				return &result, nil
			})
	}
	server.AddTool(&mcp.Tool{Name: "session", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: text(fmt.Sprint(os.Getpid(), " ", r.Session.ID()))}, nil
		})
	return server
}

func mcpTools() []catalog.Definition {
	tools := []catalog.Definition{
		shellTool,
		taking(`"id":{"type":"integer"},"sort":{"type":"object"}`, define("echo", catalog.Run{MCPTool: "echo"})),
		define("flood", catalog.Run{MCPTool: "long", KillAfterOutput: 1 << 20}),
		define("impatient", catalog.Run{MCPTool: "hang", Timeout: 100 * time.Millisecond}),
		define("chatter", catalog.Run{MCPTool: "chatter", Timeout: 200 * time.Millisecond}),
		readOnly(define("cached", catalog.Run{MCPTool: "count", Cache: forAnHour})),
	}
	for _, name := range []string{"count", "fail", "long", "hang", "crash", "freeze", "absent", "session"} {
		tools = append(tools, define(name, catalog.Run{MCPTool: name}))
	}
	return tools
}

func stdioFixture(t *testing.T, limits snapshot.Limits) *fixture {
	return stdioFixtureAt(t, snapshot.RunnerConfig{Limits: limits}, place{})
}

func stdioFixtureAt(t *testing.T, config snapshot.RunnerConfig, at place) *fixture {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	// With the race detector, a program sleeps for a second as it exits.
	at.env, config.MCPServer = []string{"GORACE=atexit_sleep_ms=0"}, &snapshot.MCPServer{Command: []string{self, serveMCP}}
	return newFixture(t, config, at, mcpTools()...)
}

// httpFixture also returns a function that replaces the server with one that knows no session.
func httpFixture(t *testing.T, inspect func(*http.Request), headers ...snapshot.Header) (*fixture, func()) {
	outside := t.TempDir()
	var handler atomic.Pointer[mcp.StreamableHTTPHandler]
	restart := func() {
		server := sdkServer(outside)
		handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
		t.Cleanup(func() {
			for session := range server.Sessions() {
				_ = session.Close()
			}
		})
	}
	restart()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inspect(r)
		handler.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f := newFixture(t, snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{URL: server.URL, Headers: headers}}, place{}, mcpTools()...)
	f.outside = outside
	return f, restart
}

func eachServer(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("stdio", func(t *testing.T) { test(t, stdioFixture(t, snapshot.Limits{})) })
	t.Run("http", func(t *testing.T) {
		f, _ := httpFixture(t, func(*http.Request) {})
		test(t, f)
	})
}

func TestMCPResultsPassThroughWithinTheLimits(t *testing.T) {
	eachServer(t, func(t *testing.T, f *fixture) {
		const arguments = `{"sort":{"z":1.0,"a":-1},"id":9007199254740993}`
		echo := f.call("echo", arguments)
		if want(t, echo, call.OK, "one\ntwo"); string(echo.Structured) != arguments || len(echo.Content) != 3 || !strings.Contains(string(echo.Content[1].JSON), "image/png") {
			t.Errorf("got %s and %+v", echo.Structured, echo.Content)
		}
		want(t, f.call("fail", ""), call.Failed, "no such issue")
		want(t, f.call("absent", ""), call.InvalidArguments, "unknown tool")
		long := f.call("long", "")
		if want(t, long, call.OK, "head", "tail"); call.Joined(long.Content, call.Text).Omitted < 1<<20 {
			t.Errorf("%d bytes were left out", call.Joined(long.Content, call.Text).Omitted)
		}
		want(t, f.call("flood", ""), call.OutputLimit, "ask for less")

		wantCached(t, f.call("cached", ""), false, "count 1")
		wantCached(t, f.call("cached", ""), true, "count 1")
		f.call("count", "")
		wantCached(t, f.call("cached", ""), false, "count 3")
		wantCached(t, f.callAs("b", "cached", ""), false)
		if _, err := f.try(t.Context(), "a", "shell", commandOf("true")); (err != nil) != f.config.OnlyForwards() {
			t.Errorf("a shell beside the server gave %v", err)
		}
	})
}

func TestMCPCallsAreCancelledAndTimedOut(t *testing.T) {
	eachServer(t, func(t *testing.T, f *fixture) {
		ctx, leave := context.WithCancel(t.Context())
		done := f.start(ctx, "a", "hang", "")
		f.awaitPause()
		leave()
		want(t, (<-done).Result, call.Cancelled)
		eventually(t, "the server to hear of it", func() bool { return exists(filepath.Join(f.outside, "cancelled")) })
		want(t, f.call("impatient", ""), call.Timeout, "100ms")
		want(t, f.call("count", ""), call.OK)
	})
}

func TestADeadServerComesBackAndItsCallIsNotRepeated(t *testing.T) {
	f := stdioFixtureAt(t, snapshot.RunnerConfig{Workspace: snapshot.Workspace{Shared: true}}, place{})
	want(t, f.call("count", ""), call.OK, "count 1")
	f.callAs("b", "count", "")
	want(t, f.call("crash", ""), call.Failed, "exited with code 3", "out of luck", "not repeated")
	want(t, f.call("count", ""), call.OK, "count 1", "in memory is gone")
	want(t, f.callAs("b", "count", ""), call.OK, "count 2", "in memory is gone")
	if again, fresh := f.call("count", ""), f.callAs("c", "count", ""); len(again.Notes)+len(fresh.Notes) > 0 {
		t.Errorf("told of a loss that is not news: %q, %q", again.Notes, fresh.Notes)
	}
	if exists(filepath.Join(f.outside, "ran twice")) {
		t.Error("the call ran twice")
	}
}

func TestAReplyLostToAStrayPrintIsExplained(t *testing.T) {
	f := stdioFixture(t, snapshot.Limits{})
	want(t, f.call("count", ""), call.OK, "count 1")
	eventually(t, "the explanation", func() bool {
		return strings.Contains(strings.Join(f.call("chatter", "").Notes, " "), "other text on one line")
	})
	want(t, f.call("count", ""), call.OK, "count 2")
}

func TestAFrozenServerIsReplaced(t *testing.T) {
	f := stdioFixture(t, snapshot.Limits{Timeout: 500 * time.Millisecond})
	eventually(t, "the server to start", func() bool { return f.call("count", "").Status == call.OK })
	want(t, f.call("freeze", ""), call.Timeout)
	eventually(t, "another server", func() bool { return f.call("count", "").Status == call.OK })
}

func TestAServerThatCannotStartIsTriedLessAndLessOften(t *testing.T) {
	failing := []string{"sh", "-c", `echo >> "$OUTSIDE/starts"; echo "GITHUB_TOKEN is not set" >&2; exit 2`}
	f := newFixture(t, snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{Command: failing}}, place{}, mcpTools()...)
	const calls = 40
	for range calls {
		want(t, f.call("count", ""), call.Failed, "GITHUB_TOKEN is not set", "exited with code 2", "did not run")
	}
	if starts, _ := os.ReadFile(filepath.Join(f.outside, "starts")); len(starts) < 2 || len(starts) > calls/4 {
		t.Errorf("%d calls started the server %d times", calls, len(starts))
	}
	absent := newFixture(t, snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{Command: []string{"no-such-server"}}}, place{}, mcpTools()...)
	want(t, absent.call("count", ""), call.Failed, "no-such-server")
}

func TestHeadersFollowTheirSecretAndALostSessionIsReplaced(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "token")
	writeFile(t, secret, "first\n")
	var seen atomic.Value
	f, restart := httpFixture(t, func(r *http.Request) { seen.Store(r.Header.Get("Authorization")) }, snapshot.Header{Name: "Authorization", Value: "Bearer ", File: secret})
	for _, token := range []string{"first", "second"} {
		if want(t, f.call("count", ""), call.OK); seen.Load() != "Bearer "+token {
			t.Errorf("the server got %q, want the %s token", seen.Load(), token)
		}
		writeFile(t, secret, "second")
	}
	restart()
	want(t, f.call("count", ""), call.OK, "count 1", "forgot its session")
}

func TestACallToAServerThatIsDownIsKnownNotToHaveRun(t *testing.T) {
	mcpServer := sdkServer(t.TempDir())
	server := httptest.NewUnstartedServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return mcpServer }, &mcp.StreamableHTTPOptions{Stateless: true}))
	server.Config.SetKeepAlivesEnabled(false)
	server.Start()
	defer server.Close()
	f := newFixture(t, snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{URL: server.URL}}, place{}, mcpTools()...)
	want(t, f.call("count", ""), call.OK)
	server.Close()
	want(t, f.call("count", ""), call.Failed, "did not run")
}
