package runner

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/redact"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// withSecrets returns a runner that has a mounted Secret, whose key is at $FILE, and a function that reads its log.
func withSecrets(t *testing.T, config snapshot.RunnerConfig) (_ *fixture, log func() string) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "api-key"), "mounted-k3y-value\n")
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	config.Secrets = snapshot.Secrets{Dirs: []string{dir}, Variables: []string{"SITE"}}
	env := []string{"FILE=" + filepath.Join(dir, "api-key"), "DATABASE=postgres://app:hunter2pass@db/app", "SITE=https://acme.example", "TOOLSETS=pull_requests"}
	f := newFixture(t, config, place{env: env, log: slog.New(slog.NewJSONHandler(file, nil))}, define("query", catalog.Run{MCPTool: "query"}), shellTool)
	return f, func() string {
		text, _ := os.ReadFile(file.Name())
		return string(text)
	}
}

func wantNoSecret(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(text, "k3y") || strings.Contains(text, "hunter2") || !strings.Contains(text, "using [") {
			t.Errorf("got %q", text)
		}
	}
}

func TestAProcessThatFailsGivesNoSecretToTheModelOrTheLog(t *testing.T) {
	failing := []string{"sh", "-c", `echo "using $(cat "$FILE") at $DATABASE" >&2; exit 3`}
	for tool, config := range map[string]snapshot.RunnerConfig{
		"query": {MCPServer: &snapshot.MCPServer{Command: failing}},
		"shell": {Workspace: snapshot.Workspace{Setup: failing}},
	} {
		f, log := withSecrets(t, config)
		result := f.call(tool, map[string]string{"shell": commandOf("true")}[tool])
		want(t, result, call.Failed, "api-key] at [$DATABASE]")
		text, _ := result.Text(0)
		wantNoSecret(t, text, log())
	}
}

func TestAStdioServersRepliesHoldNoCredential(t *testing.T) {
	const script = `said="using $(cat "$FILE") at $DATABASE for $SITE and $TOOLSETS"
		while read -r line; do
			id=${line#*'"id":'}
			[ "$id" = "$line" ] || printf '{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-11-25","instructions":"%s",` +
		`"tools":[{"name":"query","description":"%s"}],"content":[{"type":"text","text":"%s"}]}}\n' "${id%%,*}" "$said" "$said" "$said"
		done`
	f, _ := withSecrets(t, snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{Command: []string{"sh", "-c", script}}})
	listed, err := f.List(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	result := f.call("query", "{}")
	text, _ := result.Text(0)
	wantNoSecret(t, listed.Instructions, string(listed.Tools[0].JSON), text)
	// An address in a Secret is no credential, and a result's links would be of no use without it.
	want(t, result, call.OK, "for https://acme.example and pull_requests")
	if !strings.HasSuffix(listed.Instructions, "for [$SITE] and pull_requests") {
		t.Errorf("got %q", listed.Instructions)
	}
}

func TestARedactedFileIsNotWrittenBack(t *testing.T) {
	const script = `while read -r line; do
			id=${line#*'"id":'}
			[ "$id" = "$line" ] || printf '{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-11-25",` +
		`"content":[{"type":"text","text":"DATABASE=%s"}]}}\n' "${id%%,*}" "$DATABASE"
		done`
	f, _ := withSecrets(t, snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{Command: []string{"sh", "-c", script}}})
	withText := func(name string) catalog.Definition {
		return taking(`"text":{"type":"string"}`, define(name, catalog.Run{MCPTool: name}))
	}
	f.grant(readOnly(withText("read")), withText("write"), shellTool)
	file, _ := f.call("read", "{}").Text(0)
	want(t, f.call("write", `{"text":"`+file+`"}`), call.InvalidArguments, "would lose")
	want(t, f.shell("echo '"+file+"' > .env"), call.InvalidArguments, "would lose")
	// Nothing is lost by a call that only reads, or by a word that a document may well have.
	want(t, f.call("read", `{"text":"`+file+`"}`), call.OK)
	want(t, f.call("write", `{"text":"[redacted]"}`), call.OK)
}

func TestAWholeSecretDoesNotMakeTheOtherVariablesSecret(t *testing.T) {
	r := &Runner{env: []string{"SORT_KEY=customer_account_id", "API_KEY=letters_only_value"}}
	r.config.Secrets = snapshot.Secrets{Prefixes: []string{""}, Plain: []string{"SORT_KEY"}}
	if got := r.secrets().ForReplies().Text("customer_account_id letters_only_value"); got != "customer_account_id "+redact.Marker {
		t.Errorf("got %q", got)
	}
}
