package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// execution is an executor's answer. An executor is a program that reads a
// command line as a JSON array, has it run, and answers with a line of JSON.
// Since it does the timing, a rival's runner is timed through its own client.
type execution struct {
	Nanoseconds time.Duration `json:"nanoseconds"`
	OutputBytes int           `json:"outputBytes,omitempty"`
	PeakMemory  int64         `json:"peakMemory,omitempty"`
	// Error is set unless the command exited with 0.
	Error string `json:"error,omitempty"`
}

// serveExecutor runs commands itself, and discards their output. It is a
// separate process because a child's peak memory starts from its parent's.
func serveExecutor(in io.Reader, out io.Writer) error {
	for commands := json.NewDecoder(in); commands.More(); {
		var args []string
		if err := commands.Decode(&args); err != nil {
			return err
		}
		if err := json.NewEncoder(out).Encode(execute(args)); err != nil {
			return err
		}
	}
	return nil
}

func execute(args []string) execution {
	command := exec.Command(args[0], args[1:]...)
	started := time.Now()
	err := command.Run()
	took := time.Since(started)
	if err != nil {
		return execution{Error: fmt.Sprintf("%s: %v", strings.Join(args, " "), err)}
	}
	peak := int64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) //nolint:unconvert // Its type depends on the platform.
	if runtime.GOOS == "linux" {
		peak <<= 10
	}
	return execution{Nanoseconds: took, PeakMemory: peak}
}

// throughExecutor returns a contender that has an executor run args, which must print outputBytes.
func throughExecutor(name string, executor, args []string, outputBytes int) contender {
	return contender{name: name, connect: func(ctx context.Context) (attempt, error) {
		command := exec.CommandContext(ctx, executor[0], executor[1:]...)
		command.Stderr = os.Stderr
		in, inErr := command.StdinPipe()
		out, outErr := command.StdoutPipe()
		if err := errors.Join(inErr, outErr, command.Start()); err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = command.Wait() })
		requests, answers := json.NewEncoder(in), json.NewDecoder(out)
		return func(context.Context) (sample, error) {
			var e execution
			switch err := errors.Join(requests.Encode(args), answers.Decode(&e)); {
			case err != nil:
				return sample{}, fmt.Errorf("the executor: %w", err)
			case e.Error != "":
				return sample{}, errors.New(e.Error)
			case e.OutputBytes != outputBytes:
				return sample{}, fmt.Errorf("got %d bytes of output, not %d", e.OutputBytes, outputBytes)
			}
			return sample{took: e.Nanoseconds, peakMemory: e.PeakMemory}, nil
		}, nil
	}}
}

// directly returns a contender that runs args with nothing in between.
func (s *suite) directly(name string, args ...string) contender {
	return throughExecutor(name, []string{s.self, "-executor"}, args, 0)
}

// floor is like directly, for a command so small that its peak memory would be the executor's.
func (s *suite) floor(name string, args ...string) contender {
	c := s.directly("floor: "+name, args...)
	c.hideMemory = true
	return c
}
