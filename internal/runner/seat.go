package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/files"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
)

// seat is what is prepared once for a caller in its workspace.
type seat struct {
	dirs       workspace.Dirs
	generation string
	inodes     [2]uint64
	env        environment
	// writing confines a command to the caller's directories, and reading also keeps it from changing the workspace.
	writing, reading *process.Sandbox
	files            *files.Workspace
	reads            *files.Reads
	scope            *scope
}

func (s *seat) close() {
	s.writing.Close()
	s.reading.Close()
	if s.files != nil {
		_ = s.files.Close()
	}
}

// seats are kept by caller, until the caller's directories are removed.
type seats struct {
	mu       sync.Mutex
	byCaller map[string]*seat
}

func (s *seats) forget(caller string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if seat := s.byCaller[caller]; seat != nil {
		seat.close()
		delete(s.byCaller, caller)
	}
}

func (s *seats) closeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, seat := range s.byCaller {
		seat.close()
	}
}

func (r *Runner) seatFor(caller string, lease workspace.Lease) (*seat, error) {
	r.seats.mu.Lock()
	defer r.seats.mu.Unlock()
	previous := r.seats.byCaller[caller]
	if previous != nil && previous.generation == lease.Generation && previous.inodes == lease.Inodes {
		return previous, nil
	}
	// A call may still be using the previous seat, so the collector closes its descriptors.
	s := &seat{dirs: lease.Dirs, generation: lease.Generation, inodes: lease.Inodes, env: r.envFor(lease.Dirs), reads: new(files.Reads), scope: new(scope)}
	if previous != nil && previous.generation == lease.Generation {
		s.reads, s.scope = previous.reads, previous.scope
	}
	if r.config.Workspace.Shared || r.isLocal() {
		s.scope = &r.sharedScope
	}
	var writingErr, readingErr, filesErr error
	s.writing, writingErr = process.NewSandbox(r.access(lease.Dirs, false))
	s.reading, readingErr = process.NewSandbox(r.access(lease.Dirs, true))
	s.files, filesErr = files.Open(lease.Work)
	if err := errors.Join(writingErr, readingErr, filesErr); err != nil {
		s.close()
		return nil, err
	}
	if r.seats.byCaller == nil {
		r.seats.byCaller = map[string]*seat{}
	}
	r.seats.byCaller[caller] = s
	return s, nil
}

func (r *Runner) envFor(dirs workspace.Dirs) environment {
	return r.env.with("HOME="+dirs.Home, "TMPDIR="+dirs.Temp)
}

func (r *Runner) access(dirs workspace.Dirs, readOnly bool) process.Access {
	access := process.Access{Hidden: r.options.Hidden, Writable: []string{dirs.Temp}}
	if !r.isLocal() {
		access.Hidden = append(slices.Clip(access.Hidden), r.options.Workspaces)
		access.Writable = append(access.Writable, dirs.Home)
	}
	if readOnly {
		access.ReadOnly = []string{dirs.Work}
	} else {
		access.Writable = append(access.Writable, dirs.Work)
	}
	return access
}

func (r *Runner) lease(ctx context.Context, caller Caller) (workspace.Lease, error) {
	if r.isLocal() {
		return r.local, nil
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
	r.workspaces = workspace.New(options)
	return nil
}

// openLocalWorkspace keeps the user's HOME, where their toolchains and git identity are.
func (r *Runner) openLocalWorkspace() (err error) {
	r.local.Release = func() {}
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
	ticket := r.queue.admit(dirs.Work)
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
	r.metrics.setups.WithLabelValues(string(result.Status)).Inc()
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
