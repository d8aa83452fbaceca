package cli

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func runCommand(t *testing.T, args ...string) string {
	var out strings.Builder
	root := NewRootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&out)
	err := root.ExecuteContext(t.Context())
	return fmt.Sprint(out.String(), err)
}

func wantOutput(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%q is missing from:\n%s", text, got)
		}
	}
}

func saved(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "tools.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestTheRESTExampleRunsFromFiles(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `[{"id":1,"title":%q,"private":true}]`, fmt.Sprint(r.Method, r.URL, string(body), r.Header["Authorization"]))
	}))
	defer server.Close()
	example, _ := os.ReadFile("../../examples/rest/tracker.yaml")
	text := strings.Replace(string(example), "https://tracker.example.com", server.URL, 1)
	file := saved(t, text)
	t.Setenv("TOOLCRIB_SECRET_TRACKER_TOKEN", "hunter2")
	wantOutput(t, runCommand(t, "call", "-f", file, "comment", `{"id":"T-1","text":"Hi","notify":false}`), `POST/api/tickets/T-1/comments?notify=false{\"text\":\"Hi\"}[[redacted by Toolcrib]]`)
	wantOutput(t, runCommand(t, "explain", "-f", file, "find_tickets"), "read-only", "on runner tracker, as GET /tickets")
	wantOutput(t, runCommand(t, "lint", "-f", saved(t, strings.NewReplacer("{text: $(args.text)}", "{text: hi}", "args.labels", "args.label").Replace(text))),
		`the parameter "text" is never sent`, "tools.yaml:34: error: Tool/find-tickets: spec.run: http.query: $(args.label) names no parameter")
}

func TestImportTellsADocumentFromAnMCPServer(t *testing.T) {
	mux := http.NewServeMux()
	for path, document := range map[string]string{
		"/v3/api-docs": `{"openapi":"3.0.1","info":{"title":"My API"},"servers":[{"url":"/v1"}],"paths":{"/a":{"get":{}}}}`,
		"/empty":       `{"openapi":"3.0.1"}`,
	} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, document) })
	}
	server := httptest.NewServer(mux)
	defer server.Close()
	wantOutput(t, runCommand(t, "import", server.URL+"/v3/api-docs"), "runner: my-api\n    http:\n      method: GET\n      path: /a\n", `baseURL: "`+server.URL+`/v1"`)
	wantOutput(t, runCommand(t, "import", server.URL+"/empty"), "no operations")
	wantOutput(t, runCommand(t, "import", server.URL+"/openapi.json"), "HTTP 404")
}

func TestAnMCPServerIsReachedWithOAuthAndAPrivateCA(t *testing.T) {
	tools := mcp.NewServer(&mcp.Implementation{Name: "private"}, nil)
	tools.AddTool(&mcp.Tool{Name: "whoami", InputSchema: map[string]any{"type": "object"}}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "you sent " + r.Extra.Header.Get("Authorization")}}}, nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, secret, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && secret == "hunter2":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token":"issued"}`)
		case r.Header.Get("Authorization") == "Bearer issued":
			handler.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	file := saved(t, fmt.Sprintf(`apiVersion: toolcrib.dev/v1alpha1
kind: ToolRunner
metadata: {name: r}
spec:
  mcpServer: {url: "%s/mcp", caBundle: %q, oauth: {tokenURL: "%[1]s/token", clientID: c, clientSecret: {name: app, key: secret}}}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: whoami}
spec: {description: d, run: {runner: r, mcp: {tool: whoami}}}
`, server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	t.Setenv("TOOLCRIB_SECRET_APP_SECRET", "hunter2")
	wantOutput(t, runCommand(t, "call", "-f", file, "whoami"), "you sent [redacted by Toolcrib]")
}
