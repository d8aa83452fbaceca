package cli_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"

	"github.com/toolcrib/toolcrib/internal/testkit"
	"github.com/toolcrib/toolcrib/internal/testkit/guide"
)

// The other guides need a cluster, so test/e2e follows them.
func TestTheSmallModelGuide(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"curl", "jq"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	ollama := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"models": [{"name": "qwen3.5:2b", "context_length": 8192}]}`)
	}))
	defer ollama.Close()
	address, err := testkit.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	page, err := guide.Open("../..", "docs/guides/small-model.md", []string{"GORACE=atexit_sleep_ms=0", "no_proxy=127.0.0.1"},
		"http://localhost:11434", ollama.URL, "127.0.0.1:7420", address.String(), "toolcrib serve", "toolcrib serve --listen "+address.String())
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(page.Finish(), page.Close()); err != nil {
		t.Error(err)
	}
}
