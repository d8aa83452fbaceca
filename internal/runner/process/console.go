package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/toolcrib/toolcrib/internal/call"
)

// terminalSize is wide, so that programs neither wrap nor shorten their lines.
var terminalSize = pty.Winsize{Rows: 50, Cols: 200}

// Console lets a caller write to a command while it runs. The command's output
// and errors become one stream, which goes only to Command.Output.
type Console struct {
	// Input takes write deadlines.
	Input *os.File
	// Terminal says that the command has a pseudo-terminal, and not pipes.
	Terminal bool

	stdin  int
	output [2]int
}

// NewConsole returns a console for one command. Close it once that has ended.
func NewConsole(terminal bool) (*Console, error) {
	c := &Console{Terminal: terminal}
	input, err := [2]int{closed, closed}, error(nil)
	if terminal {
		input, c.output, err = openTerminal()
	} else if c.output, err = newPipe(); err == nil {
		input, err = newPipe()
	}
	if err == nil {
		err = errors.Join(syscall.SetNonblock(input[1], true), syscall.SetNonblock(c.output[0], true))
	}
	if err != nil {
		closeAll(input[0], input[1], c.output[0], c.output[1])
		return nil, err
	}
	c.stdin, c.Input = input[0], os.NewFile(uintptr(input[1]), "input")
	return c, nil
}

// openTerminal returns a pseudo-terminal in the form of two pipes, each with its read end first.
func openTerminal() (input, output [2]int, err error) {
	master, slave, err := pty.Open()
	if err != nil {
		return [2]int{closed, closed}, [2]int{closed, closed}, fmt.Errorf("open a terminal: %w", err)
	}
	defer master.Close()
	defer slave.Close()
	err = pty.Setsize(master, &terminalSize)
	duplicate := func(file *os.File) int {
		fd, failure := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		err = errors.Join(err, failure)
		return fd
	}
	input = [2]int{duplicate(slave), duplicate(master)}
	output = [2]int{duplicate(master), duplicate(slave)}
	return input, output, err
}

// Close frees the console, and ends any write to Input.
func (c *Console) Close() {
	_ = c.Input.Close() // The caller may have closed it to end the input.
	closeAll(c.stdin, c.output[0], c.output[1])
}

// Buffer keeps the start and the end of what is added to it, in a fixed amount of memory.
type Buffer struct{ kept capture }

// NewBuffer returns a buffer that keeps limit bytes. If it is given more, overflow gets all of them.
func NewBuffer(limit int64, overflow io.Writer) *Buffer {
	return &Buffer{capture{limit: int(limit), overflow: overflow}}
}

// Add appends text.
func (b *Buffer) Add(text string) { b.kept.write([]byte(text)) }

// Size counts all the bytes that were added.
func (b *Buffer) Size() int64 { return b.kept.size }

// Output returns what is kept.
func (b *Buffer) Output() call.Output { return b.kept.output(int64(b.kept.limit)) }
