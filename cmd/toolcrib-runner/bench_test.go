package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/mcpclient"
	"github.com/toolcrib/toolcrib/internal/runner/process/tree"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	serveMCP   = "serve-mcp"
	textSchema = `{"type":"object","properties":{"text":{"type":"string","maxLength":100}},"required":["text"]}`
)

func serveEcho() {
	server := mcp.NewServer(&mcp.Implementation{Name: "echo", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: json.RawMessage(textSchema)}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(r.Params.Arguments)}}}, nil
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

// build returns the program as it is released.
func build(b *testing.B) string {
	program := filepath.Join(b.TempDir(), "toolcrib-runner")
	compiler := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, ".")
	compiler.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := compiler.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	return program
}

func textTool(name string, run catalog.Run) catalog.Definition {
	description := strings.Repeat("What the tool "+name+" does. ", 25)
	return catalog.Definition{Tool: catalog.Tool{Name: name, Description: description, InputSchema: []byte(textSchema)}, Run: &run}
}

var trueTool = textTool("true", catalog.Run{Command: []string{"/bin/true", "$(args.text)"}})

const trueCall = `{"tool":"true"}` + "\n" + `{"text":"hello"}`

func (s *served) mustCall(b *testing.B, body string) {
	if result, err := s.call(b.Context(), body); err != nil || result.Status != call.OK {
		b.Fatalf("got %.300v and %v", result, err)
	}
}

// compare times the two in turn, so that the machine's load falls on both alike.
func compare(b *testing.B, ours, floor func()) {
	var times [2][]time.Duration
	for b.Loop() {
		for i, work := range []func(){ours, floor} {
			start := time.Now()
			work()
			times[i] = append(times[i], time.Since(start))
		}
	}
	microseconds := func(i int, quantile float64) float64 {
		slices.Sort(times[i])
		return times[i][int(quantile*float64(len(times[i])))].Seconds() * 1e6
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(microseconds(0, 0.5), "median-µs")
	b.ReportMetric(microseconds(0, 0.99), "p99-µs")
	b.ReportMetric(microseconds(1, 0.5), "floor-µs")
	b.ReportMetric(microseconds(0, 0.5)/microseconds(1, 0.5), "times-floor")
}

// BenchmarkMCPCall's floor is the same stdio server, called directly.
func BenchmarkMCPCall(b *testing.B) {
	command := []string{self(b), serveMCP}
	s := startRunner(b, build(b), snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{Command: command}}, textTool("echo", catalog.Run{MCPTool: "echo"}))
	server := exec.Command(command[0], command[1:]...)
	stdin, err := server.StdinPipe()
	check(b, err)
	stdout, err := server.StdoutPipe()
	check(b, err)
	check(b, server.Start())
	direct, err := mcpclient.OverStdio(b.Context(), stdin, stdout)
	check(b, err)
	defer func() { direct.Close(); _ = server.Wait() }()
	compare(b, func() { s.mustCall(b, `{"tool":"echo"}`+"\n"+`{"text":"hello"}`) }, func() {
		_, err := direct.CallTool(b.Context(), mcpclient.Call{Name: "echo", Arguments: []byte(`{"text":"hello"}`), MaxBytes: 1 << 20})
		check(b, err)
	})
}

// settle is long enough for a runner to give up what a burst made it take.
const settle = 7 * time.Second

var (
	startTool = catalog.Definition{Tool: catalog.Tool{Name: "start"}, Run: &catalog.Run{Builtin: catalog.Start}}
	jobTool   = catalog.Definition{Tool: catalog.Tool{Name: "job"}, Run: &catalog.Run{Builtin: catalog.Job}}
)

// BenchmarkSoak makes its calls 64 at a time, with jobs and terminals among them and
// half of them killed or cancelled, and fails if a process or a descriptor is left.
func BenchmarkSoak(b *testing.B) {
	impatient := catalog.Definition{Tool: catalog.Tool{Name: "impatient"}, Run: &catalog.Run{Script: "setsid sleep 600 & sleep 600", Timeout: 20 * time.Millisecond}}
	brief := catalog.Definition{Tool: catalog.Tool{Name: "brief"}, Run: &catalog.Run{Builtin: catalog.Start, Timeout: 50 * time.Millisecond}}
	s := startRunner(b, build(b), snapshot.RunnerConfig{Limits: snapshot.Limits{KillAfterOutput: 1 << 20, Jobs: 128}}, trueTool, shellTool, impatient, startTool, jobTool, brief)
	held := func() [2]int {
		time.Sleep(settle)
		// An idle runner may have retired its last supervisor. After a call it has exactly one.
		s.mustCall(b, trueCall)
		s.client.CloseIdleConnections()
		time.Sleep(time.Second)
		descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.Process.Pid))
		if err != nil {
			b.Skipf("a runner's descriptors are open only to root, on Linux: %v", err)
		}
		return [2]int{tree.Tree{Root: s.Process.Pid}.Measure(math.MaxInt).Processes, len(descriptors)}
	}
	mix := []struct {
		body string
		want call.Status
	}{
		{trueCall, call.OK}, {shell("(sleep 600 &); echo up"), call.OK}, {`{"tool":"impatient"}`, call.Timeout},
		{shell("exit 1"), call.Failed}, {`{"tool":"true"}`, call.InvalidArguments}, {shell("yes"), call.OutputLimit},
		{trueCall, call.OK}, {shell("ls | wc"), call.OK}, {shell("sleep 600 | cat"), call.Cancelled},
		{`{"tool":"start"}` + "\n" + `{"command":"setsid sleep 600 & echo up; cat","until":"up","wait":60}`, call.Running},
		{`{"tool":"start"}` + "\n" + `{"command":"yes","until":"y","wait":60,"tty":true}`, call.Running},
		{`{"tool":"brief"}` + "\n" + `{"command":"setsid sleep 600 & cat","wait":60,"tty":true}`, call.Timeout},
	}
	before := held()
	b.ResetTimer()
	var next atomic.Int64
	var clients sync.WaitGroup
	for range 64 {
		clients.Go(func() {
			for i := int(next.Add(1)); i <= b.N; i = int(next.Add(1)) {
				c, patience := mix[i%len(mix)], time.Minute
				if c.want == call.Cancelled {
					patience = time.Duration(i%400) * time.Millisecond
				}
				ctx, cancel := context.WithTimeout(b.Context(), patience)
				result, err := s.call(ctx, c.body)
				if result.Status != c.want && (c.want != call.Cancelled || ctx.Err() == nil) {
					b.Errorf("%s: got %.300v and %v", c.body, result, err)
				}
				cancel()
				if result.Status != call.Running {
					continue
				}
				if result, err := s.call(b.Context(), `{"tool":"job"}`+"\n"+`{"kill":true,"id":"`+result.Job+`"}`); result.Status != call.OK {
					b.Errorf("killing a job: got %.300v and %v", result, err)
				}
			}
		})
	}
	clients.Wait()
	b.StopTimer()
	if after := held(); after != before {
		b.Errorf("the runner had %v processes and descriptors, and now has %v", before, after)
	}
}
