package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/process/supervisor"
	"github.com/toolcrib/toolcrib/internal/runner/process/tree"
)

// idleLife is how long a spare supervisor is kept.
const idleLife = 3 * time.Second

var errClosed = errors.New("the runner is shutting down")

// Pool runs any number of commands at once, each under its own supervisor.
type Pool struct {
	null     *os.File
	defaults Limits
	closing  chan struct{}
	// busy counts the runs and the goroutines that Close must wait for.
	busy sync.WaitGroup

	mu         sync.Mutex
	idle       []*worker // The most recently used is last.
	running    map[*run]struct{}
	monitoring bool
	shrinking  bool
	closed     bool
}

// NewPool starts the first supervisor. It makes this process a subreaper and
// non-dumpable, and as PID 1 it also reaps the container's other orphans.
func NewPool() (*Pool, error) {
	if err := tree.Adopt(); err != nil {
		return nil, fmt.Errorf("supervise processes: %w", err)
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	first, err := startWorker(null)
	if err != nil {
		return nil, errors.Join(err, null.Close())
	}
	p := &Pool{
		null:     null,
		defaults: defaultLimits(os.DirFS("/")),
		closing:  make(chan struct{}),
		idle:     []*worker{first},
		running:  map[*run]struct{}{},
	}
	if os.Getpid() == 1 {
		p.busy.Go(p.reapOrphans)
	}
	return p, nil
}

// Close cancels every command, and returns when they and the supervisors are gone.
func (p *Pool) Close() {
	p.mu.Lock()
	if !p.closed {
		p.closed = true
		close(p.closing)
	}
	for r := range p.running {
		r.stop(call.Cancelled, noteShutdown, grace)
	}
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, w := range idle {
		w.retire()
	}
	p.busy.Wait()
	_ = p.null.Close()
}

// Run runs a command to its end. When it returns, nothing that the command
// started is alive. The status is OK for exit code 0, and Failed for any other.
func (p *Pool) Run(ctx context.Context, c Command) Result {
	if ctx.Err() != nil {
		return noted(call.Cancelled, "The call was cancelled before its command started.")
	}
	r, err := p.begin(c, nil)
	if err != nil {
		return c.notStarted(err)
	}
	return p.finish(ctx, r)
}

// begin hands a command to a supervisor. If stdio is set, it is the command's
// standard input and output.
func (p *Pool) begin(c Command, stdio []int) (*run, error) {
	path, err := c.program()
	if err != nil {
		return nil, err
	}
	c.Limits.KeepOutput = cmp.Or(c.Limits.KeepOutput, defaultKeepOutput)
	c.Limits.Memory = cmp.Or(c.Limits.Memory, p.defaults.Memory)
	c.Limits.Processes = cmp.Or(c.Limits.Processes, p.defaults.Processes)
	if !p.enter() {
		return nil, errClosed
	}
	r := newRun(c)
	request := supervisor.Request{Path: path, Dir: c.Dir, Args: c.Args, Env: c.environment()}
	if request.Files, err = r.streams.open(int(p.null.Fd()), stdio); err == nil {
		r.worker, err = c.Sandbox.dispatch(request, p.dispatch)
	}
	if err != nil {
		r.streams.close()
		p.busy.Done()
		return nil, err
	}
	p.watch(r)
	return r, nil
}

func (p *Pool) enter() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.busy.Add(1)
	}
	return !p.closed
}

// dispatch passes over supervisors that were killed while idle. That never
// runs a command twice: one that was not sent whole has not started.
func (p *Pool) dispatch(request supervisor.Request) (*worker, error) {
	for w := p.takeIdle(request.Sandbox); w != nil; w = p.takeIdle(request.Sandbox) {
		if w.send(request) == nil {
			return w, nil
		}
		w.retire()
	}
	w, err := startWorker(p.null)
	if err != nil {
		return nil, err
	}
	if err := w.send(request); err != nil {
		w.retire()
		return nil, fmt.Errorf("reach a supervisor: %w", err)
	}
	return w, nil
}

// takeIdle prefers a supervisor that is in the sandbox already, and then the latest used.
func (p *Pool) takeIdle(sandbox uint64) *worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	best := len(p.idle) - 1
	for i, w := range p.idle {
		if w.sandbox == sandbox {
			best = i
		}
	}
	w := p.idle[best]
	p.idle = slices.Delete(p.idle, best, best+1)
	return w
}

func (p *Pool) watch(r *run) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running[r] = struct{}{}
	if p.closed {
		r.stop(call.Cancelled, noteShutdown, grace)
	} else if !p.monitoring {
		p.monitoring = true
		p.busy.Go(p.monitor)
	}
}

// finish waits for a run, and takes its supervisor back.
func (p *Pool) finish(ctx context.Context, r *run) Result {
	defer p.busy.Done()
	r.follow(ctx)
	if !p.release(r) {
		r.worker.retire()
	}
	if r.abandoned {
		r.stuck = !r.tree().KillStrays(killPatience)
	}
	return r.result()
}

// release reports whether the run's supervisor was kept for another.
func (p *Pool) release(r *run) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.running, r)
	if p.closed || r.abandoned || r.worker.spent || r.worker.commands >= maxCommands {
		return false
	}
	r.worker.idleSince = time.Now()
	p.idle = append(p.idle, r.worker)
	if p.spares() > 0 && !p.shrinking {
		p.shrinking = true
		p.busy.Go(p.shrink)
	}
	return true
}

// spares counts the idle supervisors that may go: all but the latest, and that too if it has grown.
func (p *Pool) spares() int {
	if last := len(p.idle) - 1; last >= 0 && p.idle[last].commands <= leanCommands {
		return last
	}
	return len(p.idle)
}

// shrink retires supervisors until none is spare.
func (p *Pool) shrink() {
	for more := true; more && p.sleep(idleLife/3); {
		p.mu.Lock()
		old := 0
		for old < p.spares() && time.Since(p.idle[old].idleSince) >= idleLife {
			old++
		}
		spare := slices.Clone(p.idle[:old])
		p.idle = slices.Delete(p.idle, 0, old)
		more = p.spares() > 0
		p.shrinking = more
		p.mu.Unlock()
		for _, w := range spare {
			w.retire()
		}
	}
}

// sleep reports false if the pool was closed first.
func (p *Pool) sleep(d time.Duration) bool { return !happens(p.closing, d) }

// happens waits for an event, for at most d.
func happens(event <-chan struct{}, d time.Duration) bool {
	select {
	case <-event:
		return true
	case <-time.After(d):
		return false
	}
}

// reapOrphans does init's duty to what others, such as kubectl exec, leave in the container.
func (p *Pool) reapOrphans() {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	defer signal.Stop(exits)
	for {
		tree.ReapStrays()
		select {
		case <-exits:
		case <-p.closing:
			return
		}
	}
}
