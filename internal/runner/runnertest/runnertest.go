// Package runnertest helps other packages' tests to make a real runner.
package runnertest

import (
	"testing"

	"github.com/toolcrib/toolcrib/internal/runner"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Options are those of a runner in a pod, with temporary directories.
func Options(tb testing.TB) runner.Options {
	layout, err := workspace.InPod(tb.TempDir(), "", snapshot.Workspace{})
	if err != nil {
		tb.Fatal(err)
	}
	return runner.Options{Workspace: workspace.New(layout), Env: runner.PodEnvironment(), StateDir: tb.TempDir(), MaxSessions: 100}
}
