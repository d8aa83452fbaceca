// Package workspace makes, prepares and opens the directories in which a runner's tools work.
package workspace

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/files"
	"github.com/toolcrib/toolcrib/internal/runner/process"
)

// Workspace is the directories, open for tools.
type Workspace struct {
	Dirs
	// Sandbox keeps a command out of the hidden directories, and ReadOnlySandbox also keeps it from changing Work.
	Sandbox, ReadOnlySandbox *process.Sandbox
	Files                    *files.Workspace
	Writes                   Writes
	// Generation changes whenever Work is made anew.
	Generation string

	layout *Layout
	// inodes change when a directory is replaced, and whatever was opened on the old one is then useless.
	inodes [3]uint64
}

// Version changes when somebody other than this runner changes a file. It reports false if there is no way to tell.
func (w *Workspace) Version() (string, bool) { return w.layout.version(w.Files) }

// SetupFunc runs the setup command in a new workspace.
type SetupFunc func(context.Context, *Workspace) error

// SetupError is a setup command that failed, as the model should read of it.
type SetupError struct{ Result call.Result }

func (*SetupError) Error() string { return "the workspace's setup failed" }

// Manager keeps one workspace open. It is safe for concurrent use.
type Manager struct {
	Layout
	// open ends a setup when the manager is closed.
	open   context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	mu      sync.Mutex
	attempt *attempt
}

// attempt is one try at opening the workspace. Its fields are set before done is closed.
type attempt struct {
	done      chan struct{}
	workspace *Workspace
	err       error
}

// New returns a Manager, which makes nothing until Open is called.
func New(layout Layout) *Manager {
	m := &Manager{Layout: layout}
	m.open, m.cancel = context.WithCancel(context.Background())
	return m
}

// Close ends any setup that is running, and removes nothing.
func (m *Manager) Close() {
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.tasks.Wait()
}

// Open waits until the workspace is ready. setup may be nil. All the calls
// that arrive meanwhile wait for one attempt, which none of them can cancel.
func (m *Manager) Open(ctx context.Context, setup SetupFunc) (*Workspace, error) {
	a := m.current(setup)
	select {
	case <-a.done:
		return a.workspace, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// current starts another attempt if the last one failed, or if a directory has since been removed or
// replaced. A call may still be using the old one, so the garbage collector is left to close its descriptors.
func (m *Manager) current(setup SetupFunc) *attempt {
	m.mu.Lock()
	defer m.mu.Unlock()
	unlock(m.root)
	unlock(m.records)
	inodes := m.unlockDirs()
	if last := m.attempt; last != nil {
		select {
		case <-last.done:
			if last.err == nil && last.workspace.inodes == inodes {
				return last
			}
		default:
			return last
		}
	}
	a := &attempt{done: make(chan struct{})}
	m.attempt = a
	if a.err = m.open.Err(); a.err != nil {
		close(a.done)
		return a
	}
	m.tasks.Go(func() {
		defer close(a.done)
		a.workspace, a.err = m.openDirs(setup)
	})
	return a
}

func (l *Layout) unlockDirs() [3]uint64 {
	return [3]uint64{unlock(l.Work), unlock(l.Home), unlock(l.Temp)}
}

func (m *Manager) openDirs(setup SetupFunc) (w *Workspace, err error) {
	if err := errors.Join(os.MkdirAll(m.Home, dirMode), os.MkdirAll(m.Temp, dirMode)); err != nil {
		return nil, err
	}
	var generation string
	if m.records != "" {
		if generation, err = m.prepare(m.open, setup); err != nil {
			return nil, err
		}
	}
	if w, err = m.confined(); err != nil {
		return nil, err
	}
	w.Generation = generation
	w.Files, err = files.Open(m.Work)
	return w, err
}

func (l *Layout) confined() (w *Workspace, err error) {
	w = &Workspace{Dirs: l.Dirs, layout: l, inodes: l.unlockDirs()}
	if w.Sandbox, err = process.NewSandbox(process.Access{Hidden: l.Hidden}); err != nil {
		return nil, err
	}
	w.ReadOnlySandbox, err = process.NewSandbox(process.Access{Hidden: l.Hidden, ReadOnly: []string{l.Work}, Writable: []string{l.Temp}})
	return w, err
}
