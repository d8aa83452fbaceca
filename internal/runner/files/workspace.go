// Package files implements the Read, Write, Edit, List and Search built-ins
// within one directory.
package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

// Workspace is a directory that its tools cannot leave. It is safe for concurrent use.
type Workspace struct {
	root *os.Root
	// names are the absolute paths by which a model may know the directory.
	names []string
	// writing lets one change at a time hold a file in memory, and spares this process's calls the wait for a lock.
	writing sync.Mutex
}

// Open opens an existing directory.
func Open(dir string) (*Workspace, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(resolved)
	if err != nil {
		return nil, err
	}
	return &Workspace{root: root, names: []string{absolute, resolved}}, nil
}

// Close releases the directory.
func (w *Workspace) Close() error { return w.root.Close() }

// arguments are those of every file tool. The runner has checked them against the tool's schema.
type arguments struct {
	Path       string `json:"path"`
	Offset     number `json:"offset"`
	Limit      number `json:"limit"`
	Content    string `json:"content"`
	Old        string `json:"old"`
	New        string `json:"new"`
	All        bool   `json:"all"`
	Glob       string `json:"glob"`
	Depth      number `json:"depth"`
	Pattern    string `json:"pattern"`
	IgnoreCase bool   `json:"ignoreCase"`
	Context    number `json:"context"`
	FilesOnly  bool   `json:"filesOnly"`
}

// number is a JSON Schema integer, which may be written as 2.0 or 1e30.
type number float64

func (n number) int() int { return int(min(max(n, math.MinInt32), math.MaxInt32)) }

// or returns the number if it is positive.
func (n number) or(fallback int) int {
	if n >= 1 {
		return n.int()
	}
	return fallback
}

// job is one call.
type job struct {
	*Workspace
	arguments
	reply
	ctx   context.Context
	reads *Reads
	// path is Path within the workspace, with no symlink in it.
	path string
}

var tools = map[catalog.Builtin]func(*job) error{
	catalog.Read:   (*job).read,
	catalog.Write:  (*job).write,
	catalog.Edit:   (*job).edit,
	catalog.List:   (*job).list,
	catalog.Search: (*job).search,
}

// Run calls a file tool. reads is the caller's record of the files that it has seen. The reply stops at the last
// whole line that fits in room, with a note on how to continue.
func (w *Workspace) Run(ctx context.Context, builtin catalog.Builtin, args json.RawMessage, reads *Reads, room Room) call.Result {
	j := &job{Workspace: w, ctx: ctx, reads: reads, reply: reply{room: room}}
	result := call.Result{Status: call.OK}
	if err := j.run(builtin, args); err != nil {
		var note string
		result.Status, note = j.explain(err)
		j.notes = append(j.notes, note)
	}
	result.Content, result.Notes = append([]call.Block{call.TextBlock(string(j.text))}, j.images...), j.notes
	return result
}

func (j *job) run(builtin catalog.Builtin, args json.RawMessage) error {
	tool, ok := tools[builtin]
	if !ok {
		return refuse(call.Failed, "This runner has no file tool called %q.", builtin)
	}
	if err := j.prepare(args); err != nil {
		return err
	}
	return tool(j)
}

// prepare reads the arguments, and resolves the path.
func (j *job) prepare(args json.RawMessage) (err error) {
	if len(args) > 0 {
		if err := json.Unmarshal(args, &j.arguments); err != nil {
			return refuse(call.InvalidArguments, "The arguments do not fit the tool: %v.", err)
		}
	}
	if j.path, err = j.Resolve(j.Path); err != nil {
		return err
	}
	return j.ctx.Err()
}

// refusal is an error in words for the model.
type refusal struct {
	status call.Status
	note   string
}

func (r refusal) Error() string { return r.note }

func refuse(status call.Status, format string, args ...any) error {
	return refusal{status, fmt.Sprintf(format, args...)}
}

func (j *job) explain(err error) (call.Status, string) {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status, r.note
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded) && errors.Is(err, errLocked):
		return call.Timeout, "Nothing was changed, as another change in this directory has not ended. Try again."
	case errors.Is(err, context.DeadlineExceeded):
		return call.Timeout, "Timed out before the end. Narrow the path or the glob."
	case errors.Is(err, context.Canceled):
		return call.Cancelled, "The call was cancelled."
	case errors.Is(err, fs.ErrNotExist):
		return call.Failed, j.path + " does not exist." + j.suggestion()
	}
	// The text around an errno names a system call or a temporary file, which would not help the model.
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return call.Failed, fmt.Sprintf("%s: %v.", j.Path, err)
}
