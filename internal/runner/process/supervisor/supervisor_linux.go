package supervisor

import (
	"math"
	"syscall"
	"unsafe"

	"github.com/toolcrib/toolcrib/internal/runner/process/tree"
)

// These are newer than package syscall.
const (
	sysCloseRange           = 436
	closeRangeCloexec       = 4
	sysLandlockRestrictSelf = 446
	setNoNewPrivs           = 38
)

// prepare does what is good to have, where the kernel allows it.
func prepare() {
	// What the runner itself inherited must not reach a command.
	_, _, _ = syscall.RawSyscall(sysCloseRange, socket, math.MaxUint32, closeRangeCloexec)
	writeFile("/proc/self/comm", "supervisor")
	// If memory runs out, the kernel then picks a command ahead of the runner.
	writeFile("/proc/self/oom_score_adj", "1000")
}

// resetSignals stops ignoring any signal, and unblocks them all on this thread.
// Both settings survive exec, so commands would otherwise inherit them from
// whatever started the runner, such as nohup. Package os/signal can undo neither.
func resetSignals() {
	const ignore, setMask, setSize = 1, 2, 8
	var none uint64
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, setMask, uintptr(unsafe.Pointer(&none)), 0, setSize, 0, 0)
	for signal := uintptr(1); signal <= 64; signal++ {
		var current, byDefault struct{ handler, flags, restorer, mask uint64 }
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, signal, 0, uintptr(unsafe.Pointer(&current)), setSize, 0, 0)
		if current.handler == ignore {
			_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&byDefault)), 0, setSize, 0, 0)
		}
	}
}

func writeFile(path, text string) {
	if fd, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_CLOEXEC, 0); err == nil {
		_, _ = syscall.Write(fd, []byte(text))
		_ = syscall.Close(fd)
	}
}

// confine applies a Landlock ruleset to this thread and to whatever it starts.
func confine(ruleset int) error {
	if err := tree.Prctl(setNoNewPrivs, 1); err != nil {
		return err
	}
	if _, _, errno := syscall.RawSyscall(sysLandlockRestrictSelf, uintptr(ruleset), 0, 0); errno != 0 {
		return errno
	}
	return nil
}
