// Package command is the back end of commands, scripts and the Shell built-in.
package command

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
)

// Backend runs each call as a supervised process in its workspace.
type Backend struct {
	pool  *process.Pool
	env   []string
	shell string
}

// New returns a back end whose commands start from the environment env.
func New(pool *process.Pool, env []string) *Backend {
	return &Backend{pool: pool, env: env, shell: preferredShell(env)}
}

// preferredShell is bash where there is one, because that is what models write.
func preferredShell(env []string) string {
	for _, dir := range filepath.SplitList(process.SearchPath(env)) {
		if bash, err := exec.LookPath(filepath.Join(dir, "bash")); err == nil && filepath.IsAbs(dir) {
			return bash
		}
	}
	return "sh"
}

// Call is a call.Handler.
func (b *Backend) Call(ctx context.Context, c *call.Invocation, events call.Events) (call.Result, error) {
	command := b.Prepare(ctx, c)
	command.Overflow = c.Overflow
	if c.WantsOutput {
		command.Output = events
	}
	return b.Run(ctx, command, c.Granted.Run), nil
}

// Prepare returns the command that a call stands for.
func (b *Backend) Prepare(ctx context.Context, c *call.Invocation) process.Command {
	w, run := workspace.FromContext(ctx), c.Granted.Run
	args, env := c.Bound.Command, []string(nil)
	switch run.Backend() {
	case catalog.ShellBackend, catalog.JobBackend:
		args, env = process.Script(b.shell, filepath.Base(b.shell), c.Bound.Arguments.Get("command").Str())
	case catalog.ScriptBackend:
		args, env = process.Script("sh", c.Tool, run.Script)
		env = append(env, c.Bound.Variables...)
	}
	if user := c.Caller.User; user.ID != "" {
		env = append(env, call.UserVariable+"="+user.Name)
	}
	command := process.Command{
		Args: args, Env: slices.Concat(b.env, w.Env(), env), Dir: w.Work, Stdin: c.Bound.Stdin,
		Owner: c.Caller.Session, Sandbox: w.Sandbox, Limits: process.Limits(c.Limits),
	}
	if c.Granted.IsReadOnly() {
		command.Sandbox = w.ReadOnlySandbox
	}
	return command
}

// Run runs a tool's command to its end.
func (b *Backend) Run(ctx context.Context, command process.Command, run *catalog.Run) call.Result {
	exit := b.pool.Run(ctx, command)
	result := exit.ForCall()
	if refusedRoot(exit.Stderr.Head) {
		result = result.WithNote("/ cannot be listed here, but most directories in it can: name one, such as /usr or /etc.")
	}
	if result.ExitCode == nil || result.Status != call.OK && result.Status != call.Failed {
		return result
	}
	result.FromShell = run.Builtin != ""
	if slices.Contains(run.SuccessExitCodes, *result.ExitCode) {
		result.Status = call.OK
	} else if len(run.SuccessExitCodes) > 0 {
		result.Status = call.Failed
	}
	return result
}

// refusedRoot recognizes the complaint of GNU's or BusyBox's ls or find. Landlock
// cannot open / to a listing without opening the hidden directories too.
func refusedRoot(stderr string) bool {
	return slices.ContainsFunc([]string{"'/'", "‘/’", " /"}, func(root string) bool {
		return strings.Contains(stderr, root+": Permission denied")
	})
}
