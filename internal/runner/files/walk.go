package files

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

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

// entry is something that a walk found.
type entry struct {
	fs.FileInfo
	// parent is open for as long as the visit lasts.
	parent  *os.Root
	path    string
	ignored bool
}

// walker visits the job's directory in order of name. It follows no symlink, and
// enters neither .git nor an ignored directory.
type walker struct {
	*job
	depth int
	// glob is nil, or picks the entries to visit. It picks no ignored one.
	glob    *glob
	exclude bool
	visit   func(entry) error

	sawIgnored bool
	// incomplete counts the files and directories that could not be read whole.
	incomplete int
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

func (w *walker) walk(visit func(entry) error) error {
	w.visit = visit
	err := w.enter(w.root, w.path, w.path, w.inherited(), 1)
	if w.incomplete > 0 {
		w.notef("%s could not be read whole.", count(w.incomplete, "path"))
	}
	return err
}

// enter walks the directory called name in parent, and dir in the workspace.
func (w *walker) enter(parent *os.Root, name, dir string, rules ignores, depth int) error {
	root, err := parent.OpenRoot(name + "/.") // The dot keeps a named pipe from being opened.
	var stopped error
	if err == nil {
		defer root.Close()
		rules = w.readIgnores(rules, dir, root, ".gitignore")
		// Whoever names a directory such as .venv, which ignores itself, wants to see what it holds.
		if depth == 1 && dir != "." && rules.ignoreAll(dir) {
			rules = nil
		}
		err = eachName(root, ".", max(maxBatch>>(depth/4), minBatch), func(name string) error {
			if info, err := root.Lstat(name); err == nil {
				stopped = w.step(entry{FileInfo: info, parent: root, path: path.Join(dir, name)}, rules, depth)
			} else if !errors.Is(err, fs.ErrNotExist) {
				w.incomplete++
			}
			return stopped
		})
	}
	if err == nil || stopped != nil || depth == 1 {
		return err
	}
	w.incomplete++
	return nil
}

func (w *walker) step(e entry, rules ignores, depth int) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	e.ignored = rules.ignore(w.ctx, e.path, e.IsDir())
	w.sawIgnored = w.sawIgnored || e.ignored
	e.ignored = e.ignored || e.Name() == ".git"
	// Models write globs relative to the workspace as often as relative to path, so both match.
	matched := w.glob != nil && (w.glob.matches(plainName(below(w.path, e.path))) || w.glob.matches(plainName(e.path)))
	if w.exclude && matched {
		return nil
	}
	if w.glob == nil || !e.ignored && (matched || w.exclude) {
		if err := w.visit(e); err != nil {
			return err
		}
	}
	if !e.IsDir() || e.ignored {
		return nil
	}
	if depth < w.depth {
		return w.enter(e.parent, e.Name(), e.path, rules, depth+1)
	}
	if depth == maxDepth {
		w.incomplete++
	}
	return nil
}

// noteNothing says that nothing was found, and whether anything was skipped.
func (w *walker) noteNothing(nothing string) {
	if w.sawIgnored {
		nothing += " What git ignores was skipped: name it as the path to look there."
	}
	w.notef("%s", nothing)
}

// shown returns a path on one line, with nothing in it that a terminal would obey.
func shown(path string) []byte { return appendVisible(nil, []byte(path)) }
