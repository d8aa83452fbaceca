package files

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/toolcrib/toolcrib/internal/call"
)

func (j *job) write() error {
	if strings.HasSuffix(j.Path, "/") {
		return refuse(call.InvalidArguments, "path must name a file, and %s ends in a slash.", j.Path)
	}
	j.writing.Lock()
	defer j.writing.Unlock()
	verb := "Replaced"
	old, _, err := openRegular(j.root, j.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		verb, err = "Created", j.root.MkdirAll(path.Dir(j.path), 0o777)
	case err == nil:
		defer old.Close()
		err = j.reads.check(j.path, old)
	}
	if err != nil {
		return err
	}
	if err := j.replace(old, j.Content); err != nil {
		return err
	}
	lines := strings.Count(j.Content, "\n")
	if j.Content != "" && !strings.HasSuffix(j.Content, "\n") {
		lines++
	}
	_ = j.printf("%s %s (%s).", verb, j.path, count(lines, "line"))
	return nil
}

// replace gives the file its new content whole or not at all. old is the file
// that the caller read, or nil if there is none.
func (j *job) replace(old *os.File, content string) error {
	temporary := path.Join(path.Dir(j.path), ".toolcrib-"+rand.Text())
	file, err := j.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	if err = j.fill(file, old, content); err == nil {
		err = j.root.Rename(temporary, j.path)
	}
	if err != nil {
		_ = j.root.Remove(temporary)
		return err
	}
	if stamp, err := stampOf(j.path, file); err == nil {
		j.reads.Note(stamp)
	}
	return nil
}

func (j *job) fill(file, old *os.File, content string) error {
	if old != nil {
		if err := j.inherit(file, old); err != nil {
			return err
		}
	}
	if _, err := file.WriteString(content); err != nil {
		return err
	}
	if err := file.Sync(); err != nil || old == nil {
		return err
	}
	// A command may have written to the file in the meantime.
	return j.reads.check(j.path, old)
}

// inherit gives file the owner and mode of old.
func (j *job) inherit(file, old *os.File) error {
	info, err := old.Stat()
	if err != nil {
		return err
	}
	// A rename would not respect this by itself.
	if info.Mode()&0o222 == 0 {
		return refuse(call.Failed, "%s is read-only.", j.path)
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(owner.Uid), int(owner.Gid)) // Only root may give a file away.
	}
	return file.Chmod(info.Mode())
}
