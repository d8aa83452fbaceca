package process

import (
	"fmt"
	"sync"
	"syscall"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	readSize = 128 << 10
	// floodBytes is the size of the pipe of a command that has printed as much, so that it need not wait while its output is
	// written to disk. Other commands keep small pipes, since all the pipes of one user on a node share a quota.
	floodBytes = 1 << 20
	// drainBytes is enough to empty the largest pipe that a command can ask for. It is
	// bounded because an outside process may have been given the pipe, and keep writing.
	drainBytes = 2 << 20
)

var readBuffers = sync.Pool{New: func() any { return new([readSize]byte) }}

// streams moves a command's input and output on the calling goroutine.
//
// The write ends of the output pipes stay open here too. Nothing ever waits for
// an end of file, so a process that holds on to a pipe cannot hold up a call.
type streams struct {
	stdin          [2]int
	unsent         []byte
	stdout, stderr outputPipe
	buffer         *[readSize]byte
	console        *Console
	events         call.Events
}

type outputPipe struct {
	ends [2]int
	capture
	kind call.Kind
	// partial is the start of a character whose end has yet to be read.
	partial string
}

func newStreams(c Command) streams {
	none := [2]int{closed, closed}
	output := outputPipe{ends: none, capture: capture{limit: int(c.Limits.KeepOutput)}}
	s := streams{stdin: none, unsent: []byte(c.Stdin), stdout: output, stderr: output, console: c.Console, events: c.Output}
	s.stdout.kind, s.stderr.kind = call.Stdout, call.Stderr
	s.stdout.overflow, s.stderr.overflow = c.Overflow.Stdout, c.Overflow.Stderr
	if c.Console != nil {
		s.stdout.ends, s.stdout.limit = c.Console.output, 0
	}
	return s
}

// open returns the command's three standard descriptors. The first two are stdio, if that is set.
func (s *streams) open(devNull int, stdio []int) (files []int, err error) {
	if c := s.console; c != nil {
		return []int{c.stdin, c.output[1], c.output[1]}, nil
	}
	if err = s.stderr.open(); err != nil {
		return nil, err
	}
	if stdio != nil {
		return []int{stdio[0], stdio[1], s.stderr.ends[1]}, nil
	}
	if err = s.stdout.open(); err != nil {
		return nil, err
	}
	if len(s.unsent) == 0 {
		return []int{devNull, s.stdout.ends[1], s.stderr.ends[1]}, nil
	}
	if s.stdin, err = newPipe(); err != nil {
		return nil, err
	}
	return []int{s.stdin[0], s.stdout.ends[1], s.stderr.ends[1]}, syscall.SetNonblock(s.stdin[1], true)
}

func (s *streams) close() {
	if s.console == nil {
		closeAll(s.stdin[0], s.stdin[1], s.stdout.ends[0], s.stdout.ends[1], s.stderr.ends[0], s.stderr.ends[1])
	}
	if s.buffer != nil {
		readBuffers.Put(s.buffer)
	}
}

func (s *streams) printed() int64 { return s.stdout.size + s.stderr.size }

// transfer waits until a pipe or the socket is ready, reads and writes the pipes once,
// and reports whether the socket can be read. A timeout of -1 means none.
func (s *streams) transfer(socket, timeoutMillis int) bool {
	fds := [...]unix.PollFd{
		{Fd: int32(socket), Events: unix.POLLIN},
		{Fd: int32(s.stdout.ends[0]), Events: unix.POLLIN},
		{Fd: int32(s.stderr.ends[0]), Events: unix.POLLIN},
		{Fd: int32(s.stdin[1]), Events: unix.POLLOUT},
	}
	for {
		if _, err := unix.Poll(fds[:], timeoutMillis); err != unix.EINTR {
			break
		}
	}
	if fds[1].Revents != 0 {
		s.read(&s.stdout)
	}
	if fds[2].Revents != 0 {
		s.read(&s.stderr)
	}
	if fds[3].Revents != 0 {
		s.writeStdin()
	}
	return fds[0].Revents != 0
}

// drain reads what the pipes still hold.
func (s *streams) drain() {
	for limit := s.printed() + drainBytes; s.printed() < limit; {
		before := s.printed()
		if s.transfer(closed, 0); s.printed() == before {
			break
		}
	}
	s.report(&s.stdout, s.stdout.partial)
	s.report(&s.stderr, s.stderr.partial)
}

func (s *streams) writeStdin() {
	if n, err := syscall.Write(s.stdin[1], s.unsent); err == nil {
		s.unsent = s.unsent[n:]
	}
	if len(s.unsent) == 0 {
		closeAll(s.stdin[1])
		s.stdin[1] = closed
	}
}

func (p *outputPipe) open() (err error) {
	if p.ends, err = newPipe(); err != nil {
		return err
	}
	// A command can open its own pipe through /proc, and empty it between a poll and a read.
	return syscall.SetNonblock(p.ends[0], true)
}

func (s *streams) read(p *outputPipe) {
	if s.buffer == nil {
		s.buffer = readBuffers.Get().(*[readSize]byte)
	}
	n, err := syscall.Read(p.ends[0], s.buffer[:])
	if err != nil {
		return
	}
	if p.size < floodBytes && p.size+int64(n) >= floodBytes && s.console == nil {
		growPipe(p.ends[0], floodBytes)
	}
	p.write(s.buffer[:n])
	if s.events != nil {
		text := p.partial + string(s.buffer[:n])
		whole := wholeCharacters(text)
		p.partial = text[whole:]
		s.report(p, text[:whole])
	}
}

func (s *streams) report(p *outputPipe, text string) {
	if text != "" {
		s.events(call.Event{Stream: p.kind, Output: text})
	}
}

// wholeCharacters returns the length of text without an unfinished character at its end.
func wholeCharacters(text string) int {
	for i := max(len(text)-utf8.UTFMax+1, 0); i < len(text); i++ {
		if !utf8.FullRuneInString(text[i:]) {
			return i
		}
	}
	return len(text)
}

// newPipe returns plain descriptors, which are cheaper than os.Pipe's because Go's poller does not track them.
func newPipe() (ends [2]int, err error) {
	// The lock keeps a concurrent fork from inheriting the pipe.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := syscall.Pipe(ends[:]); err != nil {
		return [2]int{closed, closed}, fmt.Errorf("open a pipe: %w", err)
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return ends, nil
}

// closed stands for no descriptor, which poll skips.
const closed = -1

func closeAll(fds ...int) {
	for _, fd := range fds {
		if fd != closed {
			_ = syscall.Close(fd)
		}
	}
}
