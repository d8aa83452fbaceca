package supervisor

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

// sendTimeout bounds the wait for a supervisor that somebody has sent SIGSTOP.
const sendTimeout = 10 * time.Second

// Client is the runner's end of one supervisor.
type Client struct {
	Process *os.Process

	socket   socket
	killPipe *os.File
	killed   atomic.Bool
	sandbox  string
}

// smallProgram is the path of Program, or empty if supervisors are copies of this program.
var smallProgram string

// UseSmallProgram makes Start run the Program that is installed beside this one, if there is one.
// Call it before the first Start, and only where both programs come from one build.
func UseSmallProgram() {
	if self, err := os.Executable(); err == nil {
		smallProgram, _ = exec.LookPath(filepath.Join(filepath.Dir(self), Program))
	}
}

// Start starts a supervisor.
func Start() (*Client, error) {
	if !canSupervise {
		// The copy would run the whole program again, which would start another copy.
		return nil, errors.New("main or TestMain must call supervisor.RunIfRequested first")
	}
	executable, err := OwnExecutable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	fd, theirSocket, err := socketPair()
	if err != nil {
		return nil, fmt.Errorf("open a socket to a supervisor: %w", err)
	}
	defer theirSocket.Close()
	theirPipe, killPipe, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, syscall.Close(fd))
	}
	defer theirPipe.Close()
	process, err := os.StartProcess(cmp.Or(smallProgram, executable), []string{Program}, &os.ProcAttr{
		// On a large node, Go would otherwise start threads for every core, in every supervisor.
		// The race detector would otherwise delay each exit by a second.
		Env:   []string{"GOMAXPROCS=2", "GORACE=atexit_sleep_ms=0"},
		Files: []*os.File{2: os.Stderr, socketFD: theirSocket, killPipeFD: theirPipe},
		// In a process group of its own, it survives a Ctrl-C and can clean up.
		Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a supervisor: %w", err), killPipe.Close(), syscall.Close(fd))
	}
	return &Client{Process: process, socket: socket{fd: fd}, killPipe: killPipe}, nil
}

// OwnExecutable returns a path by which this program, or a supervisor, can start a copy of it.
func OwnExecutable() (string, error) {
	if runtime.GOOS == "linux" && smallProgram == "" {
		// This works even once the file is replaced or removed. In a supervisor, it names the supervisor's program.
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

func socketPair() (ours int, theirs *os.File, err error) {
	// The lock keeps a concurrent fork from inheriting the sockets.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	_ = syscall.SetsockoptTimeval(fds[0], syscall.SOL_SOCKET, syscall.SO_SNDTIMEO, new(syscall.NsecToTimeval(int64(sendTimeout))))
	return fds[0], os.NewFile(uintptr(fds[1]), "socket"), nil
}

// Send asks for a command to be run. The files are its standard input, output
// and error, and then its Landlock ruleset if it has one. After an error the
// command has not started, so it is safe to send to another supervisor.
func (c *Client) Send(request Request, files []int) error {
	c.sandbox, c.socket.outgoing = request.Sandbox, files
	_, err := c.socket.Write(request.encode())
	return err
}

// Sandbox is that of the latest request. Another command starts faster in the same one.
func (c *Client) Sandbox() string { return c.sandbox }

// FD becomes readable when Receive would not block.
func (c *Client) FD() int { return c.socket.fd }

// Receive returns the next report, or an error once the supervisor is gone.
func (c *Client) Receive() (Report, error) {
	words := make([]uint32, 2)
	err := binary.Read(&c.socket, binary.NativeEndian, words)
	return Report{Event(words[0]), words[1]}, err
}

// Resume undoes a command's SIGSTOP to its parent.
func (c *Client) Resume() { _ = c.Process.Signal(syscall.SIGCONT) }

// KillCommand has the supervisor kill all of its command's processes.
func (c *Client) KillCommand() {
	c.killed.Store(true)
	_ = c.killPipe.Close()
	c.Resume()
}

// Reusable is false after KillCommand, as the supervisor would kill the next command too.
func (c *Client) Reusable() bool { return !c.killed.Load() }

// Close kills the supervisor. This process inherits any children that it still had.
func (c *Client) Close() {
	_ = c.Process.Kill()
	_, _ = c.Process.Wait()
	_ = c.killPipe.Close()
	_ = syscall.Close(c.socket.fd)
}
