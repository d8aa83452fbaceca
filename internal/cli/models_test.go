package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestProbePrintsWhatToPutInThePolicy(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"models":[{"name":"gemma3:latest","context_length":4096},{"name":"evil\u001b[2J","context_length":8192}]}`)
	}))
	defer server.Close()
	run := func(names ...string) (string, error) {
		var out strings.Builder
		cmd := NewRootCommand()
		cmd.SetOut(&out)
		cmd.SetArgs(append([]string{"models", "--probe", server.URL}, names...))
		err := cmd.Execute()
		return out.String(), err
	}

	if out, err := run(); err != nil || strings.Contains(out, "\x1b") || !strings.Contains(out, "8,192") {
		t.Errorf("every model: got %q, %v", out, err)
	}
	const want = `- {name: "gemma3:latest", contextWindow: 4096, format: ollama}`
	if out, err := run("gemma3"); err != nil || !strings.Contains(out, want) || strings.Contains(out, "evil") {
		t.Errorf("one model: got %q, %v", out, err)
	}
	if _, err := run("other"); err == nil || !strings.Contains(err.Error(), `has not loaded "other"`) {
		t.Errorf("a model that is not loaded: got %v", err)
	}
}
