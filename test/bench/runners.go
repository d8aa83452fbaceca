package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// The command tools, and their command lines.
const (
	trueTool  = "run_true"
	floodTool = "run_flood"
)

var trueCommand = []string{"/bin/true"}

func floodCommand(bytes string) []string { return []string{"head", "-c", bytes, "/dev/zero"} }

// piped returns a command line whose output is read, as a runner's must be.
func piped(command ...string) []string {
	return append([]string{"sh", "-c", `"$@" | cat`, "sh"}, command...)
}

// idleDelay is long enough for a runner to free the memory that a burst of calls took.
const idleDelay = 7 * time.Second

// commandOverHTTP has each build make a call through its gateway, and reports its runner's memory.
func (s *suite) commandOverHTTP(call toolCall) []contender {
	return s.eachBuild(func(d *deployment) contender {
		c := d.httpCall(func() toolCall { return call })
		c.pid = d.runners[commandRunnerName].Pid
		return c
	})
}

func (s *suite) atRivalRunners(args []string, outputBytes int) (contenders []contender) {
	for _, r := range s.rivals {
		if r.Executor != nil {
			c := throughExecutor(r.Name, r.Executor, args, outputBytes)
			c.pid = r.PID
			contenders = append(contenders, c)
		}
	}
	return contenders
}

func (s *suite) timeRunners(ctx context.Context) {
	s.measureRunners(ctx, "memory/runner-fresh")
	// Output does not depend on the catalogue. It goes first, so that its memory is not that of many clients.
	if s.size == s.sizes[0] {
		s.timeOutput(ctx, 256)
		s.timeOutput(ctx, 1024)
	}
	call := toolCall{tool: trueTool, arguments: "{}"}
	for _, clients := range s.clients {
		contenders := s.commandOverHTTP(call)
		// An executor is a process, so many of them would be a heavier client than ours has.
		if clients == 1 {
			contenders = slices.Concat(contenders, s.atRivalRunners(trueCommand, 0), []contender{s.floor("a bare exec", trueCommand...)})
		}
		s.compare(ctx, "http/true", clients, contenders)
		s.compare(ctx, "mcp/true", clients, s.eachBuild(func(d *deployment) contender {
			c := d.mcp(ctx).call(func() toolCall { return call })
			c.pid = d.runners[commandRunnerName].Pid
			return c
		}))
	}
	s.runnersUsed = time.Now()
}

func (s *suite) timeOutput(ctx context.Context, mebibytes int) {
	size := mebibytes << 20
	command := floodCommand(strconv.Itoa(size))
	s.compare(ctx, fmt.Sprintf("http/%dMiB-output", mebibytes), 1, slices.Concat(
		// The command succeeds only if all its output was read.
		s.commandOverHTTP(toolCall{floodTool, fmt.Sprintf(`{"bytes":%d}`, size), "read_result"}),
		s.atRivalRunners(command, size),
		[]contender{s.floor("a pipe into cat", piped(command...)...)},
	))
}

func (s *suite) measureIdleRunners(ctx context.Context) { s.measureRunners(ctx, "memory/runner-idle") }

// measureRunners waits until the runners are idle, and reports their memory.
func (s *suite) measureRunners(ctx context.Context, work string) {
	if !s.wants(ctx, work) {
		return
	}
	time.Sleep(time.Until(s.runnersUsed.Add(idleDelay)))
	var groups []processGroup
	for _, d := range s.deployments {
		groups = append(groups, processGroup{d.name, []int{d.runners[commandRunnerName].Pid}})
	}
	for _, r := range s.rivals {
		if r.Executor != nil && r.PID != 0 {
			groups = append(groups, processGroup{r.Name, []int{r.PID}})
		}
	}
	s.compareMemory(ctx, work, groups)
}
