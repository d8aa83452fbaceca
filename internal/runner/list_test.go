package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/listing"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func TestListingASpareLeavesItsSetupForTheSession(t *testing.T) {
	setup := []string{"sh", "-c", `mkdir "$HOME/once" && echo run >>"$OUTSIDE/setups" && wc -l <"$OUTSIDE/setups" >number`}
	f := stdioFixtureAt(t, snapshot.RunnerConfig{Workspace: snapshot.Workspace{Setup: setup}}, place{})
	for range 2 {
		if listed, err := f.List(t.Context()); err != nil || len(listed.Tools) < 5 {
			t.Fatalf("got %+v, %v", listed, err)
		}
	}
	want(t, f.shell("cat number"), call.OK, "2")
	want(t, f.call("count", ""), call.OK, "count 1")
	if _, err := f.List(t.Context()); !errors.Is(err, listing.ErrPending) {
		t.Errorf("a session's own pod gave %v", err)
	}
}

func TestListingKeepsAWorkspaceThatWasThereBefore(t *testing.T) {
	root := t.TempDir()
	config := snapshot.RunnerConfig{Workspace: snapshot.Workspace{Setup: []string{"true"}}}
	want(t, stdioFixtureAt(t, config, place{root: root}).shell("echo mine >note"), call.OK)
	restarted := stdioFixtureAt(t, config, place{root: root})
	if _, err := restarted.List(t.Context()); err != nil {
		t.Fatal(err)
	}
	want(t, restarted.shell("cat note"), call.OK, "mine")
}

func TestAServerThatCannotStartIsQuotedWithoutSecrets(t *testing.T) {
	secrets := t.TempDir()
	writeFile(t, filepath.Join(secrets, "key"), "line-one-of-key\nline-two-of-key\n")
	script := fmt.Sprintf(`exec >&2; echo "bad token $TOKEN, password hunter2pass"; tail -n 1 %s/key; seq 2000; echo "the cause"; exit 3`, secrets)
	f := newFixture(t, snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{Command: []string{"sh", "-c", script}}, Secrets: snapshot.Secrets{Dirs: []string{secrets}}},
		place{env: []string{"TOKEN=ghp_abcdef", "DATABASE=postgres://app:hunter2pass@db/app"}})
	_, err := f.List(t.Context())
	message := fmt.Sprint(err)
	for _, part := range []string{"exited with code 3", "bad token [$TOKEN], password [$DATABASE]", "key]", "the cause"} {
		if !strings.Contains(message, part) {
			t.Errorf("%q is not in %q", part, message)
		}
	}
	if strings.Contains(message, "line-two") || len(message) > 1000 {
		t.Errorf("got %q", message)
	}
}

func TestAFailedSetupIsQuoted(t *testing.T) {
	f := stdioFixtureAt(t, snapshot.RunnerConfig{Workspace: snapshot.Workspace{Setup: []string{"sh", "-c", `cat "$OUTSIDE/repository"`}}}, place{})
	if _, err := f.List(t.Context()); err == nil || !strings.Contains(err.Error(), "setup failed") || !strings.Contains(err.Error(), "No such file") {
		t.Errorf("got %v", err)
	}
	if err := os.WriteFile(filepath.Join(f.outside, "repository"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := f.List(t.Context()); err != nil {
		t.Errorf("once the setup works: %v", err)
	}
}
