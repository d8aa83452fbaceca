// Command toolcrib is the command line, which also works as kubectl toolcrib.
package main

import (
	"os"

	"github.com/toolcrib/toolcrib/internal/cli"
)

func main() { os.Exit(cli.Main()) }
