package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// maxVersioned is where looking at every file costs more than most commands.
const maxVersioned = 20_000

// Version returns a value that changes when any file does, ignored ones too.
// There is none for a workspace of too many files.
func (w *Workspace) Version() (string, bool) {
	digest, seen := sha256.New(), 0
	err := filepath.WalkDir(w.names[1], func(path string, entry fs.DirEntry, err error) error {
		if seen++; seen > maxVersioned {
			return errors.New("too many files")
		}
		// A directory's own times are left out: git status moves them, with a lock that it removes again.
		var info unix.Stat_t
		if err == nil && !entry.IsDir() {
			err = unix.Lstat(path, &info)
		}
		fmt.Fprintln(digest, newStamp(path, &info), err)
		return nil
	})
	return string(digest.Sum(nil)), err == nil
}
