package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/call"
)

// encodedResult lets the SDK's server return bytes that are encoded already, which is its quickest way.
type encodedResult struct {
	sdk.ResultBase
	Tools   json.RawMessage `json:"tools,omitempty"`
	Content json.RawMessage `json:"content,omitempty"`
}

// BenchmarkServer times this server and the SDK's on loopback, with tools that do no work.
func BenchmarkServer(b *testing.B) {
	list := make([][]byte, 1000)
	for i := range list {
		list[i] = fmt.Appendf(nil, `{"name":"t%d","description":%q,"inputSchema":{"type":"object"}}`, i, strings.Repeat("some words ", 40))
	}
	lines := func(size int) []byte { return encode(strings.Repeat("a line of some words\n", size/21)) }
	blocks := map[string][]byte{
		"small": []byte(`{"type":"text","text":"done"}`),
		"large": fmt.Appendf(nil, `{"type":"text","text":%s}`, lines(1e6)),
	}
	ours := NewServer("ours", "1", func(_ context.Context, c Call, _ call.Events) (Result, error) {
		return Result{Content: []call.Block{{Kind: call.Text, JSON: blocks[c.Name]}}}, nil
	}, nil)
	ours.SetTools(list)

	results := map[string]encodedResult{"": {Tools: fmt.Appendf(nil, "[%s]", bytes.Join(list, []byte(",")))}}
	for name, block := range blocks {
		results[name] = encodedResult{Content: fmt.Appendf(nil, "[%s]", block)}
	}
	official := sdk.NewServer(&sdk.Implementation{Name: "sdk"}, nil)
	official.AddReceivingMiddleware(func(sdk.MethodHandler) sdk.MethodHandler {
		return func(_ context.Context, _ string, r sdk.Request) (sdk.Result, error) {
			if r, ok := r.(*sdk.CallToolRequest); ok {
				return new(results[r.Params.Name]), nil
			}
			return new(results[""]), nil
		}
	})
	servers := map[string]http.Handler{
		"ours": ours,
		"sdk":  sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return official }, &sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true}),
	}
	for _, c := range []struct{ name, body string }{
		{"small call", rpc(1, "tools/call", `"name":"small","arguments":{"text":"a"}`)},
		{"100 KB argument", rpc(1, "tools/call", fmt.Sprintf(`"name":"small","arguments":{"text":%s}`, lines(1e5)))},
		{"1 MB result", rpc(1, "tools/call", `"name":"large"`)},
		{"1,000 tools", rpc(1, "tools/list", "")},
	} {
		for name, handler := range servers {
			b.Run(c.name+"/"+name, func(b *testing.B) {
				server := httptest.NewServer(handler)
				defer server.Close()
				var body bytes.Buffer
				for b.Loop() {
					request, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, server.URL, strings.NewReader(c.body))
					request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, " + eventStream}}
					response, err := server.Client().Do(request)
					if err != nil {
						b.Fatal(err)
					}
					body.Reset()
					_, _ = io.Copy(&body, response.Body)
					if response.Body.Close(); !bytes.Contains(body.Bytes(), []byte(`"result"`)) {
						b.Fatalf("got %.200s", &body)
					}
				}
			})
		}
	}
}
