// Package runnertest helps other packages' tests to make a real runner.
package runnertest

import (
	"log/slog"
	"testing"

	"github.com/toolcrib/toolcrib/internal/runner/workspace"
)

// Workspaces returns the option of a runner in a pod, with an empty temporary directory.
func Workspaces(tb testing.TB) func(workspace.SetupFunc) (workspace.Provider, error) {
	return func(workspace.SetupFunc) (workspace.Provider, error) {
		pod, err := workspace.NewPod(workspace.PodOptions{Root: tb.TempDir(), Logger: slog.New(slog.DiscardHandler)})
		if err == nil {
			tb.Cleanup(pod.Close)
		}
		return pod, err
	}
}
