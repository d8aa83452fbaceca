package cli

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/selector/selectortest"
)

func TestSearchWithAnEmbeddingService(t *testing.T) {
	service, dir := selectortest.NewService(t), t.TempDir()
	keyFile := filepath.Join(dir, "embeddings")
	if err := os.WriteFile(keyFile, []byte("key\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	search := func(vectors string) (string, error) {
		var out bytes.Buffer
		root := NewRootCommand()
		root.SetOut(&out)
		root.SetErr(&out)
		root.SetArgs([]string{"search", "-f", "../../examples/coding", "--embeddings-url", service.URL, "--keys", dir, "--vectors", vectors, "manuscript"})
		err := root.ExecuteContext(t.Context())
		return out.String(), err
	}
	vectors := filepath.Join(dir, "vectors.json")
	// The second run embeds only the query.
	for _, want := range []int{2, 1} {
		out, err := search(vectors)
		if sent := service.Requests(); err != nil || !strings.HasPrefix(out, "TOOL") || len(sent) != want || sent[0].Authorization != "Bearer key" {
			t.Fatalf("got %s, %v after %+v", out, err, sent)
		}
	}
	if _, err := search(keyFile); err == nil || !strings.Contains(err.Error(), "name a new file") {
		t.Errorf("another file was taken for the vectors': %v", err)
	}
	service.Break(http.NotFound)
	if out, err := search(vectors); err != nil || !strings.Contains(out, "warning: degraded: the embedding service answered HTTP 404") {
		t.Errorf("with the service down: %s, %v", out, err)
	}
}
