package process

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/toolcrib/toolcrib/internal/runner/process/supervisor"
)

// Access says which directories a command may use. It may use all others freely.
//
// Landlock can only allow, so a directory is shut off by allowing everything
// beside it and beside each of its parents. Nothing can then be created directly
// in those parents, and the parents of a hidden directory cannot be listed.
type Access struct {
	// Hidden directories can be neither read nor written, except for the
	// ReadOnly and Writable directories within them. They need not exist.
	Hidden []string
	// ReadOnly directories cannot be written, except for the Writable ones within them.
	ReadOnly []string
	Writable []string
}

// Sandbox confines commands with Landlock: to an Access, and to signalling only
// their own processes. It serves any number of commands at once. It holds the
// directories themselves, not their names, so one that is made anew needs a new
// Sandbox. A nil Sandbox confines nothing.
type Sandbox struct {
	id      uint64
	ruleset *os.File
}

var sandboxes atomic.Uint64

// NewSandbox enforces as much of access as the kernel can, and returns nil if that is nothing.
func NewSandbox(access Access) (*Sandbox, error) {
	ruleset, err := newRuleset(access)
	if err != nil {
		return nil, fmt.Errorf("prepare a Landlock sandbox: %w", err)
	}
	if ruleset == nil {
		return nil, nil
	}
	return &Sandbox{id: sandboxes.Add(1), ruleset: ruleset}, nil
}

// Close makes later commands in this sandbox fail. Running ones stay confined.
func (s *Sandbox) Close() {
	if s != nil {
		_ = s.ruleset.Close()
	}
}

// dispatch adds the sandbox to a request, and keeps its descriptor open while that is sent.
func (s *Sandbox) dispatch(request supervisor.Request, send func(supervisor.Request) (*worker, error)) (w *worker, err error) {
	if s == nil {
		return send(request)
	}
	conn, err := s.ruleset.SyscallConn()
	if err != nil {
		return nil, err
	}
	if conn.Control(func(fd uintptr) {
		request.Sandbox, request.Files = s.id, append(request.Files, int(fd))
		w, err = send(request)
	}) != nil {
		return nil, errors.New("its sandbox is closed")
	}
	return w, err
}
