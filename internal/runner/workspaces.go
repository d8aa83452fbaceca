package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
)

func (r *Runner) lease(ctx context.Context, caller Caller) (workspace.Lease, error) {
	if r.isLocal() {
		return workspace.Borrow(r.local)
	}
	return r.workspaces.Lease(ctx, caller.ID, caller.Issued)
}

func (r *Runner) openWorkspaces() (err error) {
	if r.options.Workspaces, err = existingDir(r.options.Workspaces); err != nil {
		return err
	}
	options := workspace.Options{Root: r.options.Workspaces, Shared: r.config.Workspace.Shared, Forget: r.seats.forget, Logger: r.log}
	if len(r.config.Workspace.Setup) > 0 {
		options.Setup = r.setUp
	}
	if r.config.Workspace.Claimed {
		if options, err = options.OnClaim(r.options.Homes); err != nil {
			return fmt.Errorf("workspace: %w", err)
		}
	}
	if options.Root, err = existingDir(options.Root); err != nil {
		return err
	}
	r.options.Workspaces, r.workspaces = options.Root, workspace.New(options)
	return nil
}

// openLocalWorkspace keeps the user's HOME, where their toolchains and git identity are.
func (r *Runner) openLocalWorkspace() (err error) {
	if r.local.Work, err = existingDir(r.options.LocalWorkspace); err != nil {
		return err
	}
	if r.local.Temp, err = os.MkdirTemp("", "toolcrib-"); err != nil {
		return err
	}
	if r.local.Home = r.env.get("HOME"); r.local.Home == "" {
		r.local.Home = r.local.Temp
	}
	return nil
}

func (r *Runner) closeLocalWorkspace() {
	if r.local.Temp != "" {
		_ = os.RemoveAll(r.local.Temp)
	}
}

func existingDir(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("workspace: %w", err)
	}
	if !info.IsDir() {
		return "", fmt.Errorf("workspace: %s is not a directory", path)
	}
	return filepath.Abs(path)
}

// minSetupTimeout lets a clone take longer than the calls that will use it.
const minSetupTimeout = 10 * time.Minute

// setUp takes a turn like any call, so that many new callers cannot start as many clones.
func (r *Runner) setUp(ctx context.Context, dirs workspace.Dirs) error {
	ticket := r.queue.admit(dirs.Work, 0)
	if ticket == nil {
		return errBusy
	}
	defer ticket.leave()
	if err := ticket.wait(ctx); err != nil {
		return err
	}
	sandbox, err := process.NewSandbox(r.access(dirs, false))
	if err != nil {
		return err
	}
	defer sandbox.Close()
	limits := r.limitsFor(&catalog.Run{})
	limits.Timeout = max(limits.Timeout, minSetupTimeout)
	result := r.pool.Run(ctx, process.Command{Args: r.config.Workspace.Setup, Env: r.envFor(dirs), Dir: dirs.Work, Sandbox: sandbox, Limits: limits})
	r.metrics.setups.Inc(string(result.Status))
	if result.Status == call.OK || ctx.Err() != nil {
		return ctx.Err()
	}
	text, _ := result.Text(logTokens)
	r.log.Error("the workspace's setup failed", "workspace", dirs.Work, "status", result.Status, "output", text)
	// The exit code is left out of its field, where it would pass for the tool's.
	result.Status, result.ExitCode, result.Signal = call.Failed, nil, ""
	result.Notes = append(result.Notes, "The tool did not run: this is the output of the workspace's setup, which failed. The next call tries it again.")
	return &earlyResult{result}
}

// logTokens is how much of a failed process's output goes in the log.
const logTokens = 500
