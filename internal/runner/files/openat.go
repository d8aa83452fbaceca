package files

import (
	"cmp"
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// A walk opens what it finds by these functions. With os.Root, each entry would take an lstat, and each file twice
// the system calls. They cannot leave the workspace, since they take one name in an open directory and follow no link.

// openAt opens for reading, and returns a descriptor.
func openAt(dir int, name string, flags int) (int, error) {
	return uninterrupted(func() (int, error) {
		return unix.Openat(dir, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	})
}

// readlinkAt returns a link's target, or nothing if it is no longer a link.
func readlinkAt(dir int, name string) string {
	target := make([]byte, maxPath)
	size, _ := uninterrupted(func() (int, error) { return unix.Readlinkat(dir, name, target) })
	return string(target[:max(size, 0)])
}

// uninterrupted repeats a system call that a signal has interrupted, as happens on network file systems.
func uninterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

// descriptor is a file that is open for reading.
type descriptor int

var errNotRegular = errors.New("not a regular file")

// openFileAt never waits, even if the name has become that of a FIFO since its directory was read.
func openFileAt(dir int, name string) (_ descriptor, size int64, _ error) {
	fd, err := openAt(dir, name, unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return 0, 0, err
	}
	var info unix.Stat_t
	_, err = uninterrupted(func() (int, error) { return 0, unix.Fstat(fd, &info) })
	if err == nil && info.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errNotRegular
	}
	if err != nil {
		_ = unix.Close(fd)
		return 0, 0, err
	}
	return descriptor(fd), info.Size, nil
}

// ReadAt implements io.ReaderAt.
func (d descriptor) ReadAt(p []byte, offset int64) (done int, _ error) {
	for done < len(p) {
		n, err := uninterrupted(func() (int, error) { return unix.Pread(int(d), p[done:], offset+int64(done)) })
		if err != nil || n == 0 {
			return done, cmp.Or(err, io.EOF)
		}
		done += n
	}
	return done, nil
}

func (d descriptor) close() { _ = unix.Close(int(d)) }
