package supervisor

import (
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Request asks a supervisor to run a command. No string may hold a NUL.
type Request struct {
	Path, Dir string
	Args, Env []string
	// Sandbox identifies a Landlock ruleset, and is empty for none.
	Sandbox string
	// Terminal makes the standard input the command's controlling terminal.
	Terminal bool
}

// encode returns the request's length, and then its strings with NULs between them.
func (r Request) encode() []byte {
	header := []string{r.Path, r.Dir, r.Sandbox, strconv.FormatBool(r.Terminal), strconv.Itoa(len(r.Args))}
	text := strings.Join(slices.Concat(header, r.Args, r.Env), "\x00")
	return append(binary.NativeEndian.AppendUint32(nil, uint32(len(text))), text...)
}

// readRequest trusts what it reads, because only the runner holds the other end of the socket.
func readRequest(from io.Reader) (Request, error) {
	var length uint32
	if err := binary.Read(from, binary.NativeEndian, &length); err != nil {
		return Request{}, err
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(from, text); err != nil {
		return Request{}, err
	}
	fields := strings.Split(string(text), "\x00")
	count, err := strconv.Atoi(fields[4])
	return Request{
		Path: fields[0], Dir: fields[1], Sandbox: fields[2], Terminal: fields[3] == "true", Args: fields[5 : 5+count], Env: fields[5+count:],
	}, err
}

// Event is a step in a command's life.
type Event uint32

// A request is answered by NotStarted alone, or by Started, perhaps LeftProcesses, and Finished.
const (
	// NotStarted has the errno of the failed exec.
	NotStarted Event = iota
	// Started has the command's pid.
	Started
	// LeftProcesses has the wait status of a command that exited while its descendants still run.
	LeftProcesses
	// Finished has the command's wait status, and says that none of its processes is left.
	Finished
)

// Report is an Event with its value.
type Report struct {
	Event Event
	Value uint32
}

// maxFiles counts standard input, output and error, and a Landlock ruleset.
const maxFiles = 4

// socket is a blocking Unix socket that passes descriptors along with its bytes.
type socket struct {
	fd int
	// outgoing go with the next Write, and incoming came with earlier Reads.
	outgoing, incoming []int
}

func (s *socket) Write(data []byte) (written int, err error) {
	for written < len(data) {
		var rights []byte
		if len(s.outgoing) > 0 {
			rights = syscall.UnixRights(s.outgoing...)
		}
		n, err := syscall.SendmsgN(s.fd, data[written:], rights, nil, 0)
		if err == syscall.EINTR {
			continue
		}
		if err != nil {
			return written, err
		}
		written, s.outgoing = written+n, nil
	}
	return written, nil
}

func (s *socket) Read(data []byte) (int, error) {
	rights := make([]byte, syscall.CmsgSpace(4*maxFiles))
	n, rightsSize, _, _, err := syscall.Recvmsg(s.fd, data, rights, 0)
	switch {
	case err == syscall.EINTR:
		return s.Read(data)
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:rightsSize])
	if len(messages) > 0 {
		s.incoming, err = syscall.ParseUnixRights(&messages[0])
	}
	return n, err
}
