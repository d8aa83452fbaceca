// Command toolcrib is the command line, which also works as kubectl toolcrib.
package main

import (
	"os"

	"github.com/toolcrib/toolcrib/internal/cli"
	"github.com/toolcrib/toolcrib/internal/runner/results"
)

func main() {
	results.RunIfRequested()
	os.Exit(cli.Main())
}
