package guide

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// patience only catches a step that hangs.
const patience = 6 * time.Minute

// Reader follows a page in one shell, as a person at a terminal would.
type Reader struct {
	steps []step
	dir   string
	shell *exec.Cmd
	input io.Writer
	// The shell writes a line to outcomes after each step, and everything else to output.
	outcomes, output *os.File
}

// Open starts a shell in a temporary copy of the clone at root, with further variables.
// standIns are pairs of a text and its replacement. They apply to the page and to the examples.
func Open(root, page string, env []string, standIns ...string) (*Reader, error) {
	text, err := os.ReadFile(filepath.Join(root, page))
	if err != nil {
		return nil, err
	}
	replacer := strings.NewReplacer(standIns...)
	r := &Reader{}
	if r.steps, err = parse(replacer.Replace(string(text))); err != nil {
		return nil, err
	}
	if r.dir, err = os.MkdirTemp("", "guide-"); err != nil {
		return nil, err
	}
	if err = copyClone(root, r.dir, replacer); err == nil {
		err = r.start(env)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(r.dir))
	}
	return r, nil
}

// copyClone keeps the files that a page writes out of the real clone.
func copyClone(root, dir string, replacer *strings.Replacer) error {
	root, err := filepath.Abs(root)
	if err != nil {
		return err
	}
	for _, name := range []string{"bin", "charts"} {
		if err := os.Symlink(filepath.Join(root, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return fs.WalkDir(os.DirFS(root), "examples", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.Mkdir(filepath.Join(dir, path), 0o755)
		}
		text, err := os.ReadFile(filepath.Join(root, path))
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, path), []byte(replacer.Replace(string(text))), 0o644)
	})
}

func (r *Reader) start(env []string) (err error) {
	if r.output, err = os.Create(filepath.Join(r.dir, ".output")); err != nil {
		return err
	}
	var report *os.File
	if r.outcomes, report, err = os.Pipe(); err != nil {
		return err
	}
	defer report.Close()
	r.shell = exec.Command("bash", "-o", "pipefail")
	r.shell.Dir, r.shell.Env, r.shell.ExtraFiles = r.dir, append(os.Environ(), env...), []*os.File{report}
	// Close ends the process group, and with it whatever the page left in the background.
	r.shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if r.input, err = r.shell.StdinPipe(); err != nil {
		return err
	}
	return r.shell.Start()
}

// Through runs the steps up to and including the next one whose commands hold a text.
func (r *Reader) Through(text string) error {
	last := slices.IndexFunc(r.steps, func(s step) bool { return strings.Contains(s.commands, text) })
	if last < 0 {
		return fmt.Errorf("no step that is left has %q", text)
	}
	return r.runSteps(last + 1)
}

// Finish runs the steps that are left.
func (r *Reader) Finish() error { return r.runSteps(len(r.steps)) }

func (r *Reader) runSteps(count int) error {
	for range count {
		next := r.steps[0]
		r.steps = r.steps[1:]
		failed, err := r.run(next.commands)
		output, unreadable := io.ReadAll(r.output)
		if err = errors.Join(err, unreadable); err == nil {
			err = next.check(string(output), failed)
		}
		if err != nil {
			return fmt.Errorf("%w\nThe commands:\n%sTheir output:\n%s", err, next.commands, output)
		}
	}
	return nil
}

func (r *Reader) run(commands string) (failed bool, err error) {
	const script = "outcome=ok; trap outcome=failed ERR\n{\n%s} </dev/null >>%q 2>&1 3>&-\necho $outcome >&3\n"
	if _, err := fmt.Fprintf(r.input, script, commands, r.output.Name()); err != nil {
		return false, err
	}
	if err := r.outcomes.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return false, err
	}
	outcome, err := bufio.NewReader(r.outcomes).ReadString('\n')
	return outcome != "ok\n", err
}

// Close ends the shell and what it started, and removes the copy.
func (r *Reader) Close() error {
	_ = syscall.Kill(-r.shell.Process.Pid, syscall.SIGKILL) // It may have exited, as after a syntax error.
	_ = r.shell.Wait()
	return errors.Join(r.outcomes.Close(), r.output.Close(), os.RemoveAll(r.dir))
}
