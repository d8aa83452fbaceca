package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/files"
	"github.com/toolcrib/toolcrib/internal/runner/process"
)

// Local is a user's own directory, in which every call works. It gets no
// setup, and keeps the user's HOME, where their toolchains and git identity are.
type Local struct {
	dirs Dirs
	open opened
}

// NewLocal returns the Provider for an existing directory.
func NewLocal(dir string) (*Local, error) {
	work, err := existingDir(dir)
	if err != nil {
		return nil, err
	}
	temp, err := os.MkdirTemp("", "toolcrib-")
	if err != nil {
		return nil, err
	}
	return &Local{dirs: Dirs{Work: work, Home: cmp.Or(os.Getenv("HOME"), temp), Temp: temp}, open: opened{
		access: func(d Dirs) process.Access { return process.Access{Writable: []string{d.Temp}} },
		// The user's own editor tells the runner nothing.
		version:  (*files.Workspace).Version,
		byCaller: map[string]*Workspace{},
	}}, nil
}

// Open follows a directory that the user has made anew, and a TMPDIR that a cleaner has removed.
func (l *Local) Open(context.Context, call.Caller) (*Workspace, func(), error) {
	unlock(l.dirs.Work)
	var work syscall.Stat_t
	if err := syscall.Stat(l.dirs.Work, &work); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", l.dirs.Work, err)
	}
	if err := os.MkdirAll(l.dirs.Temp, 0o700); err != nil {
		return nil, nil, err
	}
	w, err := l.open.get("", Lease{Dirs: l.dirs, Inodes: Inodes{Work: work.Ino, Temp: inode(l.dirs.Temp)}})
	return w, func() {}, err
}

// OpenForServer returns the same workspace as Open.
func (l *Local) OpenForServer(ctx context.Context) (*Workspace, error) {
	w, _, err := l.Open(ctx, call.Caller{})
	return w, err
}

// Close removes the TMPDIR.
func (l *Local) Close() { _ = os.RemoveAll(l.dirs.Temp) }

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
