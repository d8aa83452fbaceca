// Package workspace makes, prepares and removes the directories in which a
// runner's callers work. Under the root:
//
//	pods/UID/work        the pod's workspace, unless it is shared
//	pods/UID/home, tmp   its HOME and TMPDIR
//	shared               the shared workspace
//	.toolcrib-runner     the home and tmp of its setup, and of an MCP server
//
// The records beside each home let another replica, or this one after a
// restart, carry on.
package workspace

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Dirs are where one caller's commands run.
type Dirs struct {
	Work, Home, Temp string
}

// Options configure a Manager.
type Options struct {
	Root string
	// Shared gives every caller the same Work.
	Shared bool
	// Given, if set, is that Work: a directory outside Root, which is used as it is.
	Given string
	// Setup, if not nil, prepares a new Work. No caller's context reaches it.
	Setup func(context.Context, Dirs) error
	// Forget is told of each caller whose directories were removed.
	Forget func(uid string)
	Logger *slog.Logger
}

// Manager owns the directories under one root. It is safe for concurrent use.
type Manager struct {
	options Options
	// background ends the setups and the collector.
	background context.Context
	cancel     context.CancelFunc
	tasks      sync.WaitGroup
	changed    chan struct{}
	shared     *site

	mu     sync.Mutex
	pods   map[string]*site
	census census
}

// New returns a Manager, which makes nothing until it is asked for a lease.
func New(options Options) *Manager {
	m := &Manager{options: options, changed: make(chan struct{}, 1), pods: map[string]*site{}}
	m.background, m.cancel = context.WithCancel(context.Background())
	m.shared = newSite(filepath.Join(options.Root, ownDir), cmp.Or(options.Given, filepath.Join(options.Root, "shared")))
	m.tasks.Go(m.collect)
	return m
}

// Close ends any setup that is running, and removes nothing.
func (m *Manager) Close() {
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.tasks.Wait()
}

// Lease is the use of a caller's directories, which stay until it is released.
type Lease struct {
	Dirs
	// Generation changes whenever a Manager makes Work anew.
	Generation string
	Inodes     Inodes
	Release    func()
}

// Inodes are those of a lease's Dirs. One changes when its directory is
// replaced, and whatever was opened on the old one is then useless.
type Inodes struct {
	Work, Home, Temp uint64
}

// Lease waits until the directories of the pod, whose token dates from issued, are ready.
func (m *Manager) Lease(ctx context.Context, uid string, issued time.Time) (Lease, error) {
	if uid == "" || strings.ContainsAny(uid, "./") {
		return Lease{}, fmt.Errorf("%q cannot name a directory", uid)
	}
	own := m.hold(uid)
	working := own
	if m.options.Shared {
		working = m.shared
	}
	lease := Lease{Dirs: own.Dirs, Release: func() { m.release(own) }}
	lease.Work = working.Work
	var err error
	if lease.Inodes = own.homeInodes(); lease.Inodes.Home == 0 || lease.Inodes.Temp == 0 {
		err = m.enter(uid, own, issued)
		lease.Inodes = own.homeInodes()
	}
	var work prepared
	if err == nil {
		work, err = m.await(ctx, working)
	}
	if err != nil {
		lease.Release()
		return Lease{}, err
	}
	lease.Generation, lease.Inodes.Work = work.generation, work.inode
	return lease, nil
}

// Shared waits until the shared workspace is ready, for a process that serves every caller.
func (m *Manager) Shared(ctx context.Context) (Dirs, error) {
	if err := m.shared.makeHome(); err != nil {
		return Dirs{}, err
	}
	_, err := m.await(ctx, m.shared)
	return m.shared.Dirs, err
}

func (m *Manager) hold(uid string) *site {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.pods[uid]
	if s == nil {
		s = newSite(m.podDir(uid), filepath.Join(m.podDir(uid), "work"))
		m.pods[uid] = s
	}
	s.users++
	return s
}

func (m *Manager) release(s *site) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s.users--
}

func (m *Manager) podDir(uid string) string { return filepath.Join(m.options.Root, "pods", uid) }

func (m *Manager) latestCensus() census {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.census
}

// enter makes the pod's HOME and TMPDIR, and notes when it was alive.
func (m *Manager) enter(uid string, s *site, issued time.Time) error {
	proof := life{IssuedAt: issued}
	if census := m.latestCensus(); census.has(uid) {
		proof = life{ListedAt: census.asOf}
	}
	// The record comes first, so that a crash leaves nothing that could never be removed.
	if err := os.MkdirAll(s.base, dirMode); err != nil {
		return err
	}
	if err := writeRecord(s.base, lifeRecord, proof); err != nil {
		return err
	}
	return s.makeHome()
}

// await returns once the site's workspace is prepared. All the calls that
// arrive meanwhile wait for one attempt, which none of them can cancel.
func (m *Manager) await(ctx context.Context, s *site) (prepared, error) {
	if s.Work == m.options.Given {
		return prepared{generation: "given"}, nil // It is never made anew.
	}
	m.mu.Lock()
	a := s.attempt
	m.mu.Unlock()
	if a == nil || a.isSpent(s) {
		a = m.begin(s, a)
	}
	select {
	case <-a.done:
		return a.prepared, a.err
	case <-ctx.Done():
		return prepared{}, ctx.Err()
	}
}

// begin starts an attempt in place of spent, unless another call has done so.
func (m *Manager) begin(s *site, spent *attempt) *attempt {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.attempt != spent {
		return s.attempt
	}
	a := &attempt{done: make(chan struct{})}
	s.attempt = a
	if a.err = m.background.Err(); a.err != nil {
		close(a.done)
		return a
	}
	s.users++
	m.tasks.Go(func() {
		defer close(a.done)
		defer m.release(s)
		a.prepared, a.err = s.prepare(m.background, m.options.Setup)
	})
	return a
}
