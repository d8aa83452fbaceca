package files

import (
	"crypto/rand"
	"errors"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path"
	"time"
)

const (
	lockName = ".toolcrib-lock"
	// staleLock is the age at which a lock is taken to belong to a runner that died.
	staleLock = 20 * time.Second
)

// draft is the next version of a file. It is the only entry of a lock directory
// beside that file, and whoever has it may change the file.
//
// The lock is a directory because mkdir is atomic on a network file system,
// where flock may hold on one node only. Breaking a lock removes its draft, so a
// holder that was only slow fails to rename it, and overwrites nothing.
type draft struct {
	*os.File
	root *os.Root
	path string
}

// lock waits until no other call, in any process, is changing a file in the job's directory.
func (j *job) lock() (*draft, error) {
	dir := path.Join(path.Dir(j.path), lockName)
	for j.ctx.Err() == nil {
		err := j.root.Mkdir(dir, 0o777)
		if err == nil {
			if d, err := newDraft(j.root, dir); d != nil || err != nil {
				return d, err
			}
		} else if !errors.Is(err, fs.ErrExist) {
			return nil, err
		} else if info, err := j.root.Lstat(dir); err == nil && time.Since(info.ModTime()).Abs() > staleLock {
			_ = j.root.RemoveAll(dir) // If this fails, the call times out below.
		}
		time.Sleep(mathrand.N(10 * time.Millisecond)) //nolint:gosec // The delay only spreads out retries.
	}
	return nil, errors.Join(errLocked, j.ctx.Err())
}

var errLocked = errors.New("locked")

// newDraft returns nil if the lock was broken or taken over since dir was made.
func newDraft(root *os.Root, dir string) (d *draft, err error) {
	d = &draft{root: root, path: path.Join(dir, rand.Text())}
	entries := 0
	if d.File, err = root.OpenFile(d.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err == nil {
		err = eachName(root, dir, 2, func(string) error { entries++; return nil })
	}
	if err == nil && entries == 1 {
		return d, nil
	}
	d.unlock()
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return nil, err
}

// unlock discards the draft, unless it was renamed. A directory that holds another's draft stays.
func (d *draft) unlock() {
	_ = d.Close()
	_ = d.root.Remove(d.path)
	_ = d.root.Remove(path.Dir(d.path))
}
