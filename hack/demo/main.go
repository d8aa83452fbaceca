// Command demo shows Toolcrib's main job on this machine: a real API server
// and the real operator, with local processes playing the pods. It fails if
// anything does not go as it says. Run it with `make demo`.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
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
		if err := c.startSpare(ctx, spare); err != nil {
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
	if err := callTools(ctx, small); err != nil {
		return err
	}
	if err := callMisbehavingTools(ctx, small); err != nil {
		return err
	}
	if err := converse(ctx, c, small, large); err != nil {
		return err
	}
	return editTool(ctx, c, small)
}

// converse has two agent pods serve two conversations, as a web back end's replicas would.
func converse(ctx context.Context, c *cluster, first, second *agent) error {
	heading("Two conversations, each in a pod of its own, whichever agent pod serves them")
	for _, step := range []struct {
		replica                *agent
		session, command, want string
	}{
		{first, "chat-1", "echo apples > notes; cat notes", "apples"},
		{first, "chat-2", "cat notes || echo nothing here", "nothing here"},
		{second, "chat-1", "cat notes", "apples"},
	} {
		in := agent{url: step.replica.url, session: step.session}
		text, err := in.call(ctx, "shell", fmt.Sprintf(`{"command": %q}`, step.command), call.OK)
		if err != nil {
			return err
		}
		if !strings.Contains(text, step.want) {
			return fmt.Errorf("session %s did not find %q", step.session, step.want)
		}
	}
	return c.toolcrib(ctx, "sessions")
}

func callTools(ctx context.Context, small *agent) error {
	heading("The 8K model calls a tool, discovers a hidden one, and calls that")
	for _, step := range [][2]string{
		{"shell", `{"command": "ls; sh greet.sh demo"}`},
		{"discover_tools", `{"query": "did I break anything"}`},
		{"call_tool", `{"name": "test", "arguments": {}}`},
	} {
		if _, err := small.call(ctx, step[0], step[1], call.OK); err != nil {
			return err
		}
	}
	return nil
}

func callMisbehavingTools(ctx context.Context, small *agent) error {
	heading("A command hangs, and is killed whole after the " + shellTimeout + " that the demo allows")
	text, err := small.call(ctx, "shell", `{"command": "sleep 600 & echo $! is my child; wait"}`, call.Timeout)
	if err != nil {
		return err
	}
	first, _, _ := strings.Cut(text, " ")
	child, err := strconv.Atoi(first)
	if err != nil {
		return fmt.Errorf("the output so far was lost: %w", err)
	}
	if !errors.Is(syscall.Kill(child, 0), syscall.ESRCH) {
		return fmt.Errorf("process %d outlived its call", child)
	}
	fmt.Printf("Process %d is gone.\n", child)

	heading("A command floods, and is stopped")
	_, err = small.call(ctx, "shell", `{"command": "yes"}`, call.OutputLimit)
	return err
}

func editTool(ctx context.Context, c *cluster, small *agent) error {
	heading("Editing the Tool read")
	before, err := small.snapshot()
	if err != nil {
		return err
	}
	const description = "Read a file, with line numbers."
	tool := &v1alpha1.Tool{}
	tool.Name = "read"
	start := time.Now()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"description": %q}}`, description))
	if err := c.api.Patch(ctx, tool, patch); err != nil {
		return err
	}
	err = await(ctx, "the edit to reach the pod", func() error {
		after, err := small.snapshot()
		if err != nil {
			return err
		}
		if !strings.Contains(string(after.Tools), description) {
			return errors.New("tools.json has the old text")
		}
		fmt.Printf("Revision %d replaced revision %d in the pod's files after %v.\n\n",
			after.Manifest.Revision, before.Manifest.Revision, time.Since(start).Round(time.Millisecond))
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(
		c.toolcrib(ctx, "history"),
		c.toolcrib(ctx, "diff", fmt.Sprint(before.Manifest.Revision), fmt.Sprint(before.Manifest.Revision+1)))
}

// await repeats check until it passes.
func await(ctx context.Context, what string, check func() error) error {
	if err := testkit.Await(ctx, 10*time.Millisecond, check); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}
