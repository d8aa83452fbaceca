package files

import (
	"encoding/json"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/toolcrib/toolcrib/internal/call"
)

// Stamp identifies one version of a file, and can be compared. It includes the ctime, which unlike the mtime
// cannot be set back.
type Stamp struct {
	path              string
	inode             uint64
	size              int64
	modified, changed unix.Timespec
}

func stampOf(path string, file *os.File) (Stamp, error) {
	var info unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &info)
	return newStamp(path, &info), err
}

func newStamp(path string, info *unix.Stat_t) Stamp {
	return Stamp{path, info.Ino, info.Size, info.Mtim, info.Ctim}
}

// Stamp returns the present version of the file that a Read's arguments name, if there is one.
func (w *Workspace) Stamp(args json.RawMessage) (Stamp, bool) {
	var a arguments
	if json.Unmarshal(args, &a) != nil {
		return Stamp{}, false
	}
	path, err := w.Resolve(a.Path)
	if err != nil {
		return Stamp{}, false
	}
	return w.stamp(path)
}

func (w *Workspace) stamp(path string) (Stamp, bool) {
	file, _, err := openRegular(w.root, path)
	if err != nil {
		return Stamp{}, false
	}
	defer file.Close()
	stamp, err := stampOf(path, file)
	return stamp, err == nil
}

// rememberedFiles is how many files Reads is sure to remember. It holds at most twice as many.
const rememberedFiles = 2048

// Reads is the version of each file that one caller last read or wrote. The
// zero value is ready, and is safe for concurrent use.
type Reads struct {
	mu            sync.Mutex
	recent, older map[string]Stamp
}

// Note records that the caller has seen a version, such as from a cache.
func (r *Reads) Note(stamp Stamp) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recent == nil || len(r.recent) >= rememberedFiles {
		r.recent, r.older = map[string]Stamp{}, r.recent
	}
	r.recent[stamp.path] = stamp
}

// check refuses a change to a file that the caller has not seen as it is now.
func (r *Reads) check(now Stamp) error {
	path := now.path
	r.mu.Lock()
	defer r.mu.Unlock()
	seen, ok := r.recent[path]
	if !ok {
		seen, ok = r.older[path]
	}
	switch {
	case !ok:
		return refuse(call.Failed, "%s exists, and you have not read it. Read it, then try again.", path)
	case seen != now:
		return refuse(call.Failed, "%s has changed since you read it. Read it again, then try again.", path)
	}
	return nil
}
