package process

import "golang.org/x/sys/unix"

// growPipe ignores a refusal, since a pipe of any size works.
func growPipe(fd, size int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size) }
