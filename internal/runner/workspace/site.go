package workspace

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// dirMode admits the group, which is how a volume lets in a runner whose user has changed.
const dirMode = 0o770

// site is a workspace, and the directory that holds its records, a HOME and a TMPDIR.
type site struct {
	Dirs
	base string

	// The Manager's mutex guards the latest attempt, and the count of the
	// leases and setups that the directories must outlast.
	attempt *attempt
	users   int
}

func newSite(base, work string) *site {
	return &site{base: base, Dirs: Dirs{Work: work, Home: filepath.Join(base, "home"), Temp: filepath.Join(base, "tmp")}}
}

// attempt is one try at preparing a site. Its fields are set before done is closed.
type attempt struct {
	done       chan struct{}
	generation string
	// record is the file that the generation came from.
	record fs.FileInfo
	err    error
}

// isSpent reports whether the attempt failed, or what it made has since been
// removed by a command or replaced by another replica.
func (a *attempt) isSpent(s *site) bool {
	select {
	case <-a.done:
	default:
		return false
	}
	if a.err != nil || !isDir(s.Work) {
		return true
	}
	record, err := os.Stat(filepath.Join(s.base, stateRecord))
	return err != nil || !os.SameFile(record, a.record) || !record.ModTime().Equal(a.record.ModTime())
}

const stateRecord = "workspace.json"

type state struct {
	Generation string `json:"generation,omitempty"`
	// Unfinished says that the workspace holds only what a setup left, and may be emptied.
	Unfinished bool `json:"unfinished,omitempty"`
}

func (s *site) inodes() [2]uint64 { return [2]uint64{inode(s.Home), inode(s.Temp)} }

func (s *site) makeHome() error {
	return errors.Join(os.MkdirAll(s.Home, dirMode), os.MkdirAll(s.Temp, dirMode))
}

// prepare finds the workspace ready or makes it so, while other replicas wait.
func (s *site) prepare(ctx context.Context, setup func(context.Context, Dirs) error) (string, fs.FileInfo, error) {
	if err := s.makeHome(); err != nil {
		return "", nil, err
	}
	lock, err := lockFile(ctx, filepath.Join(s.base, "lock"))
	if err != nil {
		return "", nil, err
	}
	defer lock.Close()

	var current state
	if err := readRecord(s.base, stateRecord, &current); err != nil {
		return "", nil, err
	}
	if current.Generation == "" || !isDir(s.Work) {
		// Files that were put on a claim beforehand are somebody's work: they are used as they are.
		if current.Unfinished && setup != nil || !hasContent(s.Work) {
			if err := s.makeAnew(ctx, setup); err != nil {
				return "", nil, err
			}
		}
		current = state{Generation: rand.Text()}
		if err := writeRecord(s.base, stateRecord, current); err != nil {
			return "", nil, err
		}
	}
	record, err := os.Stat(filepath.Join(s.base, stateRecord))
	return current.Generation, record, err
}

// hasContent takes a directory that cannot be read to have some.
func hasContent(dir string) bool {
	entries, err := os.ReadDir(dir)
	return isDir(dir) && (err != nil || len(entries) > 0)
}

// makeAnew runs setup at the final path, since what it installs may remember where it is.
func (s *site) makeAnew(ctx context.Context, setup func(context.Context, Dirs) error) error {
	if err := writeRecord(s.base, stateRecord, state{Unfinished: true}); err != nil {
		return err
	}
	if err := removeTree(s.Work); err != nil {
		return err
	}
	if err := os.Mkdir(s.Work, dirMode); err != nil || setup == nil {
		return err
	}
	return setup(ctx, s.Dirs)
}

// lockPoll is how often a replica asks for a lock, which it could not stop waiting for otherwise.
const lockPoll = 100 * time.Millisecond

// lockFile holds a lock until the file is closed, or the runner dies.
func lockFile(ctx context.Context, path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o660)
	if err != nil {
		return nil, err
	}
	for {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			select {
			case <-time.After(lockPoll):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		_ = file.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
}

// readRecord leaves record as it is when the file is missing, or was cut short by a crash.
func readRecord(dir, name string, record any) error {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = json.Unmarshal(data, record)
	return nil
}

func writeRecord(dir, name string, record any) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	// The name is random because replicas may write at once.
	temporary := filepath.Join(dir, "."+rand.Text())
	if err := os.WriteFile(temporary, data, 0o660); err != nil {
		_ = os.Remove(temporary)
		return err
	}
	return os.Rename(temporary, filepath.Join(dir, name))
}

// removeTree also removes directories that deny their owner, as Go's module cache does.
func removeTree(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	// WalkDir follows no link, and visits a directory before it reads it.
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, dirMode)
		}
		return nil
	})
	return os.RemoveAll(path)
}
