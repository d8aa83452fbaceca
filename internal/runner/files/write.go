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
	old, err := j.openOriginal()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		verb, err = "Created", j.root.MkdirAll(path.Dir(j.path), 0o777)
	case err == nil:
		defer old.file.Close()
		err = j.reads.check(old.stamp)
	}
	if err != nil {
		return err
	}
	written, err := j.replace(old, j.Content)
	if err != nil {
		return err
	}
	j.reads.Note(written)
	lines := strings.Count(j.Content, "\n")
	if j.Content != "" && !strings.HasSuffix(j.Content, "\n") {
		lines++
	}
	_ = j.printf("%s %s (%s).", verb, j.path, count(lines, "line"))
	return nil
}

// original is a file as it was when a change to it began.
type original struct {
	file  *os.File
	info  fs.FileInfo
	stamp Stamp
}

func (j *job) openOriginal() (*original, error) {
	file, info, err := openRegular(j.root, j.path)
	if err != nil {
		return nil, err
	}
	stamp, err := stampOf(j.path, file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &original{file, info, stamp}, nil
}

// replace gives the file its new content whole or not at all. old is nil for a new file.
func (j *job) replace(old *original, content string) (Stamp, error) {
	temporary := path.Join(path.Dir(j.path), ".toolcrib-"+rand.Text())
	file, err := j.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return Stamp{}, err
	}
	defer file.Close()
	if err = j.fill(file, old, content); err == nil {
		err = j.root.Rename(temporary, j.path)
	}
	if err != nil {
		_ = j.root.Remove(temporary)
		return Stamp{}, err
	}
	return stampOf(j.path, file)
}

func (j *job) fill(file *os.File, old *original, content string) error {
	if old != nil {
		if err := j.inherit(file, old.info); err != nil {
			return err
		}
	}
	if _, err := file.WriteString(content); err != nil {
		return err
	}
	if err := file.Sync(); err != nil || old == nil {
		return err
	}
	now, err := stampOf(j.path, old.file)
	if err == nil && now != old.stamp {
		return refuse(call.Failed, "%s was changed by something else during this call. Read it, then try again.", j.path)
	}
	return err
}

// inherit gives file the owner and mode of the one that it replaces.
func (j *job) inherit(file *os.File, info fs.FileInfo) error {
	// A rename would not respect this by itself.
	if info.Mode()&0o222 == 0 {
		return refuse(call.Failed, "%s is read-only.", j.path)
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(owner.Uid), int(owner.Gid)) // Only root may give a file away.
	}
	return file.Chmod(info.Mode())
}
