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

// idleTimeout is how long a supervisor is kept without work, unless it is the only idle one.
const idleTimeout = 3 * time.Second

var errClosed = errors.New("the runner is shutting down")

// Pool runs any number of commands at once, each under its own supervisor.
type Pool struct {
	devNull  *os.File
	defaults Limits
	closing  chan struct{}
	// busy counts the runs and the goroutines that Close must wait for.
	busy sync.WaitGroup

	mu         sync.Mutex
	idle       []idleSupervisor // The most recently used is last.
	running    map[*run]struct{}
	monitoring bool
	closed     bool
}

type idleSupervisor struct {
	*supervisor.Client
	// expiry is nil for one that became idle while no other was.
	expiry *time.Timer
}

// NewPool starts the first supervisor, so the program must have called
// supervisor.RunIfRequested. It makes this process a subreaper and non-dumpable,
// and as PID 1 it also reaps the container's other orphans.
func NewPool() (*Pool, error) {
	if err := tree.BecomeSubreaper(); err != nil {
		return nil, fmt.Errorf("supervise processes: %w", err)
	}
	devNull, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	first, err := supervisor.Start()
	if err != nil {
		return nil, errors.Join(err, devNull.Close())
	}
	p := &Pool{devNull: devNull, defaults: defaultLimits(os.DirFS("/")), closing: make(chan struct{}), running: map[*run]struct{}{}}
	p.putIdle(first)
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
		r.stop(call.Cancelled, noteShutdown, gracePeriod)
	}
	for len(p.idle) > 0 {
		p.removeIdle(0).Close()
	}
	p.mu.Unlock()
	p.busy.Wait()
	_ = p.devNull.Close()
}

// Run runs a command to its end. When it returns, nothing that the command
// started is alive. The status is OK for exit code 0, and Failed for any other.
func (p *Pool) Run(ctx context.Context, c Command) Result {
	if ctx.Err() != nil {
		return withNote(call.Cancelled, "The call was cancelled before its command started.")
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
	c.Limits.Memory = p.MemoryLimit(c.Limits.Memory)
	c.Limits.Processes = cmp.Or(c.Limits.Processes, p.defaults.Processes)
	if !p.addBusy() {
		return nil, errClosed
	}
	r := newRun(c)
	files, err := r.streams.open(int(p.devNull.Fd()), stdio)
	if err == nil {
		err = c.Sandbox.use(func(id string, ruleset []int) (err error) {
			request := supervisor.Request{Path: path, Dir: c.Dir, Args: c.Args, Env: c.environment(), Sandbox: id}
			request.Terminal = c.Console != nil && c.Console.Terminal
			r.supervisor, err = p.send(request, append(files, ruleset...))
			return err
		})
	}
	if err != nil {
		r.streams.close()
		p.busy.Done()
		return nil, err
	}
	p.addRunning(r)
	return r, nil
}

// addBusy makes Close wait for one more run, and reports false if it is too late for that.
func (p *Pool) addBusy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.busy.Add(1)
	}
	return !p.closed
}

func (p *Pool) addRunning(r *run) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running[r] = struct{}{}
	if p.closed {
		r.stop(call.Cancelled, noteShutdown, gracePeriod)
	} else if !p.monitoring {
		p.monitoring = true
		p.busy.Go(p.monitor)
	}
}

// send gives a request to an idle supervisor, skipping any that were killed meanwhile, or else to a new one.
func (p *Pool) send(request supervisor.Request, files []int) (*supervisor.Client, error) {
	for s := p.takeIdle(request.Sandbox); s != nil; s = p.takeIdle(request.Sandbox) {
		if s.Send(request, files) == nil {
			return s, nil
		}
		s.Close()
	}
	s, err := supervisor.Start()
	if err != nil {
		return nil, err
	}
	if err := s.Send(request, files); err != nil {
		s.Close()
		return nil, fmt.Errorf("reach a supervisor: %w", err)
	}
	return s, nil
}

// finish waits for a run, and keeps its supervisor for another if it can.
func (p *Pool) finish(ctx context.Context, r *run) Result {
	defer p.busy.Done()
	r.wait(ctx)
	p.mu.Lock()
	delete(p.running, r)
	p.mu.Unlock()
	if r.supervisorDied || !r.supervisor.Reusable() || !p.putIdle(r.supervisor) {
		r.supervisor.Close()
	}
	if r.supervisorDied {
		r.stuck = !r.tree().KillOrphans(killTimeout)
	}
	return r.result()
}

// putIdle reports false if the pool is closed.
func (p *Pool) putIdle(s *supervisor.Client) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false
	}
	idle := idleSupervisor{Client: s}
	if len(p.idle) > 0 {
		idle.expiry = time.AfterFunc(idleTimeout, func() { p.expire(s) })
	}
	p.idle = append(p.idle, idle)
	return true
}

// takeIdle prefers a supervisor that is in the sandbox already, and then the latest used.
func (p *Pool) takeIdle(sandbox string) *supervisor.Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	best := len(p.idle) - 1
	for i, s := range p.idle {
		if s.Sandbox() == sandbox {
			best = i
		}
	}
	return p.removeIdle(best)
}

func (p *Pool) expire(s *supervisor.Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.idle, func(idle idleSupervisor) bool { return idle.Client == s })
	if i >= 0 && len(p.idle) > 1 {
		p.removeIdle(i).Close()
	}
}

// removeIdle needs p.mu to be held.
func (p *Pool) removeIdle(i int) *supervisor.Client {
	s := p.idle[i]
	if s.expiry != nil {
		s.expiry.Stop()
	}
	p.idle = slices.Delete(p.idle, i, i+1)
	return s.Client
}

// reapOrphans reaps what others, such as kubectl exec, leave in the container. PID 1 has to.
func (p *Pool) reapOrphans() {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	defer signal.Stop(exits)
	for {
		tree.ReapOrphans()
		select {
		case <-exits:
		case <-p.closing:
			return
		}
	}
}

// MemoryLimit returns the limit, or the pool's default if that is zero.
func (p *Pool) MemoryLimit(limit int64) int64 { return cmp.Or(limit, p.defaults.Memory) }
