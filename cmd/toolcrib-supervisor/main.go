// Command toolcrib-supervisor is the parent of a runner's commands. A runner can play that part itself,
// but it has a supervisor for each running command, and this program needs a fraction of its memory.
package main

import (
	"os"

	"github.com/toolcrib/toolcrib/internal/runner/process/supervisor"
)

func main() {
	supervisor.RunIfRequested()
	_, _ = os.Stderr.WriteString("Only toolcrib-runner starts this program.\n")
	os.Exit(2)
}
