package process

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
)

// Access says which directories a command may use. It may use all others freely.
//
// Landlock can only allow, so a directory is denied by allowing everything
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
// their own processes. It serves any number of commands at once. Its rules refer to
// directories and not to their paths, so a directory that is recreated needs a new
// Sandbox. A nil Sandbox confines nothing.
type Sandbox struct {
	id      string
	ruleset *os.File
}

var lastSandboxID atomic.Uint64

// NewSandbox enforces as much of access as the kernel can, and returns nil if that is nothing.
func NewSandbox(access Access) (*Sandbox, error) {
	ruleset, err := newRuleset(access)
	if err != nil {
		return nil, fmt.Errorf("prepare a Landlock sandbox: %w", err)
	}
	if ruleset == nil {
		return nil, nil
	}
	return &Sandbox{id: strconv.FormatUint(lastSandboxID.Add(1), 10), ruleset: ruleset}, nil
}

// Close makes later commands in this sandbox fail. Running ones stay confined.
func (s *Sandbox) Close() {
	if s != nil {
		_ = s.ruleset.Close()
	}
}

// use calls f with the sandbox's id and its ruleset's descriptor, which stays open until f returns.
// A nil Sandbox has neither.
func (s *Sandbox) use(f func(id string, ruleset []int) error) error {
	if s == nil {
		return f("", nil)
	}
	conn, err := s.ruleset.SyscallConn()
	if err != nil {
		return err
	}
	if conn.Control(func(fd uintptr) { err = f(s.id, []int{int(fd)}) }) != nil {
		return errors.New("its sandbox is closed")
	}
	return err
}
