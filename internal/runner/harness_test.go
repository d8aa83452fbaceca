package runner

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/results"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func TestMain(m *testing.M) {
	results.RunIfRequested()
	if len(os.Args) > 1 && os.Args[1] == serveMCP {
		serveMCPOverStdio()
		return
	}
	goleak.VerifyTestMain(m)
}

const (
	policy   = "coding"
	patience = 20 * time.Second
)

// fixture is a runner whose calls come from the session "a" unless a test says otherwise.
type fixture struct {
	*Runner
	t *testing.T
	// outside is a directory that every command can use, to meet a test in.
	outside string
}

// place says where a fixture's runner is: in a pod, unless local is set.
type place struct {
	log         *slog.Logger
	root, state string
	local       *workspace.Manager
	hidden, env []string
	maxSessions int
	idleTimeout time.Duration
}

func localAt(t *testing.T, dir string) *workspace.Manager {
	layout, err := workspace.Local(dir, filepath.Join(t.TempDir(), "tmp"))
	if err != nil {
		t.Fatal(err)
	}
	return workspace.New(layout)
}

func newFixture(t *testing.T, config snapshot.RunnerConfig, at place, tools ...catalog.Definition) *fixture {
	t.Helper()
	f := newUngranted(t, config, at)
	f.grant(tools...)
	return f
}

func newUngranted(t *testing.T, config snapshot.RunnerConfig, at place) *fixture {
	t.Helper()
	f := &fixture{t: t, outside: t.TempDir()}
	options := Options{
		Workspace: at.local, Env: UserEnvironment(), Logger: at.log,
		StateDir: cmp.Or(at.state, t.TempDir()), MaxSessions: cmp.Or(at.maxSessions, 100), IdleTimeout: at.idleTimeout,
	}
	if at.local == nil {
		layout, err := workspace.InPod(cmp.Or(at.root, t.TempDir()), t.TempDir(), config.Workspace)
		if err != nil {
			t.Fatal(err)
		}
		layout.Hidden = at.hidden
		options.Workspace, options.Env = workspace.New(layout), PodEnvironment()
	}
	options.Env = slices.Concat(options.Env, at.env, []string{"OUTSIDE=" + f.outside})
	var err error
	if f.Runner, err = New(config, options); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	t.Cleanup(options.Workspace.Close)
	return f
}

func grantOf(tool catalog.Definition, policies ...string) snapshot.Grant {
	grant, err := snapshot.NewGrant(tool, policies...)
	if err != nil {
		panic(err)
	}
	return grant
}

func (f *fixture) grant(tools ...catalog.Definition) {
	grants := &snapshot.Grants{Policies: map[string]snapshot.Access{policy: {}}}
	for _, tool := range tools {
		grants.Tools = append(grants.Tools, grantOf(tool, policy))
	}
	f.SetGrants(grants)
}

func define(name string, run catalog.Run) catalog.Definition {
	return catalog.Definition{Tool: catalog.Tool{Name: name}, Run: &run}
}

func readOnly(d catalog.Definition) catalog.Definition {
	d.ReadOnly, d.Arguments.Lenient = true, true
	return d
}

func taking(properties string, d catalog.Definition) catalog.Definition {
	d.InputSchema = []byte(`{"type":"object","properties":{` + properties + `}}`)
	return d
}

var shellTool = define("shell", catalog.Run{Builtin: catalog.Shell})

func (f *fixture) try(ctx context.Context, session, tool, arguments string) (call.Result, error) {
	return f.Call(ctx, &call.Invocation{Caller: call.Caller{Policy: policy, Session: session}, Tool: tool, Arguments: []byte(arguments)}, call.NoEvents)
}

func (f *fixture) callAs(session, tool, arguments string) call.Result {
	f.t.Helper()
	result, err := f.try(f.t.Context(), session, tool, arguments)
	if err != nil {
		f.t.Errorf("%s %s: %v", tool, arguments, err)
	}
	return result
}

func (f *fixture) call(tool, arguments string) call.Result {
	f.t.Helper()
	return f.callAs("a", tool, arguments)
}

func commandOf(text string) string {
	return `{"command":"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"}`
}

func (f *fixture) shell(text string) call.Result {
	f.t.Helper()
	return f.call("shell", commandOf(text))
}

type outcome struct {
	call.Result
	err error
}

// start makes a call in the background.
func (f *fixture) start(ctx context.Context, session, tool, arguments string) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		result, err := f.try(ctx, session, tool, arguments)
		done <- outcome{result, err}
	}()
	return done
}

// pause is a script that goes on when the test calls resume.
const pause = `touch "$OUTSIDE/paused"; until [ -e "$OUTSIDE/resumed" ]; do sleep 0.01; done`

func (f *fixture) awaitPause() {
	f.t.Helper()
	eventually(f.t, "the script to pause", func() bool { return exists(filepath.Join(f.outside, "paused")) })
}

func (f *fixture) resume() { writeFile(f.t, filepath.Join(f.outside, "resumed"), "") }

func (f *fixture) awaitWaiting(count int) {
	f.t.Helper()
	eventually(f.t, "calls to wait", func() bool {
		f.queue.mu.Lock()
		defer f.queue.mu.Unlock()
		return len(f.queue.waiting) == count
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// want checks a result's status, and that the model would read each of the texts.
func want(t *testing.T, result call.Result, status call.Status, texts ...string) {
	t.Helper()
	got, _ := result.Text(0)
	if result.Status != status {
		t.Errorf("got %s, want %s: %.500s", result.Status, status, got)
	}
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("got %.500q, which lacks %q", got, text)
		}
	}
}

func wantCode(t *testing.T, err error, code call.Code) {
	t.Helper()
	if refusal, ok := errors.AsType[*call.Error](err); !ok || refusal.Code != code {
		t.Errorf("got the error %#v, want %s", err, code)
	}
}

func needLandlock(t *testing.T) {
	if process.Landlock() == 0 {
		t.Skip("this kernel has no Landlock")
	}
}
