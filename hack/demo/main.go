// Command demo shows Toolcrib at work on this machine: a real API server
// and the real operator, with local processes playing the pods. It fails if
// anything does not go as it says. Run it with `make demo`.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/toolcrib/toolcrib/internal/testkit"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	fmt.Println("\nTo look through these tools in your browser, run:\n\n  bin/toolcrib ui -f examples/coding")
}

func heading(text string) { fmt.Printf("\n== %s\n", text) }

func run(ctx context.Context) (err error) {
	heading("Starting a Kubernetes API server, etcd and the operator")
	fmt.Println("There is no kubelet here. Pods are played by local processes: the real gateway\n" +
		"and runner, on directories that the demo fills as a kubelet would.")
	c := &cluster{}
	defer func() {
		heading("Cleaning up")
		err = errors.Join(err, c.stop(err != nil))
	}()
	if err := c.start(ctx); err != nil {
		return err
	}

	heading("Applying examples/coding")
	if err := c.applyExample(ctx); err != nil {
		return err
	}
	for _, spare := range []string{"runner-1", "runner-2", "runner-3"} {
		if err := c.startSpare(ctx, example, spare); err != nil {
			return err
		}
	}
	small, err := c.startAgent(ctx, "small", "qwen3.5:2b")
	if err != nil {
		return err
	}
	large, err := c.startAgent(ctx, "large", "claude-haiku-4-5")
	if err != nil {
		return err
	}

	heading("What each model gets, from the same policy")
	if err := errors.Join(small.printView(), large.printView()); err != nil {
		return err
	}
	if err := converse(ctx, c, small, large); err != nil {
		return err
	}
	for _, scene := range []func(context.Context, *cluster, *agent) error{discoverTool, misbehave, runJob, editTool, importAPI} {
		if err := scene(ctx, c, small); err != nil {
			return err
		}
	}
	return nil
}

// await repeats check until it passes.
func await(ctx context.Context, what string, check func() error) error {
	if err := testkit.Await(ctx, 10*time.Millisecond, check); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}
