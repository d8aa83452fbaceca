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
	// gracePeriod is the time between SIGTERM and SIGKILL.
	gracePeriod = 500 * time.Millisecond
	// leftoverWait lets processes that a command left behind, such as the tee of a
	// process substitution, finish by themselves. Then they get a shorter grace period.
	leftoverWait        = 20 * time.Millisecond
	leftoverGracePeriod = 100 * time.Millisecond
	// killTimeout is how long SIGKILL may take. It applies to the supervisor's attempt, and again to the pool's.
	killTimeout = 5 * time.Second
)

const (
	noteCancelled      = "The call was cancelled, so the command was ended."
	noteShutdown       = "The runner is shutting down, so the command was ended."
	noteLeftovers      = "The command left processes running, which were ended: nothing outlives a call. Start and use a server within one command."
	noteJobLeftovers   = "The command left processes running, which were ended with it. Run a server in the foreground, with no &."
	noteSupervisorDied = "The command's parent process was killed, so the command was ended."
	noteStuck          = "A process is stuck in the kernel, and will die when that call returns."
)

// run is one execution of a command. One goroutine waits for it, and any other may stop it.
type run struct {
	command    Command
	supervisor *supervisor.Client
	streams    streams
	// started closes once leader is set, and done after the supervisor's last report.
	started, done chan struct{}
	leader        int

	// Only the waiting goroutine uses these.
	execErr        error
	status         *syscall.WaitStatus
	supervisorDied bool
	stuck          bool

	sigterm sync.Once
	// stopping counts the goroutines that are signalling the command's processes.
	stopping sync.WaitGroup

	mu        sync.Mutex
	reason    call.Status // Why the command was stopped, if it was.
	note      string
	grace     time.Duration // The shortest grace period that any stop has asked for.
	exited    bool          // The first process has exited.
	finished  bool          // All processes are gone, or the supervisor is.
	leftovers bool          // Processes outlived the first, and had to be ended.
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

func (r *run) tree() tree.Tree { return tree.Tree{Root: r.supervisor.Process.Pid, Leader: r.leader} }

// wait returns when the command's processes are gone, or its supervisor is.
func (r *run) wait(ctx context.Context) {
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			r.stop(call.Timeout, "The call's deadline passed, so the command was ended.", gracePeriod)
		} else {
			r.stop(call.Cancelled, noteCancelled, gracePeriod)
		}
	})()
	if limit := r.command.Limits.Timeout; limit > 0 {
		defer time.AfterFunc(limit, func() {
			r.stop(call.Timeout, fmt.Sprintf("Timed out after %s: the command and all that it started were ended.", limit), gracePeriod)
		}).Stop()
	}
	for last := false; !last; {
		if r.streams.transfer(r.supervisor.FD(), -1) {
			last = r.receive()
		}
		if !last && r.overOutputLimit() {
			r.stop(call.OutputLimit, r.outputLimitNote(), gracePeriod)
		}
	}
	r.mu.Lock()
	r.finished = true
	r.mu.Unlock()
	close(r.done)
	// No signal meant for this command may reach the supervisor's next one.
	r.stopping.Wait()
}

func (r *run) overOutputLimit() bool {
	limit := r.command.Limits.KillAfterOutput
	return limit > 0 && r.streams.printed() > limit
}

func (r *run) outputLimitNote() string {
	return fmt.Sprintf("The command was ended for printing more than %s. Filter its output, or send it to a file.",
		sizeText(r.command.Limits.KillAfterOutput))
}

// receive acts on one report, and says whether it was the last.
func (r *run) receive() (last bool) {
	report, err := r.supervisor.Receive()
	switch {
	case err != nil:
		r.supervisorDied = true
		return true
	case report.Event == supervisor.NotStarted:
		r.execErr = execError{syscall.Errno(report.Value)}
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
	if report.Event == supervisor.LeftProcesses && r.reason == "" {
		r.stopping.Go(r.endLeftovers)
	}
	return report.Event == supervisor.Finished
}

func (r *run) endLeftovers() {
	if closedWithin(r.done, leftoverWait) {
		return
	}
	r.mu.Lock()
	r.leftovers = true
	r.mu.Unlock()
	r.terminate(leftoverGracePeriod)
}

// stop begins to end the command. If it is called again, the first reason and the shortest grace period apply.
func (r *run) stop(reason call.Status, note string, grace time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished || grace >= r.grace {
		return
	}
	if r.reason == "" && !r.exited {
		r.reason, r.note = reason, note
	}
	r.grace = grace
	r.stopping.Go(func() { r.terminate(grace) })
}

// releasingMemory reports whether the command has finished, or been stopped without a grace period.
func (r *run) releasingMemory() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.finished || r.grace == 0
}

// terminate escalates until the run is done. It sends SIGTERM, then has the supervisor
// send SIGKILL, and last kills the supervisor, which leaves the orphans to the pool.
func (r *run) terminate(grace time.Duration) {
	if grace > 0 {
		r.sigterm.Do(func() {
			select {
			case <-r.started:
				r.tree().Signal(syscall.SIGTERM)
				r.tree().Signal(syscall.SIGCONT) // A stopped process cannot act on SIGTERM.
			case <-r.done:
			case <-time.After(grace):
			}
		})
		if closedWithin(r.done, grace) {
			return
		}
	}
	r.supervisor.KillCommand()
	if !closedWithin(r.done, killTimeout) {
		_ = r.supervisor.Process.Kill()
	}
}

// closedWithin waits for a channel to close, for at most timeout.
func closedWithin(event <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-event:
		return true
	case <-time.After(timeout):
		return false
	}
}

// result is called once, when nothing can write to the pipes any more.
func (r *run) result() Result {
	defer r.streams.close()
	if r.execErr != nil {
		return r.command.notStarted(r.execErr)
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
	case r.overOutputLimit(): // The command exited before its output was counted.
		result.Status, result.Notes = call.OutputLimit, []string{r.outputLimitNote()}
	case r.status == nil:
		result.Notes = []string{noteSupervisorDied}
	case r.status.ExitStatus() == 0:
		result.Status = call.OK
	}
	if r.leftovers && r.command.Console != nil {
		result.Notes = append(result.Notes, noteJobLeftovers)
	} else if r.leftovers {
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
