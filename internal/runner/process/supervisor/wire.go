package supervisor

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"syscall"
)

// Request asks a supervisor to run a command. No string may hold a NUL.
type Request struct {
	Path, Dir string
	Args, Env []string
	// Sandbox is zero, or a number that stands for one Landlock ruleset and no other.
	Sandbox uint64
	// Files are standard input, output and error, and then that ruleset.
	Files []int
}

const (
	standardFiles = 3
	wordSize      = 4
)

// Send writes the request: its length, then its strings with a NUL after each.
func (r Request) Send(socket int) error {
	data := make([]byte, wordSize, 512)
	header := []string{r.Path, r.Dir, strconv.FormatUint(r.Sandbox, 10), strconv.Itoa(len(r.Args))}
	for _, field := range slices.Concat(header, r.Args, r.Env) {
		data = append(append(data, field...), 0)
	}
	putWord(data, uint32(len(data)-wordSize))
	for rights := syscall.UnixRights(r.Files...); len(data) > 0; {
		n, err := syscall.SendmsgN(socket, data, rights, nil, 0)
		if err == syscall.EINTR {
			continue
		}
		if err != nil {
			return err
		}
		data, rights = data[n:], nil
	}
	return nil
}

// receiveRequest trusts what it reads: only the process that started this one holds the socket.
func receiveRequest(socket int) (Request, error) {
	var length [wordSize]byte
	rights := make([]byte, syscall.CmsgSpace(4*(standardFiles+1)))
	n, rightsSize, _, _, err := syscall.Recvmsg(socket, length[:], rights, 0)
	for err == syscall.EINTR {
		n, rightsSize, _, _, err = syscall.Recvmsg(socket, length[:], rights, 0)
	}
	if err != nil || n == 0 {
		return Request{}, io.EOF
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:rightsSize])
	if err != nil || len(messages) != 1 {
		return Request{}, syscall.EBADMSG
	}
	files, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return Request{}, err
	}
	if err := readFull(socket, length[n:]); err != nil {
		return Request{}, err
	}
	text := make([]byte, word(length[:]))
	if err := readFull(socket, text); err != nil {
		return Request{}, err
	}
	fields := make([]string, 0, 32)
	for end := slices.Index(text, 0); end >= 0; end = slices.Index(text, 0) {
		fields, text = append(fields, string(text[:end])), text[end+1:]
	}
	sandbox, sandboxErr := strconv.ParseUint(fields[2], 10, 64)
	count, countErr := strconv.Atoi(fields[3])
	return Request{
		Path: fields[0], Dir: fields[1], Sandbox: sandbox, Args: fields[4 : 4+count], Env: fields[4+count:], Files: files,
	}, errors.Join(sandboxErr, countErr)
}

// Event is a step in a command's life.
type Event uint32

// A request is answered by NotStarted alone, or by Started, perhaps Outlived, and Finished.
const (
	// NotStarted has the errno of the failed exec.
	NotStarted Event = iota
	// Started has the command's pid.
	Started
	// Outlived has the wait status of a command that left processes behind.
	Outlived
	// Finished has the command's wait status, and says that none of its processes is left.
	Finished
)

// Report is an Event with its value.
type Report struct {
	Event Event
	Value uint32
}

func (r Report) send(socket int) {
	var data [2 * wordSize]byte
	putWord(data[:], uint32(r.Event))
	putWord(data[wordSize:], r.Value)
	_, _ = syscall.Write(socket, data[:]) // If the runner is gone, the lifeline says so.
}

// ReceiveReport fails once the supervisor is gone.
func ReceiveReport(socket int) (Report, error) {
	var data [2 * wordSize]byte
	err := readFull(socket, data[:])
	return Report{Event(word(data[:])), word(data[wordSize:])}, err
}

func putWord(data []byte, w uint32) {
	data[0], data[1], data[2], data[3] = byte(w), byte(w>>8), byte(w>>16), byte(w>>24)
}

func word(data []byte) uint32 {
	return uint32(data[0]) | uint32(data[1])<<8 | uint32(data[2])<<16 | uint32(data[3])<<24
}

func readFull(fd int, data []byte) error {
	for len(data) > 0 {
		n, err := syscall.Read(fd, data)
		switch {
		case err == syscall.EINTR:
		case err != nil:
			return err
		case n == 0:
			return io.EOF
		default:
			data = data[n:]
		}
	}
	return nil
}
