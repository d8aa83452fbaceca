package files

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/toolcrib/toolcrib/internal/call"
)

// uploadPrefix starts the name under which a file is kept until all of it has come.
const uploadPrefix = ".toolcrib-upload-"

// Transfer downloads or uploads the file that a Read's or a Write's arguments name.
// Neither counts as reading it, since no model sees the content.
func (w *Workspace) Transfer(ctx context.Context, args json.RawMessage, t *call.Transfer) error {
	defer t.StopWith(ctx)()
	j := &job{Workspace: w, ctx: ctx}
	err := j.prepare(args)
	if err == nil && t.Upload {
		err = j.upload(t)
	} else if err == nil {
		err = j.download(t)
	}
	if _, explained := errors.AsType[*call.Error](err); err == nil || explained {
		return err
	}
	if ctx.Err() != nil {
		return call.Errorf(call.Unavailable, "the transfer was cancelled, and the file was not changed")
	}
	_, note := j.explain(err)
	return call.Errorf(codeOf(err), "%s", note)
}

func codeOf(err error) call.Code {
	_, refused := errors.AsType[refusal](err)
	errno, _ := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return call.NotFound
	case errors.Is(err, fs.ErrPermission), errno == syscall.EROFS:
		return call.Forbidden
	case errno == syscall.ENOSPC, errno == syscall.EDQUOT, errno == syscall.EFBIG:
		return call.TooLarge
	case refused, errno == syscall.ENOTDIR, errno == syscall.ELOOP, errno == syscall.ENAMETOOLONG:
		return call.BadRequest
	}
	return call.Internal
}

func (j *job) download(t *call.Transfer) error {
	file, info, err := openRegular(j.root, j.path)
	if err != nil {
		return err
	}
	defer file.Close()
	return t.Send(file, info.Size())
}

// upload takes the directory's lock only for the rename, so that a slow client holds up no other change.
func (j *job) upload(content io.WriterTo) error {
	if err := j.makeParents(); err != nil {
		return err
	}
	name := path.Join(path.Dir(j.path), uploadPrefix+rand.Text())
	file, err := j.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	defer j.root.Remove(name) //nolint:errcheck // After the rename there is nothing to remove.
	if old, err := j.openOriginal(file); err == nil {
		_ = old.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := content.WriteTo(file); err != nil {
		return err
	}
	if err := j.seal(file, name); err != nil {
		return err
	}
	d, err := j.lock()
	if err != nil {
		return err
	}
	defer d.unlock()
	return j.root.Rename(name, j.path)
}
