// Package supervisor runs the parent of one command at a time. A supervisor is a
// child subreaper, so whatever its command starts stays among its descendants,
// where it can be found and killed.
package supervisor

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/toolcrib/toolcrib/internal/runner/process/tree"
)

// Program names the small program that is only a supervisor. As the first argument, it tells any program to be one.
const Program = "toolcrib-supervisor"

// The descriptors that a supervisor inherits after the standard three.
const (
	socketFD = 3
	// killPipeFD carries no data. When the runner closes it, or dies, the supervisor kills the command's processes.
	killPipeFD = 4
)

// canSupervise records that this program calls RunIfRequested.
var canSupervise bool

// RunIfRequested never returns in a process that was started as a supervisor, and
// returns at once in any other. A program that runs commands calls it first in
// main, and a test in TestMain.
func RunIfRequested() {
	if os.Args[0] != Program {
		canSupervise = true
		return
	}
	syscall.CloseOnExec(socketFD)
	syscall.CloseOnExec(killPipeFD)
	prepare()
	if tree.BecomeSubreaper() != nil {
		os.Exit(1)
	}
	s := &server{socket: socket{fd: socketFD}}
	go func() { s.serve(s.receive()) }()

	_, _ = os.NewFile(killPipeFD, "kill pipe").Read(make([]byte, 1))
	for {
		s.tree().Signal(syscall.SIGKILL)
		time.Sleep(time.Millisecond)
	}
}

// Commands may signal a thread that shares their sandbox, and the main thread's id
// is their $PPID. Locking it here keeps server.serve off it, so it is never confined.
func init() {
	if os.Args[0] == Program {
		runtime.LockOSThread()
	}
}

// server is the state of a supervisor process.
type server struct {
	socket socket
	// command is the pid of the running command, or zero.
	command atomic.Int64
}

func (s *server) tree() tree.Tree { return tree.Tree{Root: os.Getpid(), Leader: int(s.command.Load())} }

// receive exits once the runner has closed the socket.
func (s *server) receive() Request {
	request, err := readRequest(&s.socket)
	if err != nil {
		os.Exit(0)
	}
	return request
}

// report ignores errors: if the runner is gone, the kill pipe has closed too.
func (s *server) report(event Event, value uint32) {
	_ = binary.Write(&s.socket, binary.NativeEndian, []uint32{uint32(event), value})
}

// serve runs request, and then every later one that has the same sandbox.
//
// A command inherits the Landlock sandbox of the thread that starts it, and a
// thread can never leave a sandbox. So a request for another sandbox goes to a
// new goroutine, and this one returns, which ends its locked thread. A new thread
// for every command would be simpler, but doubles a supervisor's work.
func (s *server) serve(request Request) {
	runtime.LockOSThread()
	resetSignals()
	sandbox, confined := request.Sandbox, request.Sandbox == ""
	for ; request.Sandbox == sandbox; request = s.receive() {
		pid, err := start(request, s.socket.incoming, !confined)
		if err != nil {
			errno, _ := errors.AsType[syscall.Errno](err)
			s.report(NotStarted, uint32(errno))
			request = s.receive() // The thread may or may not be confined now, so it is not reused.
			break
		}
		confined = true
		s.command.Store(int64(pid))
		s.report(Started, uint32(pid))
		s.wait(pid)
	}
	go s.serve(request)
}

func start(request Request, files []int, enterSandbox bool) (pid int, err error) {
	for _, fd := range files {
		syscall.CloseOnExec(fd)
		defer syscall.Close(fd)
	}
	if enterSandbox {
		if err := confine(files[3]); err != nil {
			return 0, err
		}
	}
	return syscall.ForkExec(request.Path, request.Args, &syscall.ProcAttr{
		Dir:   request.Dir,
		Env:   request.Env,
		Files: []uintptr{uintptr(files[0]), uintptr(files[1]), uintptr(files[2])},
		// A new session is also a new process group, and has no terminal to prompt on unless it is given one.
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: request.Terminal},
	})
}

// wait reaps until no child is left. Orphans become a subreaper's children, so
// by then all of the command's processes are gone.
func (s *server) wait(command int) {
	pid, status := reap(0)
	for pid > 0 && pid != command {
		pid, status = reap(0)
	}
	s.tree().LeaderExited()
	for pid > 0 {
		pid, _ = reap(syscall.WNOHANG)
	}
	if pid == 0 {
		s.report(LeftProcesses, uint32(status))
	}
	for pid >= 0 {
		pid, _ = reap(0)
	}
	s.command.Store(0)
	s.report(Finished, uint32(status))
}

// reap returns -1 when there is no child, and 0 when WNOHANG finds only live ones.
func reap(options int) (pid int, status syscall.WaitStatus) {
	for {
		if pid, err := syscall.Wait4(-1, &status, options, nil); err != syscall.EINTR {
			return pid, status
		}
	}
}
