package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

// Dir returns the Source for a directory.
func Dir(path string) Source {
	return func(name string) ([]byte, error) { return fs.ReadFile(os.DirFS(path), name) }
}

// with returns a Source in which some files have the given content.
func (read Source) with(files Files) Source {
	return func(name string) ([]byte, error) {
		if content, given := files[name]; given {
			return content, nil
		}
		return read(name)
	}
}

func readAll(read Source, names []string) (files Files, err error) {
	files = Files{}
	for _, name := range names {
		if files[name], err = readPresent(read, name); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Write puts files in a directory, each one atomically, and the files that
// vouch for others last.
func (f Files) Write(dir string) error {
	for _, writeIndexes := range []bool{false, true} {
		for name, data := range f {
			folder, base := filepath.Split(filepath.Join(dir, name))
			if isIndex := base == ManifestFile || base == GrantsFile; isIndex != writeIndexes {
				continue
			}
			if err := os.MkdirAll(filepath.Clean(folder), 0o755); err != nil {
				return err
			}
			temporary := filepath.Join(folder, "."+base+".tmp")
			if err := os.WriteFile(temporary, data, 0o644); err != nil {
				return err
			}
			if err := os.Rename(temporary, filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// pollInterval covers a node that has run out of inotify instances.
const pollInterval = time.Second

// Watch calls load whenever the file indexFile in dir, or one of moreIndexes, differs from the one
// last loaded, starting at once, until ctx ends. When load fails, Watch tries
// again at the next change and every second, and reports each new error once.
// A missing index is reported as ErrIncomplete.
func Watch(ctx context.Context, dir, indexFile string, load func(Source) error, report func(error), moreIndexes ...string) {
	var changes <-chan fsnotify.Event
	var overflows <-chan error
	// The kubelet swaps a symlink to update a mount, so only the directory can be watched.
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer func() { _ = watcher.Close() }()
		changes, overflows, err = watcher.Events, watcher.Errors, watcher.Add(dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		report(fmt.Errorf("cannot watch %s, so it is read every second: %w", dir, err))
	}
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()

	read := Dir(dir)
	indexes := append([]string{indexFile}, moreIndexes...)
	var loaded Files
	var reported string
	for {
		current, err := readAll(read, indexes)
		if err == nil && !maps.EqualFunc(current, loaded, bytes.Equal) {
			// Were the index read again, a newer one could be loaded and this one remembered.
			err = load(read.with(current))
		}
		if err == nil {
			loaded, reported = current, ""
		} else {
			// Whatever comes next is loaded, even if it is the same index again.
			loaded = nil
			if err.Error() != reported {
				reported = err.Error()
				report(err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-changes:
		case <-overflows: //nolint:errcheck // Lost events do no harm, as the index is read again.
		case <-ticker.C:
		}
	}
}
