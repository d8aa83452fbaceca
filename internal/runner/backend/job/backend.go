// Package job is the back end of the Start and Job built-ins, whose commands outlast their calls.
package job

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/backend/command"
	"github.com/toolcrib/toolcrib/internal/runner/results"
)

const (
	defaultWait = 10 * time.Second
	// minWait lets a command that has just been started, or sent input, answer.
	minWait = time.Second
	// minLook is the floor of a call that only waits. Every call costs the model a turn, so it must not poll.
	minLook = 5 * time.Second
)

// Options are what a Backend needs of its runner.
type Options struct {
	Commands *command.Backend
	Results  *results.Store
	// Session returns the session that a call is in.
	Session func(context.Context) *Session
	// MaxJobs returns how many jobs one session may have running.
	MaxJobs func() int
	// Granted reports whether the caller may still call the tool.
	Granted func(caller call.Caller, tool string) bool
	// Track shows a job to people, who can end it with stop. It returns what to call when the job has ended.
	Track func(ctx context.Context, id, command string, stop func()) (ended func(call.Result))
	// Stopping is closed when the runner begins to stop.
	Stopping <-chan struct{}
}

// Backend runs jobs. It is safe for concurrent use.
type Backend struct {
	options Options
	running sync.WaitGroup

	mu sync.Mutex
	// jobs are those of all sessions, the oldest first.
	jobs []*job
}

// New returns a back end with no jobs.
func New(options Options) *Backend { return &Backend{options: options} }

// arguments are those of both built-ins.
type arguments struct {
	Command string   `json:"command"`
	TTY     bool     `json:"tty"`
	ID      string   `json:"id"`
	Input   string   `json:"input"`
	Kill    bool     `json:"kill"`
	Wait    *float64 `json:"wait"`
	Until   string   `json:"until"`
}

// waitFor returns how long the call may wait.
func (a arguments) waitFor(floor, ceiling time.Duration) time.Duration {
	wait := defaultWait
	if a.Wait != nil {
		wait = time.Duration(min(max(*a.Wait, 0), ceiling.Seconds()) * float64(time.Second))
	}
	return min(max(wait, floor), ceiling)
}

// Call is a call.Handler.
func (b *Backend) Call(ctx context.Context, c *call.Invocation, events call.Events) (call.Result, error) {
	var a arguments
	if err := json.Unmarshal(c.Bound.JSON(), &a); err != nil {
		return call.Notef(call.InvalidArguments, "The arguments cannot be read: %.200s.", err), nil
	}
	until, err := compileUntil(a.Until)
	if err != nil {
		return call.Notef(call.InvalidArguments, "until is not a regular expression (RE2) that can be used: %.200s.", err), nil
	}
	if !c.WantsOutput {
		events = call.NoEvents
	}
	s := b.options.Session(ctx)
	if c.Granted.Run.Builtin == catalog.Start {
		select {
		case <-b.options.Stopping:
			return call.Result{}, call.Errorf(call.Unavailable, "the runner is stopping")
		default:
		}
		j, refusal := b.start(ctx, c, s, a)
		if j == nil {
			return refusal, nil
		}
		w := j.watch(until, events)
		// The job's own timeout ends this wait, so the ceiling must come after it.
		return b.await(ctx, c, j, w, a.waitFor(minWait, c.Limits.Timeout+time.Minute)), nil
	}

	if a.ID == "" && (a.Input != "" || a.Kill || a.Until != "") {
		return call.Notef(call.InvalidArguments, "Give the job's id. With no arguments, this lists the jobs."), nil
	} else if a.ID == "" {
		return call.Result{Status: call.OK, Content: []call.Block{call.TextBlock(cmp.Or(b.list(s), "There are no jobs."))}}, nil
	}
	j := b.find(s, strings.TrimSpace(a.ID))
	if j == nil {
		return call.Notef(call.InvalidArguments,
			"This session has no job %.40q. It may have ended long ago, or with its runner. With no id, this lists the jobs.", a.ID), nil
	}
	return b.look(ctx, c, j, a, until, events), nil
}

// look is a call of the Job built-in for one job.
func (b *Backend) look(ctx context.Context, c *call.Invocation, j *job, a arguments, until *regexp.Regexp, events call.Events) call.Result {
	if !b.options.Granted(j.caller, j.tool) {
		// The output of a tool that has been withdrawn cannot be read, as with a kept result.
		j.takeUnread().whole.Close()
	}
	if a.Kill {
		j.stop(errKilled)
		return b.await(ctx, c, j, j.watch(nil, events), killWait)
	}
	w := j.watch(until, events)
	if a.Input == "" {
		return b.await(ctx, c, j, w, a.waitFor(minLook, c.Limits.Timeout))
	}
	note := j.send(a.Input)
	result := b.await(ctx, c, j, w, a.waitFor(minWait, c.Limits.Timeout))
	if note != "" {
		result = result.WithNote(note)
	}
	return result
}

// await waits, and returns what has happened to the job since the last look.
func (b *Backend) await(ctx context.Context, c *call.Invocation, j *job, w *watcher, wait time.Duration) call.Result {
	why := w.wait(ctx, j.done, b.options.Stopping, wait)
	if ctx.Err() != nil {
		// Nobody will read this result, so the output stays for the next look.
		j.unwatch(w)
		b.introduce(j, true)
		return call.Result{Status: call.Cancelled, Job: j.id}
	}
	// The end is checked first, so that the output of a job that has ended is whole.
	ended := j.hasEnded()
	result := call.Result{Status: call.Running, Job: j.id}
	if !j.unwatch(w) {
		return result.WithNote(fmt.Sprintf("A later call is now waiting for job %s, and gets its output.", j.id))
	}
	result.Content = call.Streams(j.takeUnread().take(c.Overflow.Stdout), call.Output{})
	if !ended {
		b.introduce(j, false)
		return result.WithNote(fmt.Sprintf("Job %s is still running. %s", j.id, why))
	}
	blocks := result.Content
	result = j.result
	result.Content = append(blocks, result.Content...)
	if b.settle(j) {
		result.Job = j.id
		result = result.WithNote(fmt.Sprintf("Job %s has ended.", j.id))
	}
	return result
}

// StartedBy returns the tool that started a job of the call's session, or nil if there is no such job.
func (b *Backend) StartedBy(ctx context.Context, id string) *catalog.Definition {
	if j := b.find(b.options.Session(ctx), strings.TrimSpace(id)); j != nil {
		return j.definition
	}
	return nil
}

// Wait returns when every job has ended. Call it once the pool has been closed.
func (b *Backend) Wait() { b.running.Wait() }
