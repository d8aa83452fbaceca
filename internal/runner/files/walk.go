package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	// maxDepth bounds the descriptors that a walk holds open.
	maxDepth = 128
	// A walk holds up to maxBatch names of a directory, half as many at every
	// fourth level down, and at least minBatch. That bounds its memory.
	maxBatch = 1 << 17
	minBatch = 1 << 10
)

// entry is something that a walk visits.
type entry struct {
	dirent
	// parent is the directory's descriptor, which is open for as long as the visit lasts.
	parent  int
	path    string
	ignored bool
}

// walker visits the job's directory, on several cores, and takes the findings in order of
// name. It follows no symlink, and enters neither .git nor an ignored directory.
type walker struct {
	*job
	// ctx also ends once the reply is full.
	ctx   context.Context
	depth int
	// glob is nil, or picks the entries to visit. It picks no ignored one.
	glob    *glob
	exclude bool
	visit   func(*branch, entry)

	sawIgnored atomic.Bool
	cores      int32
	// held is the cost of all that the walk's branches hold open: see maxHeld.
	held atomic.Int64
}

func (j *job) newWalker(depth int) (*walker, error) {
	w := &walker{job: j, depth: min(depth, maxDepth)}
	if j.Glob == "" {
		return w, nil
	}
	pattern, exclude := strings.CutPrefix(j.Glob, "!")
	if rest, inside := j.relative(pattern); inside {
		pattern = "/" + rest
	} else if rest, dotted := strings.CutPrefix(pattern, "./"); dotted {
		pattern = "/" + rest
	}
	glob, err := parseGlob(plainName(strings.TrimSuffix(pattern, "/")), true)
	if err != nil {
		return nil, refuse(call.InvalidArguments, "glob is not valid: %v.", err)
	}
	w.glob, w.exclude = glob, exclude
	return w, nil
}

// walk calls visit from many goroutines, and take from its own, until take returns an error.
func (w *walker) walk(visit func(*branch, entry), take func(finding) error) error {
	top, err := w.root.OpenFile(w.path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer top.Close()
	w.visit = visit
	return w.start(func(b *branch) error {
		return b.enter(entry{dirent: dirent{name: "."}, parent: int(top.Fd()), path: w.path}, b.inherited(), 1)
	}, take)
}

// start does work in a first branch, and gives its findings to take.
func (w *walker) start(work func(*branch) error, take func(finding) error) error {
	ctx, stop := context.WithCancel(w.job.ctx)
	defer stop()
	w.ctx, w.cores = ctx, int32(min(runtime.GOMAXPROCS(0), maxCores))
	var stopped error
	incomplete := 0
	b := &branch{walker: w, emit: func(f finding) error {
		switch {
		case ctx.Err() != nil:
		case f.kind == unreadable:
			incomplete++
		default:
			if stopped = take(f); stopped != nil {
				stop()
			}
		}
		return ctx.Err()
	}}
	working.Add(1)
	defer working.Add(-1)
	err := work(b)
	if incomplete > 0 {
		w.notef("%s could not be read whole.", count(incomplete, "path"))
	}
	return cmp.Or(stopped, err, ctx.Err())
}

// directory is one that a walk has open.
type directory struct {
	fd    int
	path  string
	rules ignores
	depth int
}

// dirent is as much of an entry as reading its directory gives.
type dirent struct {
	name string
	kind fs.FileMode
}

// enter walks a directory, to which the rules from above it apply.
func (b *branch) enter(e entry, rules ignores, depth int) error {
	fd, err := openAt(e.parent, e.name, syscall.O_DIRECTORY)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), e.path)
	defer file.Close()
	dir, size := &directory{fd, e.path, rules, depth}, max(maxBatch>>(depth/4), minBatch)
	for first, more := true, true; more && b.ctx.Err() == nil; first = false {
		batch, err := readBatch(file, size)
		if err != nil {
			return err
		}
		more = len(batch) == size
		if first && (more || slices.ContainsFunc(batch, func(d dirent) bool { return d.name == ignoreFile })) {
			dir.rules = b.readIgnores(rules, dir.path)
		}
		// Whoever names a directory such as .venv, which ignores itself, wants to see what it holds.
		if depth == 1 && dir.path != "." && dir.rules.ignoreAll(dir.path) {
			dir.rules = nil
		}
		b.held.Add(int64(len(batch)))
		b.run(len(batch), func(b *branch, i int) { b.step(dir, batch[i]) })
		b.held.Add(-int64(len(batch)))
	}
	return nil
}

// readBatch returns a directory's next entries in order of name. They are fewer than size only at its end.
func readBatch(dir *os.File, size int) ([]dirent, error) {
	entries, err := dir.ReadDir(size)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	batch := make([]dirent, len(entries))
	for i, e := range entries {
		batch[i] = dirent{e.Name(), e.Type()}
	}
	slices.SortFunc(batch, func(a, b dirent) int { return strings.Compare(a.name, b.name) })
	return batch, nil
}

func (b *branch) step(dir *directory, d dirent) {
	e := entry{dirent: d, parent: dir.fd, path: d.name}
	if dir.path != "." {
		e.path = dir.path + "/" + d.name
	}
	if e.ignored = dir.rules.ignore(b.ctx, e.path, e.kind.IsDir()); e.ignored {
		setOnce(&b.sawIgnored)
	}
	e.ignored = e.ignored || e.name == ".git"
	matched := b.glob != nil && b.globMatches(e)
	if b.exclude && matched {
		return
	}
	if b.glob == nil || !e.ignored && (matched || b.exclude) {
		b.visit(b, e)
	}
	if !e.kind.IsDir() || e.ignored {
		return
	}
	var err error
	if dir.depth < b.depth {
		err = b.enter(e, dir.rules, dir.depth+1)
	}
	if dir.depth == maxDepth || err != nil && !errors.Is(err, fs.ErrNotExist) {
		_ = b.emit(finding{kind: unreadable})
	}
}

func (w *walker) globMatches(e entry) bool {
	if w.glob.byName {
		return w.glob.matches(plainName(e.name))
	}
	// Models write globs relative to the workspace as often as relative to path, so both match.
	return w.glob.matches(plainName(e.path)) || w.path != "." && w.glob.matches(plainName(below(w.path, e.path)))
}

// setOnce does not write to a flag that is set, which would take its memory from the other cores each time.
func setOnce(flag *atomic.Bool) {
	if !flag.Load() {
		flag.Store(true)
	}
}

// noteNothing says that nothing was found, and whether anything was skipped.
func (w *walker) noteNothing(nothing string) {
	if w.sawIgnored.Load() {
		nothing += " What git ignores was skipped: name it as the path to look there."
	}
	w.notef("%s", nothing)
}
