package supervisor

import "golang.org/x/sys/unix"

// prepare names the process, and makes its commands the kernel's first choice
// when memory runs out, ahead of the runner. Both are only conveniences.
func prepare() {
	for path, value := range map[string]string{"/proc/self/comm": "supervisor", "/proc/self/oom_score_adj": "1000"} {
		if fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0); err == nil {
			_, _ = unix.Write(fd, []byte(value))
			_ = unix.Close(fd)
		}
	}
}

// confine applies a Landlock ruleset to this thread and to whatever it starts.
func confine(ruleset int) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset), 0, 0); errno != 0 {
		return errno
	}
	return nil
}
