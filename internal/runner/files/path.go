package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	// These two are Linux's own limits.
	maxPath  = 4096
	maxLinks = 40
	// maxSteps bounds the names in a path and its symlinks, since each is looked up from the root.
	maxSteps = 512
	// maxScans bounds the directories that are read to find the names in one path.
	maxScans = 16
)

// Resolve follows the symlinks in a path that need not exist, so that a write
// replaces a link's target and not the link, and a file has one name in Reads.
// A name that does not exist stands for the only one that looks the same.
// It is os.Root that keeps a link which changes afterwards from leading outside.
func (w *Workspace) Resolve(name string) (string, error) {
	if len(name) > maxPath || strings.ContainsRune(name, 0) {
		return "", refuse(call.InvalidArguments, "path must be at most %d bytes long, with no NUL character.", maxPath)
	}
	outside := refuse(call.InvalidArguments, "%s is outside the workspace. Use a path relative to %s.", name, w.names[0])
	// Taken literally, this would make a directory named ~, which is dangerous to remove with a shell.
	if strings.HasPrefix(name+"/", "~/") {
		return "", outside
	}
	resolved, links, scans := ".", 0, 0
	for rest, steps := name, 0; rest != ""; steps++ {
		if steps == maxSteps {
			return "", syscall.ENAMETOOLONG
		}
		if path.IsAbs(rest) {
			var inside bool
			if rest, inside = w.relative(rest); !inside {
				return "", outside
			}
			resolved = "."
		}
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		rest = strings.TrimLeft(rest, "/")
		next := path.Join(resolved, part)
		if next == ".." {
			return "", outside
		}
		target, err := w.root.Readlink(next)
		if errors.Is(err, fs.ErrNotExist) && scans < maxScans && (!isASCII(part) || strings.ContainsAny(part, ` '"`)) {
			scans++
			typed := plainName(part)
			if alike := w.namesIn(resolved, func(name string) bool { return name == typed }); len(alike) == 1 && alike[0] != part {
				target, err = alike[0], nil
			}
		}
		if err != nil {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "", syscall.ELOOP
		}
		rest = target + "/" + rest
	}
	return resolved, nil
}

func (w *Workspace) relative(absolute string) (rest string, inside bool) {
	for _, name := range w.names {
		if rest, ok := strings.CutPrefix(absolute+"/", strings.TrimSuffix(name, "/")+"/"); ok {
			return strings.TrimLeft(rest, "/"), true
		}
	}
	return "", false
}

// openRegular opens a file for reading. It never waits, as opening a FIFO would.
func openRegular(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = checkRegular(name, info)
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func checkRegular(name string, info fs.FileInfo) error {
	switch {
	case info.Mode().IsRegular():
		return nil
	case info.IsDir():
		return refuse(call.Failed, "%s is a directory, not a file.", name)
	case info.Mode()&fs.ModeNamedPipe != 0:
		return refuse(call.Failed, "%s is a named pipe, not a file.", name)
	default:
		return refuse(call.Failed, "%s is a device or a socket, not a file.", name)
	}
}

// suggestion names a missing file's neighbours that differ only in case or extension.
func (j *job) suggestion() string {
	if strings.Contains(j.path, "*") {
		return " path takes no wildcards: to list or search by one, use glob."
	}
	stem := func(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }
	dir, wanted := path.Dir(j.path), stem(plainName(path.Base(j.path)))
	similar := j.namesIn(dir, func(name string) bool { return wanted != "" && strings.EqualFold(stem(name), wanted) })
	if len(similar) == 0 {
		return ""
	}
	for i, name := range similar {
		similar[i] = path.Join(dir, name)
	}
	return " Did you mean " + strings.Join(similar, " or ") + "?"
}

// namesIn returns the first three names in dir whose plain form is wanted.
func (w *Workspace) namesIn(dir string, wanted func(plain string) bool) (names []string) {
	_ = eachName(w.root, dir, minBatch, func(name string) error {
		if len(names) < 3 && wanted(plainName(name)) {
			names = append(names, name)
		}
		return nil
	})
	return names
}

// plainName returns a name as one would type it after seeing it listed: with
// composed accents, ordinary spaces and quotes, and no invisible characters.
func plainName(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' }) {
		return name
	}
	return norm.NFC.String(strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Zs, r):
			return ' '
		case unicode.Is(unicode.Cf, r):
			return -1
		case r == '‘' || r == '’':
			return '\''
		case r == '“' || r == '”':
			return '"'
		}
		return r
	}, strings.ToValidUTF8(string(shown(name)), "\uFFFD")))
}

// eachName visits all the names in a directory. It holds one batch at a time, and sorts each.
func eachName(root *os.Root, name string, batch int, visit func(string) error) error {
	dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(batch)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		slices.Sort(names)
		for _, name := range names {
			if err := visit(name); err != nil {
				return err
			}
		}
	}
}
