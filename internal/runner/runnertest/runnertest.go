// Package runnertest helps other packages' tests to make a real runner.
package runnertest

import (
	"testing"

	"github.com/toolcrib/toolcrib/internal/runner/workspace"
)

// Workspaces returns the option with which every call works in one temporary directory.
func Workspaces(tb testing.TB) func(workspace.SetupFunc) (workspace.Provider, error) {
	return func(workspace.SetupFunc) (workspace.Provider, error) {
		local, err := workspace.NewLocal(tb.TempDir())
		if err == nil {
			tb.Cleanup(local.Close)
		}
		return local, err
	}
}
