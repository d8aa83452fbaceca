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

// unlock gives the runner back its rights to a directory, which a command such
// as chmod -R 644 . has taken away. It returns the directory's inode, or 0 if it is not one.
func unlock(dir string) (inode uint64) {
	info, err := os.Stat(dir)
	if err != nil || !info.IsDir() {
		return 0
	}
	if info.Mode()&0o700 != 0o700 {
		_ = os.Chmod(dir, info.Mode()|0o700) // If the directory is another user's, the call will say so.
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// hasContent takes a directory that cannot be read to have some.
func hasContent(dir string) bool {
	entries, err := os.ReadDir(dir)
	return isDir(dir) && (err != nil || len(entries) > 0)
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
