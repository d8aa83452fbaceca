// Command toolcrib-runner runs tools in a ToolRunner's pod.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/toolcrib/toolcrib/internal/runner/results"
	"github.com/toolcrib/toolcrib/internal/version"
)

const usage = `Usage:
  toolcrib-runner serve [flags]          answer the calls of gateways
  toolcrib-runner install DIR [flags]    copy the runner to DIR, as an init container does
  toolcrib-runner calls [flags]          list or cancel the calls of this pod's runner
  toolcrib-runner version`

func main() {
	results.RunIfRequested()
	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	if err := run(os.Args[1:], log); err != nil && !errors.Is(err, flag.ErrHelp) {
		log.Error("the runner cannot go on", "error", err)
		os.Exit(1)
	}
}

func run(args []string, log *slog.Logger) error {
	switch {
	case len(args) > 0 && args[0] == "serve":
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
		defer stop()
		return serve(ctx, args[1:], log)
	case len(args) > 1 && args[0] == "install":
		return install(args[1], args[2:])
	case len(args) > 0 && args[0] == "calls":
		return calls(args[1:])
	case len(args) == 1 && args[0] == "version":
		fmt.Println(version.String())
		return nil
	}
	fmt.Fprintln(os.Stderr, usage)
	return errors.New("name a command")
}
