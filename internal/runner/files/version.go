package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"

	"golang.org/x/sys/unix"
)

// maxVersioned is the number of files above which checking them all costs more than running most commands.
const maxVersioned = 20_000

// Version returns a value that changes when any file does, ignored ones too.
// There is none for a workspace of too many files, or of paths that are too long.
func (w *Workspace) Version() (string, bool) {
	digest, seen := sha256.New(), 0
	for dirs := []string{"."}; len(dirs) > 0; dirs = dirs[1:] {
		err := eachName(w.root, dirs[0], maxVersioned, func(name string) error {
			name = path.Join(dirs[0], name)
			var info unix.Stat_t
			err := unix.Lstat(path.Join(w.names[1], name), &info)
			if seen++; seen > maxVersioned || len(name) > maxPath/4 {
				return errFull
			}
			// A directory's own times are left out: git status moves them, with a lock that it removes again.
			if info.Mode&unix.S_IFMT == unix.S_IFDIR {
				dirs, info = append(dirs, name), unix.Stat_t{}
			}
			fmt.Fprintln(digest, newStamp(name, &info), err)
			return nil
		})
		if errors.Is(err, errFull) {
			return "", false
		}
		fmt.Fprintln(digest, err)
	}
	return string(digest.Sum(nil)), true
}
