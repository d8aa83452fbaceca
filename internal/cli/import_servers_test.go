package cli

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func TestImportMakesValidRunnersOfAClientsServers(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag := strings.TrimPrefix(server.URL, "http://") + "/tracker:1"
	image, _ := mutate.Config(empty.Image, v1.Config{Entrypoint: []string{"/tracker"}, Cmd: []string{"stdio"}})
	reference, _ := name.ParseReference(tag)
	if err := remote.Write(reference, image); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	write := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	file := write("mcp.json", fmt.Sprintf(`{"mcpServers": { // A comment.
		"tracker": {"command": "docker", "args": ["run", "-i", "-e", "TOKEN", %q], "env": {"TOKEN": "hush"}},
		"db": {"command": "npx", "args": ["db", "--password", "hush"]},
		"wiki": {"url": "https://wiki.example.com/mcp", "headers": {"Authorization": "Bearer hush"}},
		"own": {"command": "./server"}}}`, tag))

	stdout, stderr, err := runImport(t, "--label", "toolset=dev", file)
	if err != nil || !strings.Contains(stderr, "Imported 3 servers, and skipped 1.") || strings.Contains(stdout+stderr, "hush") {
		t.Fatal(err, stdout, stderr)
	}
	for _, want := range []string{"- /tracker\n    - stdio", "toolset: dev", "create secret generic wiki --from-literal=Authorization="} {
		if !strings.Contains(stdout, want) {
			t.Errorf("%q is not in %s", want, stdout)
		}
	}
	var findings strings.Builder
	lint := newLintCommand()
	lint.SetArgs([]string{"-f", write("runners.yaml", stdout)})
	lint.SetOut(&findings)
	if err := lint.ExecuteContext(t.Context()); err != nil {
		t.Error(err, findings.String())
	}
	if _, _, err := runImport(t, "--strict", file); err == nil {
		t.Error("--strict let a skipped server pass")
	}
}
