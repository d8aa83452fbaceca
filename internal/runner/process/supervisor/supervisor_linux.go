package supervisor

import (
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// prepare ignores errors, as a supervisor works without any of these.
func prepare() {
	// Descriptors that the runner itself inherited must not reach a command.
	_ = unix.CloseRange(socketFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	_ = os.WriteFile("/proc/self/comm", []byte("supervisor"), 0)
	// Commands inherit this, so if memory runs out the kernel kills one of them before the runner.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
}

// resetSignals stops ignoring any signal, and unblocks them all on this thread.
// Both settings survive exec, so commands would otherwise inherit them from
// whatever started the runner, such as nohup. Package os/signal can undo neither.
func resetSignals() {
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil)
	const ignore, maskSize = 1, 8
	for signal := uintptr(1); signal <= 64; signal++ {
		var current, byDefault struct{ handler, flags, restorer, mask uint64 }
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, signal, 0, uintptr(unsafe.Pointer(&current)), maskSize, 0, 0)
		if current.handler == ignore {
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&byDefault)), 0, maskSize, 0, 0)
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
