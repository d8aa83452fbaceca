package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/runner/upstream"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	patience    = 20 * time.Second
	orderSchema = `{"type":"object","properties":{"z":{"type":"string","x-mcp-header":"Zone"},"a":{"type":"integer"}}}`
)

// sdkServer is the Go SDK's server, with tools that show what reached them.
type sdkServer struct {
	*mcp.Server
	started, cancelled chan struct{}
}

func newSDKServer() *sdkServer {
	s := &sdkServer{
		Server:  mcp.NewServer(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ServerOptions{PageSize: 2}),
		started: make(chan struct{}, 1), cancelled: make(chan struct{}, 1),
	}
	add := func(name string, handler mcp.ToolHandler) {
		s.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(orderSchema)}, handler)
	}
	add("echo", func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "ok"}}, StructuredContent: r.Params.Arguments}, nil
	})
	add("flood", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: strings.Repeat("x", 2<<20)}}}, nil
	})
	add("hang", func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		s.started <- struct{}{}
		select {
		case <-ctx.Done():
			s.cancelled <- struct{}{}
		case <-time.After(patience):
		}
		return nil, ctx.Err()
	})
	return s
}

func (s *sdkServer) overStdio(t testing.TB) (stdin io.WriteCloser, stdout io.ReadCloser) {
	serverIn, stdin := io.Pipe()
	stdout, serverOut := io.Pipe()
	if _, err := s.Connect(t.Context(), &mcp.IOTransport{Reader: serverIn, Writer: serverOut}, nil); err != nil {
		t.Fatal(err)
	}
	return stdin, stdout
}

func (s *sdkServer) handler(o mcp.StreamableHTTPOptions) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.Server }, &o)
}

func dial(t testing.TB, handler http.Handler) (*Client, error) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return OverHTTP(t.Context(), serverAt(t, server.URL+"/mcp?key=hush"))
}

func must(t testing.TB) func(*Client, error) *Client {
	return func(c *Client, err error) *Client {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.Close)
		return c
	}
}

func eachTransport(t *testing.T, test func(*testing.T, *sdkServer, *Client)) {
	overHTTP := func(o mcp.StreamableHTTPOptions) func(*testing.T, *sdkServer) (*Client, error) {
		return func(t *testing.T, s *sdkServer) (*Client, error) { return dial(t, s.handler(o)) }
	}
	for name, c := range map[string]struct {
		connect  func(*testing.T, *sdkServer) (*Client, error)
		revision string
	}{
		"stdio": {func(t *testing.T, s *sdkServer) (*Client, error) {
			stdin, stdout := s.overStdio(t)
			return OverStdio(t.Context(), stdin, stdout)
		}, "2025-11-25"},
		"session, events":   {overHTTP(mcp.StreamableHTTPOptions{}), "2025-11-25"},
		"session, JSON":     {overHTTP(mcp.StreamableHTTPOptions{JSONResponse: true}), "2025-11-25"},
		"stateless, events": {overHTTP(mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true}), statelessRevision},
		"stateless, JSON":   {overHTTP(mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true, JSONResponse: true}), statelessRevision},
	} {
		t.Run(name, func(t *testing.T) {
			server := newSDKServer()
			client := must(t)(c.connect(t, server))
			if client.revision != c.revision || client.ServerName() != "test" {
				t.Errorf("settled on %s with %q, want %s", client.revision, client.ServerName(), c.revision)
			}
			test(t, server, client)
		})
	}
}

func newCall(name, arguments string) Call {
	return Call{Name: name, Arguments: []byte(arguments), Mirrored: MirroredArguments([]byte(orderSchema)), MaxBytes: 1 << 20}
}

func receive(t *testing.T, events <-chan struct{}, what string) {
	t.Helper()
	select {
	case <-events:
	case <-time.After(patience):
		t.Fatalf("the server's tool was never %s", what)
	}
}

func TestListsEveryPageAsItWasWritten(t *testing.T) {
	eachTransport(t, func(t *testing.T, _ *sdkServer, client *Client) {
		tools, err := client.ListTools(t.Context())
		if err != nil || len(tools) != 3 || !strings.Contains(string(tools[2]), orderSchema) {
			t.Errorf("got %s and %v", tools, err)
		}
		if err := client.Ping(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func TestConcurrentCallsKeepTheirDigitsAndOrder(t *testing.T) {
	eachTransport(t, func(t *testing.T, _ *sdkServer, client *Client) {
		var calls sync.WaitGroup
		for _, zone := range []string{"plain", " padded ", "zürich", `two\nlines`, "=?base64?eA==?="} {
			calls.Go(func() {
				arguments := `{"z":"` + zone + `","a":9007199254740993}`
				result, err := client.CallTool(t.Context(), newCall("echo", arguments))
				if err != nil || string(result.Structured) != arguments || len(result.Content) != 1 {
					t.Errorf("got %s and %v, want %s", result.Structured, err, arguments)
				}
			})
		}
		calls.Wait()
	})
}

func TestAnUnknownToolIsTheServersError(t *testing.T) {
	eachTransport(t, func(t *testing.T, _ *sdkServer, client *Client) {
		_, err := client.CallTool(t.Context(), newCall("absent", `{}`))
		if refusal, ok := errors.AsType[*ServerError](err); !ok || refusal.Code != CodeInvalidParams || client.Broken() {
			t.Errorf("got %v, and broken is %t", err, client.Broken())
		}
	})
}

func TestCancellationReachesTheServer(t *testing.T) {
	eachTransport(t, func(t *testing.T, server *sdkServer, client *Client) {
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-server.started; cancel() }()
		if _, err := client.CallTool(ctx, newCall("hang", `{}`)); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		receive(t, server.cancelled, "cancelled")
	})
}

func TestALargeReplyFailsOnlyItsOwnCall(t *testing.T) {
	eachTransport(t, func(t *testing.T, _ *sdkServer, client *Client) {
		if _, err := client.CallTool(t.Context(), newCall("flood", `{}`)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("got %v", err)
		}
		if _, err := client.CallTool(t.Context(), newCall("echo", `{}`)); err != nil {
			t.Errorf("the next call: %v", err)
		}
	})
}

func TestIdleClientsHoldNoConnectionOrGoroutine(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(newSDKServer().handler(mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	const clients = 200
	before := runtime.NumGoroutine()
	shared := serverAt(t, server.URL)
	for range clients {
		if _, err := must(t)(OverHTTP(t.Context(), shared)).CallTool(t.Context(), newCall("echo", `{}`)); err != nil {
			t.Fatal(err)
		}
	}
	if goroutines := runtime.NumGoroutine() - before; connections.Load() > clients/10 || goroutines > clients/4 {
		t.Errorf("%d clients took %d connections and %d goroutines", clients, connections.Load(), goroutines)
	}
}

func serverAt(t testing.TB, url string, headers ...snapshot.Header) *upstream.Client {
	server, err := upstream.New(snapshot.Upstream{URL: url, Headers: headers})
	if err != nil {
		t.Fatal(err)
	}
	return server
}
