package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// pagedServer serves five tools, two to a page, to those who have its token.
func pagedServer(t *testing.T, middleware ...mcp.Middleware) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "paged"}, &mcp.ServerOptions{PageSize: 2})
	for i := range 5 {
		server.AddTool(&mcp.Tool{Name: fmt.Sprint("tool", i), Description: "A tool.", InputSchema: map[string]any{"type": "object"}}, nil)
	}
	server.AddReceivingMiddleware(middleware...)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer a:b" {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(listener.Close)
	return listener.URL
}

func runImport(t *testing.T, args ...string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	root := NewRootCommand()
	root.SetArgs(append([]string{"import"}, args...))
	root.SetOut(&out)
	root.SetErr(&errOut)
	err = root.ExecuteContext(t.Context())
	return out.String(), errOut.String(), err
}

func TestImportReadsEveryPage(t *testing.T) {
	url := pagedServer(t)
	if stdout, _, err := runImport(t, url, "-H", "Authorization: Bearer a:b"); err != nil || strings.Count(stdout, "group: paged") != 5 {
		t.Errorf("got %v with\n%s", err, stdout)
	}
	if _, _, err := runImport(t, url); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("got %v", err)
	}
}

func TestImportEndsAtARepeatedCursor(t *testing.T) {
	url := pagedServer(t, func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if list, ok := request.(*mcp.ListToolsRequest); ok && list.Params != nil {
				list.Params.Cursor = ""
			}
			return next(ctx, method, request)
		}
	})
	stdout, stderr, err := runImport(t, url, "-H", "Authorization: Bearer a:b")
	if err != nil || strings.Count(stdout, "kind: Tool") != 2 || !strings.Contains(stderr, "repeated") {
		t.Errorf("got %v with %q and\n%s", err, stderr, stdout)
	}
	if stdout, _, err := runImport(t, url, "-H", "Authorization: Bearer a:b", "--strict"); err == nil || stdout != "" {
		t.Errorf("got %v with\n%s", err, stdout)
	}
}

func TestImportSkipsAServersToolThatIsOnlyForItsApp(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "widgets"}, nil)
	for name, visibility := range map[string][]string{"show": {"model", "app"}, "confirm": {"app"}} {
		meta := mcp.Meta{"ui": map[string]any{"visibility": visibility}}
		server.AddTool(&mcp.Tool{Name: name, Description: "A tool.", InputSchema: map[string]any{"type": "object"}, Meta: meta}, nil)
	}
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer listener.Close()
	stdout, stderr, err := runImport(t, listener.URL)
	if err != nil || !strings.Contains(stdout, "name: show") || strings.Contains(stdout, "confirm") ||
		!strings.Contains(stderr, "skipped confirm: it is for the server's own app") {
		t.Errorf("got %v with %q and\n%s", err, stderr, stdout)
	}
}
