package supervisor

import (
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Request asks a supervisor to run a command. No string may hold a NUL.
type Request struct {
	Path, Dir string
	Args, Env []string
	// Files are standard input, output and error, and then any Landlock ruleset.
	Files []int
}

const (
	standardFiles = 3
	lengthSize    = 4
)

// Send writes the request: its length, then its strings with NULs between them.
func (r Request) Send(socket int) error {
	text := strings.Join(slices.Concat([]string{r.Path, r.Dir, strconv.Itoa(len(r.Args))}, r.Args, r.Env), "\x00")
	data := append(binary.NativeEndian.AppendUint32(nil, uint32(len(text))), text...)
	for rights := unix.UnixRights(r.Files...); len(data) > 0; {
		n, err := unix.SendmsgN(socket, data, rights, nil, 0)
		if err == unix.EINTR {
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
	var length [lengthSize]byte
	rights := make([]byte, unix.CmsgSpace(4*(standardFiles+1)))
	n, rightsSize, _, _, err := unix.Recvmsg(socket, length[:], rights, 0)
	for err == unix.EINTR {
		n, rightsSize, _, _, err = unix.Recvmsg(socket, length[:], rights, 0)
	}
	if err != nil || n == 0 {
		return Request{}, io.EOF
	}
	header, body, _, err := unix.ParseOneSocketControlMessage(rights[:rightsSize])
	if err != nil {
		return Request{}, err
	}
	files, err := unix.ParseUnixRights(&unix.SocketControlMessage{Header: header, Data: body})
	if err != nil {
		return Request{}, err
	}
	if err := readFull(socket, length[n:]); err != nil {
		return Request{}, err
	}
	text := make([]byte, binary.NativeEndian.Uint32(length[:]))
	if err := readFull(socket, text); err != nil {
		return Request{}, err
	}
	fields := strings.Split(string(text), "\x00")
	count, err := strconv.Atoi(fields[2])
	return Request{Path: fields[0], Dir: fields[1], Args: fields[3 : 3+count], Env: fields[3+count:], Files: files}, err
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
	var data [8]byte
	binary.NativeEndian.PutUint32(data[:], uint32(r.Event))
	binary.NativeEndian.PutUint32(data[4:], r.Value)
	_, _ = syscall.Write(socket, data[:]) // If the runner is gone, the lifeline says so.
}

// ReceiveReport fails once the supervisor is gone.
func ReceiveReport(socket int) (Report, error) {
	var data [8]byte
	err := readFull(socket, data[:])
	return Report{Event(binary.NativeEndian.Uint32(data[:])), binary.NativeEndian.Uint32(data[4:])}, err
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
