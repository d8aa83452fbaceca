// Package process runs commands so that none can hang, flood or outlive its call.
//
// Each command is the child of a supervisor, a process that adopts the
// command's orphans. This process reads the output, enforces the limits, and
// kills the orphans that it inherits if a supervisor dies. It recognizes them by
// their being in another session, so a program that has a Pool must start no
// other children with Setsid.
package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
)

// Command is a program to run, with no shell.
type Command struct {
	// Args starts with the program, which is looked up in Env's PATH.
	Args []string
	// Env is the whole environment. Of two values for one name, the later counts.
	Env   []string
	Dir   string
	Stdin string
	// Console, if set, takes the place of Stdin and of the result's output.
	Console *Console
	// Output, if set, is told what the command prints as it comes, in whole characters.
	Output call.Events
	// Owner names the caller. When all commands together use too much memory, the owner that uses the most loses one.
	Owner string
	// Sandbox is nil for a command that is not confined.
	Sandbox *Sandbox
	Limits  Limits
	// Overflow gets the whole of a stream that KeepOutput cuts.
	Overflow call.Overflow
}

// Limits bound a command together with everything that it starts.
type Limits struct {
	// Timeout and KillAfterOutput are not enforced when zero.
	Timeout         time.Duration
	KillAfterOutput int64
	// KeepOutput covers stdout and stderr together. Zero means 64 KiB.
	KeepOutput int64
	// Memory and Processes default to a share of what the container may use.
	Memory    int64
	Processes int
}

const (
	defaultKeepOutput = 64 << 10
	maxArgument       = 128 << 10
	defaultPath       = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

	// The exit codes that a shell gives.
	exitNotExecutable = 126
	exitNotFound      = 127
)

var errNUL = errors.New("an argument holds a NUL character")

// program returns the file to execute, as a shell would find it.
func (c Command) program() (string, error) {
	if len(c.Args) == 0 {
		return "", errors.New("the command is empty")
	}
	hasNUL := func(s string) bool { return strings.IndexByte(s, 0) >= 0 }
	if slices.ContainsFunc(c.Args, hasNUL) || slices.ContainsFunc(c.Env, hasNUL) || hasNUL(c.Dir) {
		return "", errNUL
	}
	// Linux refuses these itself, but gVisor calls them a file name that is too long.
	tooLong := func(s string) bool { return len(s) >= maxArgument }
	if slices.ContainsFunc(c.Args, tooLong) || slices.ContainsFunc(c.Env, tooLong) {
		return "", execError{syscall.E2BIG}
	}
	if strings.Contains(c.Args[0], "/") {
		return c.Args[0], nil
	}
	failure := syscall.ENOENT
	for _, dir := range filepath.SplitList(SearchPath(c.Env)) {
		path := filepath.Join(dir, c.Args[0])
		located := path
		if !filepath.IsAbs(path) {
			located = filepath.Join(c.Dir, path)
		}
		if info, err := os.Stat(located); err == nil && !info.IsDir() {
			if info.Mode()&0o111 != 0 {
				return path, nil
			}
			failure = syscall.EACCES
		}
	}
	return "", execError{failure}
}

// SearchPath returns the PATH of an environment, or the usual one if it has none.
func SearchPath(env []string) string {
	for _, variable := range slices.Backward(env) {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			return path
		}
	}
	return defaultPath
}

// environment drops overridden variables, as programs disagree on which of two counts.
func (c Command) environment() []string {
	seen := make(map[string]bool, len(c.Env))
	env := make([]string, 0, len(c.Env))
	for _, variable := range slices.Backward(c.Env) {
		if name, _, _ := strings.Cut(variable, "="); !seen[name] {
			seen[name] = true
			env = append(env, variable)
		}
	}
	slices.Reverse(env)
	return env
}

// execError is the kernel's reason for not executing a program.
type execError struct{ syscall.Errno }

// notStarted is the result of a command that never ran.
func (c Command) notStarted(err error) Result {
	execErr, isExecErr := errors.AsType[execError](err)
	switch {
	case errors.Is(err, errNUL):
		return withNote(call.InvalidArguments, "An argument holds a NUL character, which no command can be given. Remove it.")
	case !isExecErr:
		return withNote(call.Failed, fmt.Sprintf("The command could not be started: %v.", err))
	case execErr.Errno == syscall.E2BIG:
		return withNote(call.InvalidArguments,
			"The arguments are too long for a command: each must be under 128 KiB. Shorten them, or put the text in a file.")
	case execErr.Errno == syscall.EAGAIN || execErr.Errno == syscall.ENOMEM:
		return withNote(call.Busy, "The runner has no room for another process. Try again shortly.")
	}
	if _, err := os.Stat(cmp.Or(c.Dir, ".")); err != nil {
		return withNote(call.Failed, fmt.Sprintf("The working directory cannot be used: %v.", err))
	}
	code, reason := exitNotExecutable, execErr.Error()
	if execErr.Errno == syscall.ENOENT || execErr.Errno == syscall.ENOTDIR {
		code, reason = exitNotFound, "command not found"
	}
	return Result{Status: call.Failed, ExitCode: &code, Stderr: Keep(c.Args[0]+": "+reason+"\n", c.Limits.KeepOutput)}
}

func withNote(status call.Status, note string) Result {
	return Result{Status: status, Notes: []string{note}}
}
