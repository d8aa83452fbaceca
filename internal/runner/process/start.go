package process

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
)

// Process is a long-lived command, such as a stdio MCP server. Close it when done with it.
type Process struct {
	Stdin io.WriteCloser
	// Stdout ends when the command and all that it started are gone.
	Stdout io.ReadCloser

	cancel context.CancelFunc
	done   chan struct{}
	result Result
}

// Start runs a command under the same supervision as Run, until it exits, ctx
// ends or the Process is closed. Command.Stdin is not used, and the limits on
// output apply to stderr alone.
func (p *Pool) Start(ctx context.Context, c Command) (*Process, error) {
	input, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	stdout, output, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer output.Close()

	ctx, cancel := context.WithCancel(ctx)
	process := &Process{Stdin: stdin, Stdout: stdout, cancel: cancel, done: make(chan struct{})}
	r, err := p.begin(c, []int{int(input.Fd()), int(output.Fd())})
	if err != nil {
		process.result = c.notStarted(err)
		close(process.done)
		return nil, process.failure()
	}
	go func() {
		defer close(process.done)
		process.result = p.finish(ctx, r)
	}()
	select {
	case <-r.started:
	case <-r.done:
	}
	if r.leader == 0 {
		return nil, process.failure()
	}
	return process, nil
}

// failure closes a process that never started, and returns the reason.
func (p *Process) failure() error {
	_ = p.Close()
	return errors.New(strings.TrimSpace(p.result.Stderr.String() + strings.Join(p.result.Notes, " ")))
}

// Done is closed once the command and all that it started are gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns how the command ended, with what was kept of its stderr.
func (p *Process) Wait() Result {
	<-p.done
	return p.result
}

// Close ends the command, and returns when nothing is left of it. The error is always nil.
func (p *Process) Close() error {
	_ = p.Stdin.Close() // The caller may have closed either already.
	p.cancel()
	<-p.done
	_ = p.Stdout.Close()
	return nil
}
