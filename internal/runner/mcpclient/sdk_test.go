package mcpclient

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// TestWhyTheSDKsClientIsNotUsed fails when the SDK gains something that this package does for itself.
func TestWhyTheSDKsClientIsNotUsed(t *testing.T) {
	sdk := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil)
	stdin, stdout := newSDKServer().overStdio(t)
	defer stdout.Close()
	withBanner := io.NopCloser(io.MultiReader(strings.NewReader("Server running on stdio\n"), stdout))
	if _, err := sdk.Connect(t.Context(), &mcp.IOTransport{Reader: withBanner, Writer: stdin}, nil); err == nil {
		t.Error("the SDK now skips a banner")
	}

	var forbidden atomic.Bool
	healthy := newSDKServer().handler(mcp.StreamableHTTPOptions{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if forbidden.Swap(false) {
			http.Error(w, "no repo scope", http.StatusForbidden)
		} else {
			healthy.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	session, err := sdk.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: server.URL, DisableStandaloneSSE: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	const arguments = `{"z":"a","a":9007199254740993}`
	echo := &mcp.CallToolParams{Name: "echo", Arguments: json.RawMessage(arguments)}
	result, err := session.CallTool(t.Context(), echo)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := json.Marshal(result.StructuredContent); string(got) == arguments {
		t.Error("the SDK now keeps key order and digits")
	}
	forbidden.Store(true)
	if _, err := session.CallTool(t.Context(), echo); err == nil || strings.Contains(err.Error(), "no repo scope") {
		t.Errorf("the SDK now gives a refusal's reason: %v", err)
	}
	if _, err := session.CallTool(t.Context(), echo); err == nil {
		t.Error("a session of the SDK now survives one refused call")
	}
}
