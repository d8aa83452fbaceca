// Package supervisor is the parent of one command at a time. Any program that
// imports it becomes a supervisor when it is started with Marker in its
// environment.
//
// That happens in init, before the rest of the program has cost any time or
// memory. Go always initialises next the first package, by name, whose imports
// are ready. This one stays ahead by importing nothing that needs os or unicode,
// which rules out fmt, strings, bytes and x/sys/unix.
package supervisor

import (
	"errors"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/toolcrib/toolcrib/internal/runner/process/tree"
)

// Marker is the environment variable that makes a program a supervisor.
const Marker = "TOOLCRIB_SUPERVISOR"

// The descriptors that a supervisor inherits after the standard three.
const (
	socket = 3
	// lifeline is a pipe that carries nothing. When it closes, whether the runner
	// wants that or has died, the supervisor kills the command's processes.
	lifeline = 4
)

// leader is the pid of the running command, or zero.
var leader atomic.Int64

func init() {
	if _, ok := syscall.Getenv(Marker); !ok {
		return
	}
	syscall.CloseOnExec(socket)
	syscall.CloseOnExec(lifeline)
	prepare()
	if tree.Adopt() != nil {
		syscall.Exit(1)
	}
	// This goroutine keeps the main thread, which is never confined: Landlock
	// then refuses a command's signals to its parent.
	go serve(nil)
	_ = readFull(lifeline, make([]byte, 1))
	for {
		current().Signal(syscall.SIGKILL)
		time.Sleep(time.Millisecond)
	}
}

func current() tree.Tree { return tree.Tree{Root: syscall.Getpid(), Leader: int(leader.Load())} }

// serve runs commands on one thread, starting with request if there is one,
// until the socket closes.
//
// Landlock confines a thread for good. So a request for another sandbox goes to a
// new goroutine, and this one takes its thread with it. Keeping the thread while
// the sandbox stays the same halves a supervisor's work. The price is
// that a command can signal this one thread, and so end its own call.
func serve(request *Request) {
	runtime.LockOSThread()
	resetSignals()
	var thread thread
	for ; ; request = nil {
		if request == nil {
			received, err := receiveRequest(socket)
			if err != nil {
				syscall.Exit(0)
			}
			request = &received
		}
		if thread.sandbox != 0 && thread.sandbox != request.Sandbox {
			go serve(request)
			return
		}
		report := thread.start(request)
		if report.send(socket); report.Event == Started {
			await()
		}
	}
}

// thread is the locked thread from which commands inherit their confinement.
type thread struct{ sandbox uint64 }

func (t *thread) start(r *Request) Report {
	for _, fd := range r.Files {
		syscall.CloseOnExec(fd)
		defer syscall.Close(fd)
	}
	if t.sandbox != r.Sandbox {
		if err := confine(r.Files[standardFiles]); err != nil {
			return notStarted(err)
		}
		t.sandbox = r.Sandbox
	}
	pid, err := syscall.ForkExec(r.Path, r.Args, &syscall.ProcAttr{
		Dir:   r.Dir,
		Env:   r.Env,
		Files: []uintptr{uintptr(r.Files[0]), uintptr(r.Files[1]), uintptr(r.Files[2])},
		// A new session is also a new process group, and has no terminal to prompt on.
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return notStarted(err)
	}
	leader.Store(int64(pid))
	return Report{Started, uint32(pid)}
}

func notStarted(err error) Report {
	errno, _ := errors.AsType[syscall.Errno](err)
	return Report{NotStarted, uint32(errno)}
}

// await reaps until no child is left. Every orphan below a subreaper becomes its
// child, so the kernel itself then vouches that the whole tree is gone.
func await() {
	pid, status := reap(0)
	for pid > 0 && pid != int(leader.Load()) {
		pid, status = reap(0)
	}
	current().LeaderExited()
	for pid > 0 {
		pid, _ = reap(syscall.WNOHANG)
	}
	if pid == 0 {
		Report{Outlived, uint32(status)}.send(socket)
	}
	for pid >= 0 {
		pid, _ = reap(0)
	}
	leader.Store(0)
	Report{Finished, uint32(status)}.send(socket)
}

// reap returns -1 when there is no child, and 0 when WNOHANG finds only live ones.
func reap(options int) (pid int, status syscall.WaitStatus) {
	for {
		if pid, err := syscall.Wait4(-1, &status, options, nil); err != syscall.EINTR {
			return pid, status
		}
	}
}
