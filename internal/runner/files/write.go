package files

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolcrib/toolcrib/internal/call"
)

// makeParents makes the directories of a file that is about to be written.
func (j *job) makeParents() error {
	if strings.HasSuffix(j.Path, "/") {
		return refuse(call.InvalidArguments, "path must name a file, and %s ends in a slash.", j.Path)
	}
	// If a file is in the way, the next step gives the clearer error.
	if err := j.root.MkdirAll(path.Dir(j.path), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (j *job) write() error {
	if err := j.makeParents(); err != nil {
		return err
	}
	verb, text := "Created", j.Content
	written, err := j.rewrite(func(old original) (_ content, err error) {
		if old.exists() {
			verb, err = "Replaced", j.reads.check(old.stamp)
		}
		if err != nil || !old.exists() || old.isBinary() {
			return content{text: text}, err
		}
		if old.stamp.size > maxEdited { // Only its start was read, which may end within a character.
			old.text = old.text[:strings.LastIndexByte(old.text, '\n')+1]
		}
		if err = old.checkAddition(text); err == nil {
			text, err = old.restore(text)
		}
		return content{text, old.encoding}, err
	})
	if err != nil {
		return err
	}
	j.reads.Note(written)
	_ = j.printf("%s %s (%s).", verb, j.path, count(countLines([]byte(j.Content)), "line"))
	if strings.Contains(text, "\r\n") && !strings.Contains(j.Content, "\r\n") {
		j.notef("The file keeps its CRLF line ends.")
	}
	if !strings.HasSuffix(text, "\n") && strings.HasSuffix(j.Content, "\n") {
		j.notef("The last line still has no line end. Edit can add one.")
	}
	return nil
}

// original is a file as it was when a change to it began. It is zero for a new file.
type original struct {
	content
	stamp Stamp
}

func (o original) exists() bool { return o.stamp != Stamp{} }

// rewrite gives the file the content that change returns, whole or not at all.
func (j *job) rewrite(change func(original) (content, error)) (Stamp, error) {
	j.writing.Lock()
	defer j.writing.Unlock()
	d, err := j.lock()
	if err != nil {
		return Stamp{}, err
	}
	defer d.unlock()
	old, err := j.readOriginal(d)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Stamp{}, err
	}
	changed, err := change(old)
	if err != nil {
		return Stamp{}, err
	}
	data, err := changed.encoded()
	if err == nil {
		_, err = d.WriteString(data)
	}
	if err = errors.Join(err, j.seal(d.File, d.path)); err != nil {
		return Stamp{}, err
	}
	// Commands do not take the lock.
	if now, _ := j.stamp(j.path); now != old.stamp {
		return Stamp{}, j.changedMeanwhile()
	}
	if err = j.root.Rename(d.path, j.path); errors.Is(err, fs.ErrNotExist) {
		return Stamp{}, j.changedMeanwhile()
	} else if err != nil {
		return Stamp{}, err
	}
	return stampOf(j.path, d.File)
}

func (j *job) changedMeanwhile() error {
	return refuse(call.Failed, "%s was changed by something else during this call. Read it, then try again.", j.path)
}

// seal makes a file's new content ready to be renamed into place.
func (j *job) seal(file *os.File, name string) error {
	// The kernel's clock is coarse and inodes are reused, so two versions could otherwise have one stamp.
	_ = j.root.Chtimes(name, time.Time{}, time.Now())
	return file.Sync()
}

// readOriginal reads the file, and makes the draft like it.
func (j *job) readOriginal(d *draft) (old original, err error) {
	file, err := j.openOriginal(d.File)
	if err != nil {
		return old, err
	}
	defer file.Close()
	if old.stamp, err = stampOf(j.path, file); err == nil {
		old.content, err = readContent(file, old.stamp.size)
	}
	return old, err
}

// openOriginal opens a file that may be replaced, and gives next its owner, mode and extended attributes, which include ACLs.
func (j *job) openOriginal(next *os.File) (*os.File, error) {
	file, info, err := openRegular(j.root, j.path)
	if err != nil {
		return nil, err
	}
	// Only root may give a file away, but a member of its group may keep the group.
	if owner, ok := info.Sys().(*syscall.Stat_t); ok && next.Chown(int(owner.Uid), int(owner.Gid)) != nil {
		_ = next.Chown(-1, int(owner.Gid))
	}
	copyAttributes(next, file)
	if err = next.Chmod(info.Mode()); info.Mode()&0o222 == 0 { // A rename would not respect this by itself.
		err = errors.Join(refuse(call.Failed, "%s is read-only.", j.path), fs.ErrPermission)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// copyAttributes copies the extended attributes that the file system and the user's rights allow.
func copyAttributes(to, from *os.File) {
	buffer := make([]byte, 64<<10) // Linux allows no longer list or value.
	size, _ := unix.Flistxattr(int(from.Fd()), buffer)
	for name := range strings.SplitSeq(string(buffer[:max(size, 0)]), "\x00") {
		if size, err := unix.Fgetxattr(int(from.Fd()), name, buffer); err == nil {
			_ = unix.Fsetxattr(int(to.Fd()), name, buffer[:size], 0)
		}
	}
}
