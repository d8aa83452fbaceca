package process

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/process/supervisor"
	"github.com/toolcrib/toolcrib/internal/runner/process/tree"
)

const (
	// grace is the time between SIGTERM and SIGKILL.
	grace = 500 * time.Millisecond
	// linger lets what a command left behind, such as the tee of a process
	// substitution, finish by itself. leftoverGrace follows its SIGTERM.
	linger        = 20 * time.Millisecond
	leftoverGrace = 100 * time.Millisecond
	// killPatience is how long SIGKILL may take, under the supervisor and then without it.
	killPatience = 5 * time.Second
)

const (
	noteCancelled = "The call was cancelled, so the command was ended."
	noteShutdown  = "The runner is shutting down, so the command was ended."
	noteLeftovers = "The command left processes running, which were ended: nothing outlives a call. Start and use a server within one command."
	noteAbandoned = "The command's parent process was killed, so the command was ended."
	noteStuck     = "A process is stuck in the kernel, and will die when that call returns."
)

// run is one command's life. One goroutine follows it; any other may stop it.
type run struct {
	command Command
	worker  *worker
	streams streams
	// started closes once leader is set, and done once the supervisor has no more to say.
	started, done chan struct{}
	leader        int

	// These belong to the following goroutine.
	refusal   error
	status    *syscall.WaitStatus
	abandoned bool // The supervisor died.
	stuck     bool

	terminate sync.Once
	enders    sync.WaitGroup

	mu        sync.Mutex
	reason    call.Status // Why the command was stopped, if it was.
	note      string
	grace     time.Duration // The shortest that any stop has asked for.
	exited    bool
	over      bool
	leftovers bool
}

func newRun(c Command) *run {
	return &run{
		command: c,
		streams: newStreams(c),
		started: make(chan struct{}),
		done:    make(chan struct{}),
		grace:   math.MaxInt64,
	}
}

func (r *run) tree() tree.Tree { return tree.Tree{Root: r.worker.process.Pid, Leader: r.leader} }

// follow returns when the command's processes are gone, or its supervisor is.
func (r *run) follow(ctx context.Context) {
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			r.stop(call.Timeout, "The call's deadline passed, so the command was ended.", grace)
		} else {
			r.stop(call.Cancelled, noteCancelled, grace)
		}
	})()
	if limit := r.command.Limits.Timeout; limit > 0 {
		defer time.AfterFunc(limit, func() {
			r.stop(call.Timeout, fmt.Sprintf("Timed out after %s: the command and all that it started were ended.", limit), grace)
		}).Stop()
	}
	for flooded := false; ; {
		if r.streams.pump(r.worker.socket, -1) && r.receive() {
			break
		}
		if !flooded && r.flooded() {
			flooded = true
			r.stop(call.OutputLimit, r.floodNote(), grace)
		}
	}
	r.mu.Lock()
	r.over = true
	r.mu.Unlock()
	close(r.done)
	// No signal meant for this command may reach the supervisor's next one.
	r.enders.Wait()
}

func (r *run) flooded() bool {
	limit := r.command.Limits.KillAfterOutput
	return limit > 0 && r.streams.printed() > limit
}

func (r *run) floodNote() string {
	return fmt.Sprintf("The command was ended for printing more than %s. Filter its output, or send it to a file.",
		sizeText(r.command.Limits.KillAfterOutput))
}

// receive acts on one report, and says whether it was the last.
func (r *run) receive() (last bool) {
	report, err := supervisor.ReceiveReport(r.worker.socket)
	switch {
	case err != nil:
		r.abandoned = true
		return true
	case report.Event == supervisor.NotStarted:
		r.refusal = execError{syscall.Errno(report.Value)}
		return true
	case report.Event == supervisor.Started:
		r.leader = int(report.Value)
		close(r.started)
		return false
	}
	r.status = new(syscall.WaitStatus(report.Value))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.exited = true
	if report.Event == supervisor.Outlived && r.reason == "" {
		r.enders.Go(r.endLeftovers)
	}
	return report.Event == supervisor.Finished
}

func (r *run) endLeftovers() {
	if happens(r.done, linger) {
		return
	}
	r.mu.Lock()
	r.leftovers = true
	r.mu.Unlock()
	r.end(leftoverGrace)
}

// stop begins to end the command. The first reason stands, and the shortest grace.
func (r *run) stop(reason call.Status, note string, grace time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over || grace >= r.grace {
		return
	}
	if r.reason == "" && !r.exited {
		r.reason, r.note = reason, note
	}
	r.grace = grace
	r.enders.Go(func() { r.end(grace) })
}

// killed reports whether the command has been stopped without a grace period.
func (r *run) killed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.grace == 0
}

// end tries ever harder until the run is done: SIGTERM, then SIGKILL from the
// supervisor, then SIGKILL for the supervisor, whose orphans the pool kills.
func (r *run) end(grace time.Duration) {
	if grace > 0 {
		r.terminate.Do(func() {
			select {
			case <-r.started:
				r.tree().Signal(syscall.SIGTERM)
				r.tree().Signal(syscall.SIGCONT) // A stopped process cannot act on SIGTERM.
			case <-r.done:
			case <-time.After(grace):
			}
		})
		if happens(r.done, grace) {
			return
		}
	}
	r.mu.Lock()
	r.worker.spent = true
	r.mu.Unlock()
	r.worker.killCommand()
	r.worker.resume()
	if !happens(r.done, killPatience) {
		_ = r.worker.process.Kill()
	}
}

// result is called once, when nothing can write to the pipes any more.
func (r *run) result() Result {
	defer r.streams.close()
	if r.refusal != nil {
		return r.command.notStarted(r.refusal)
	}
	r.streams.drain()
	result := Result{Status: call.Failed}
	result.Stdout, result.Stderr = outputs(&r.streams.stdout.capture, &r.streams.stderr.capture)
	switch {
	case r.status == nil:
		result.Signal = unix.SignalName(syscall.SIGKILL)
	case r.status.Signaled():
		result.Signal = signalName(r.status.Signal())
	default:
		result.ExitCode = new(r.status.ExitStatus())
	}
	switch {
	case r.reason != "":
		result.Status, result.Notes = r.reason, []string{r.note}
	case r.flooded(): // Whether the command or the reader was quicker must not decide the status.
		result.Status, result.Notes = call.OutputLimit, []string{r.floodNote()}
	case r.status == nil:
		result.Notes = []string{noteAbandoned}
	case r.status.ExitStatus() == 0:
		result.Status = call.OK
	}
	if r.leftovers {
		result.Notes = append(result.Notes, noteLeftovers)
	}
	if r.stuck {
		result.Notes = append(result.Notes, noteStuck)
	}
	return result
}

func signalName(signal syscall.Signal) string {
	if name := unix.SignalName(signal); name != "" {
		return name
	}
	return signal.String()
}

func sizeText(size int64) string {
	switch {
	case size >= 10<<20 || size > 0 && size%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", size>>20)
	case size >= 10<<10 || size > 0 && size%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", size>>10)
	default:
		return fmt.Sprintf("%d bytes", size)
	}
}
