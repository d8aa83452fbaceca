package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolcrib/toolcrib/internal/runner/process/supervisor"
)

// patience is far beyond what any wait here should take, and far below the tests' sleeps.
const patience = time.Minute

func TestMain(m *testing.M) {
	supervisor.RunIfRequested()
	if role := roles[os.Getenv("ROLE")]; role != nil {
		role()
		return
	}
	goleak.VerifyTestMain(m)
}

// roles are programs that the tests need, played by the test binary.
var roles = map[string]func(){}

func role(t testing.TB, name string, args ...string) Command {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return Command{Args: append([]string{self}, args...), Env: []string{"ROLE=" + name}, Limits: Limits{Timeout: patience}}
}

func newPool(t testing.TB) *Pool {
	t.Helper()
	p, err := NewPool()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func shell(script string) Command {
	return Command{Args: []string{"sh", "-c", script}, Env: []string{"PATH=" + defaultPath}, Limits: Limits{Timeout: patience}}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// awaitReady waits for a command to make the file "ready".
func awaitReady(t testing.TB, dir string) {
	t.Helper()
	eventually(t, "the command is ready", func() bool {
		_, err := os.Stat(filepath.Join(dir, "ready"))
		return err == nil
	})
}

// outcome puts a result in a line, such as "failed 3" or "timeout SIGTERM".
func outcome(r Result) string {
	code := ""
	if r.ExitCode != nil {
		code = strconv.Itoa(*r.ExitCode)
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s%s", r.Status, code, r.Signal))
}

func expect(t testing.TB, r Result, wantOutcome, wantStdout string) {
	t.Helper()
	if outcome(r) != wantOutcome || r.Stdout.String() != wantStdout {
		t.Errorf("got %q with stdout %q, want %q with %q (stderr %q, notes %q)",
			outcome(r), r.Stdout.String(), wantOutcome, wantStdout, r.Stderr.String(), r.Notes)
	}
}
