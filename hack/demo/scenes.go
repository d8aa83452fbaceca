package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
)

// converse has two agent pods serve two conversations, as a web back end's replicas would.
func converse(ctx context.Context, c *cluster, first, second *agent) error {
	heading("Each conversation has its own pod, whichever agent pod serves it")
	for _, step := range []struct {
		replica                *agent
		session, command, want string
	}{
		{first, "chat-1", "echo apples > notes; cat notes", "apples"},
		{first, "chat-2", "cat notes || echo nothing here", "nothing here"},
		{second, "chat-1", "cat notes", "apples"},
	} {
		in := agent{url: step.replica.url, session: step.session}
		if _, err := in.call(ctx, "shell", fmt.Sprintf(`{"command": %q}`, step.command), call.OK, step.want); err != nil {
			return err
		}
	}
	return c.toolcrib(ctx, "chat-2", "sessions")
}

func discoverTool(ctx context.Context, _ *cluster, small *agent) error {
	heading("The small model finds a hidden tool, and calls it")
	if _, err := small.call(ctx, "discover_tools", `{"query": "did I break anything"}`, call.OK, `"test"`); err != nil {
		return err
	}
	_, err := small.call(ctx, "call_tool", `{"name": "test", "arguments": {}}`, call.OK, "PASS")
	return err
}

func misbehave(ctx context.Context, _ *cluster, small *agent) error {
	heading("A command hangs, and is killed with its children after " + shellTimeout)
	hung, err := small.call(ctx, "shell", `{"command": "sleep 600 & echo $! is my child; wait"}`, call.Timeout, "is my child")
	if err != nil {
		return err
	}
	first, _, _ := strings.Cut(hung.Text, " ")
	child, err := strconv.Atoi(first)
	if err != nil {
		return err
	}
	if !errors.Is(syscall.Kill(child, 0), syscall.ESRCH) {
		return fmt.Errorf("process %d outlived its call", child)
	}
	fmt.Printf("Process %d is gone.\n", child)

	heading("A long result is cut to fit the model, which can search the rest")
	long, err := small.call(ctx, "shell", `{"command": "seq 20000; echo ERROR: disk full; seq 20000"}`, call.OK, "read_result")
	if err != nil {
		return err
	}
	_, err = small.call(ctx, "read_result", fmt.Sprintf(`{"id": %q, "pattern": "ERROR"}`, long.Result), call.OK, "disk full")
	return err
}

func runJob(ctx context.Context, _ *cluster, small *agent) error {
	heading("A job outlasts its call, and takes input")
	started, err := small.call(ctx, "start", `{"command": "echo Name?; read name; sh greet.sh $name", "until": "Name"}`, call.Running, "Name?")
	if err != nil {
		return err
	}
	_, err = small.call(ctx, "job", fmt.Sprintf(`{"id": %q, "input": "Ada\n"}`, started.Job), call.OK, "Hello, Ada!")
	return err
}

func editTool(ctx context.Context, c *cluster, small *agent) error {
	heading("An edit reaches the running pod, as a revision")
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
	return c.toolcrib(ctx, description, "diff")
}
