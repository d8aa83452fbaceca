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

	"github.com/toolcrib/toolcrib/internal/call"
)

// Linux's own limits.
const (
	maxPath  = 4096
	maxLinks = 40
)

// resolve follows the symlinks in a path that need not exist, so that a write
// replaces a link's target and not the link, and a file has one name in Reads.
// It is os.Root that keeps a link which changes afterwards from leading outside.
func (w *Workspace) resolve(name string) (string, error) {
	if len(name) > maxPath || strings.ContainsRune(name, 0) {
		return "", refuse(call.InvalidArguments, "path must be at most %d bytes long, with no NUL character.", maxPath)
	}
	outside := refuse(call.InvalidArguments, "%s is outside the workspace. Use a path relative to %s.", name, w.names[0])
	// Taken as it is, this would make a directory that is dangerous to remove with a shell.
	if strings.HasPrefix(name+"/", "~/") {
		return "", outside
	}
	resolved, links := ".", 0
	for rest := name; rest != ""; {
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
	dir, base := path.Dir(j.path), path.Base(j.path)
	entries, _, _ := readDir(j.root, dir)
	var similar []string
	for _, entry := range entries {
		if stem(base) != "" && strings.EqualFold(stem(entry.Name()), stem(base)) {
			similar = append(similar, path.Join(dir, entry.Name()))
		}
	}
	if len(similar) == 0 {
		return ""
	}
	return " Did you mean " + strings.Join(similar[:min(len(similar), 3)], " or ") + "?"
}

// maxEntries bounds the memory that one directory can take.
const maxEntries = 50_000

// readDir returns a directory's entries by name, and whether those are all.
func readDir(root *os.Root, name string) (entries []fs.DirEntry, whole bool, err error) {
	dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, false, err
	}
	defer dir.Close()
	entries, err = dir.ReadDir(maxEntries + 1)
	whole = len(entries) <= maxEntries && (err == nil || errors.Is(err, io.EOF))
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, whole, nil
}
