package runner

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/files"
	"github.com/toolcrib/toolcrib/internal/runner/process"
)

// backend is what runs a tool. Its value is a metric's label.
type backend string

const (
	commandBackend backend = "command"
	scriptBackend  backend = "script"
	shellBackend   backend = "shell"
	fileBackend    backend = "file"
	mcpBackend     backend = "mcp"
)

func (t *tool) backend() backend {
	switch run := t.Run; {
	case run.MCPTool != "":
		return mcpBackend
	case run.Builtin == catalog.Shell:
		return shellBackend
	case run.Builtin != "":
		return fileBackend
	case run.Script != "":
		return scriptBackend
	}
	return commandBackend
}

func (r *Runner) run(ctx context.Context, j *job) (result call.Result) {
	limits := r.limitsFor(j.tool.Run)
	switch j.tool.backend() {
	case mcpBackend:
		result = within(ctx, limits.Timeout, func(ctx context.Context) call.Result { return r.mcp.call(ctx, j, limits) })
	case fileBackend:
		result = within(ctx, limits.Timeout, func(ctx context.Context) call.Result {
			room := files.Room{Bytes: int(limits.KeepOutput), Tokens: j.request.MaxTokens}
			return j.seat.files.Run(ctx, j.tool.Run.Builtin, j.bound.Arguments.Marshal(), j.seat.reads, room)
		})
	default:
		result = r.runProcess(ctx, j, limits)
	}
	r.metrics.observeRun(result.Status)
	return result
}

func within(ctx context.Context, timeout time.Duration, run func(context.Context) call.Result) call.Result {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return run(ctx)
}

// limitsFor takes the runner's limits as both the defaults and the ceilings of a tool's.
func (r *Runner) limitsFor(run *catalog.Run) process.Limits {
	l := r.config.Limits
	return process.Limits{
		Timeout:         atMost(run.Timeout, l.Timeout),
		KillAfterOutput: atMost(run.KillAfterOutput, l.KillAfterOutput),
		KeepOutput:      atMost(run.KeepOutput, l.KeepOutput),
		Memory:          l.Memory,
		Processes:       l.Processes,
	}
}

func atMost[T ~int64](asked, ceiling T) T { return min(cmp.Or(max(asked, 0), ceiling), ceiling) }

func (r *Runner) runProcess(ctx context.Context, j *job, limits process.Limits) call.Result {
	run := j.tool.Run
	command := process.Command{
		Args: j.bound.Command, Env: j.seat.env, Dir: j.seat.dirs.Work, Stdin: j.bound.Stdin,
		Sandbox: j.seat.writing, Limits: limits,
	}
	if run.Script != "" {
		// The name is the script's $0, which starts the shell's own messages.
		command.Args = []string{"sh", "-c", "--", run.Script, j.tool.Name}
		command.Env = j.seat.env.with(j.bound.Variables...)
	}
	if j.tool.isReadOnly() {
		command.Sandbox = j.seat.reading
	}
	result := r.pool.Run(ctx, command)
	if !r.isLocal() && command.Sandbox != nil && refusedRoot(result.Stderr.Head) {
		result.Notes = append(result.Notes, "/ cannot be listed here, but most directories in it can: name one, such as /usr or /etc.")
	}
	exited := result.ExitCode != nil && (result.Status == call.OK || result.Status == call.Failed)
	if exited && len(run.SuccessExitCodes) > 0 {
		result.Status = call.Failed
		if slices.Contains(run.SuccessExitCodes, *result.ExitCode) {
			result.Status = call.OK
		}
	}
	return result
}

// refusedRoot recognizes the complaint of GNU's or BusyBox's ls or find. Landlock
// cannot open / to a listing without opening every caller's directories too.
func refusedRoot(stderr string) bool {
	return slices.ContainsFunc([]string{"'/'", "‘/’", " /"}, func(root string) bool {
		return strings.Contains(stderr, root+": Permission denied")
	})
}
