package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/files"
	"github.com/toolcrib/toolcrib/internal/runner/process"
)

// Provider gives callers their workspaces.
type Provider interface {
	// Open waits until the caller's workspace is ready. It stays until release is called.
	Open(ctx context.Context, caller call.Caller) (w *Workspace, release func(), err error)
	// OpenForServer returns the workspace of a stdio MCP server, which serves every caller.
	OpenForServer(ctx context.Context) (*Workspace, error)
}

// Workspace is a caller's directories, open for its tools.
type Workspace struct {
	Dirs
	// Sandbox keeps a command to the directories, and ReadOnlySandbox also keeps it from changing Work.
	Sandbox, ReadOnlySandbox *process.Sandbox
	Reads                    *files.Reads
	*Tree
	inodes Inodes
}

// Tree is what the callers who share a working directory have in common.
type Tree struct {
	// Generation changes whenever the directory is made anew.
	Generation string
	Files      *files.Workspace
	Writes     Writes
	// Version changes when somebody other than this runner changes a file. It
	// reports false if there is no way to tell.
	Version func() (string, bool)
	inode   uint64
}

// Env returns the variables that name the directories.
func (d Dirs) Env() []string { return []string{"HOME=" + d.Home, "TMPDIR=" + d.Temp} }

type contextKey struct{}

// NewContext returns a context that carries a call's workspace to its back end.
func NewContext(ctx context.Context, w *Workspace) context.Context {
	return context.WithValue(ctx, contextKey{}, w)
}

// FromContext returns the call's workspace, or nil if its back end needs none.
func FromContext(ctx context.Context) *Workspace {
	w, _ := ctx.Value(contextKey{}).(*Workspace)
	return w
}

// opened keeps each caller's Workspace for as long as its directories are the same ones.
type opened struct {
	// access says what a command may use, beside the working directory.
	access  func(Dirs) process.Access
	version func(*files.Workspace) (string, bool)

	mu       sync.Mutex
	byCaller map[string]*Workspace
}

// get opens the directories again if any is new. A call may still be using the
// old ones, so the garbage collector is left to close their descriptors.
func (o *opened) get(caller string, lease Lease) (w *Workspace, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	previous := o.byCaller[caller]
	if previous != nil && previous.inodes == lease.Inodes && previous.Generation == lease.Generation {
		return previous, nil
	}
	w = &Workspace{Dirs: lease.Dirs, Reads: new(files.Reads), inodes: lease.Inodes}
	if w.Tree, err = o.tree(lease); err != nil {
		return nil, err
	}
	if previous != nil && previous.Tree == w.Tree {
		w.Reads = previous.Reads
	}
	if err := w.confine(o.access(lease.Dirs)); err != nil {
		return nil, err
	}
	o.byCaller[caller] = w
	return w, nil
}

func (o *opened) tree(lease Lease) (*Tree, error) {
	for _, other := range o.byCaller {
		if other.Work == lease.Work && other.inode == lease.Inodes.Work && other.Generation == lease.Generation {
			return other.Tree, nil
		}
	}
	dir, err := files.Open(lease.Work)
	return &Tree{Generation: lease.Generation, Files: dir, inode: lease.Inodes.Work, Version: func() (string, bool) { return o.version(dir) }}, err
}

func (o *opened) forget(caller string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.byCaller, caller)
}

func (w *Workspace) confine(access process.Access) (err error) {
	writing := access
	writing.Writable = append(slices.Clip(access.Writable), w.Work)
	if w.Sandbox, err = process.NewSandbox(writing); err != nil {
		return err
	}
	access.ReadOnly = []string{w.Work}
	w.ReadOnlySandbox, err = process.NewSandbox(access)
	return err
}

// unlock gives the runner back its rights to directories, outermost first,
// which a command such as chmod -R 644 . has taken away.
func unlock(dirs ...string) {
	for _, dir := range dirs {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() && info.Mode()&0o700 != 0o700 {
			_ = os.Chmod(dir, info.Mode()|0o700) // If the directory is another user's, the call will say so.
		} else if errors.Is(err, fs.ErrNotExist) {
			return
		}
	}
}

// SetupFunc runs the setup command in a new workspace.
type SetupFunc func(context.Context, *Workspace) error

// SetupError is a setup command that failed, as the model should read of it.
type SetupError struct{ Result call.Result }

func (*SetupError) Error() string { return "the workspace's setup failed" }
