package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolcrib/toolcrib/internal/cli"
	"github.com/toolcrib/toolcrib/internal/runner/results"
)

func TestMain(m *testing.M) {
	results.RunIfRequested()
	testscript.Main(m, map[string]func(){"toolcrib": func() { os.Exit(cli.Main()) }})
}

// TestScripts runs testdata/*.txtar. A script has no cluster, and finds the
// project's examples in $EXAMPLES. UPDATE_SCRIPTS=1 rewrites the files that cmp expects.
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE_SCRIPTS") != "",
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", examples)
			// The race detector otherwise holds each command for a second as it exits.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}
