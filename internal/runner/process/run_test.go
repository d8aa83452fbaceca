package process

import (
	"bufio"
	"context"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/process/tree"
)

func TestHowCommandsEnd(t *testing.T) {
	p := newPool(t)
	for _, c := range []struct{ script, outcome, stdout, stderr string }{
		{"echo out; echo err >&2", "ok 0", "out\n", "err\n"},
		{"echo so far; exit 3", "failed 3", "so far\n", ""},
		{"echo so far; kill -USR1 $$", "failed SIGUSR1", "so far\n", ""},
		{"echo a >/dev/stdout; echo b >/dev/stderr", "ok 0", "a\n", "b\n"},
		{"exec >&- 2>&-; sleep 0.05; exit 4", "failed 4", "", ""},
		{"yes | head -n 1", "ok 0", "y\n", ""}, // SIGPIPE is not inherited as ignored.
		{"read answer || echo no input", "ok 0", "no input\n", ""},
		{"(read answer </dev/tty) 2>/dev/null || echo no terminal", "ok 0", "no terminal\n", ""},
	} {
		r := p.Run(t.Context(), shell(c.script))
		expect(t, r, c.outcome, c.stdout)
		if r.Stderr.Head != c.stderr || len(r.Notes) > 0 {
			t.Errorf("%s: stderr %q and notes %q, want %q and none", c.script, r.Stderr.Head, r.Notes, c.stderr)
		}
	}
}

func TestOnlyTheDeclaredEnvironment(t *testing.T) {
	t.Setenv("SECRET", "leak")
	r := newPool(t).Run(t.Context(), Command{Args: []string{"env"}, Env: []string{"A=1", "B=", "A=2=3"}})
	expect(t, r, "ok 0", "B=\nA=2=3\n")
}

func TestArgumentsArriveWhole(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	c := Command{Args: []string{"printf", "<%s>", "", "a b", "$(c)\n", long, long, long}, Limits: Limits{KeepOutput: 1 << 20}}
	expect(t, newPool(t).Run(t.Context(), c), "ok 0", "<><a b><$(c)\n>"+strings.Repeat("<"+long+">", 3))
}

func TestStdin(t *testing.T) {
	p := newPool(t)
	input := strings.Repeat("0123456789abcde\n", 1<<16)
	for script, want := range map[string]string{"cat": input, "echo unread": "unread\n", "exec <&-; sleep 0.05": ""} {
		c := shell(script)
		c.Stdin, c.Limits.KeepOutput = input, 2<<20
		expect(t, p.Run(t.Context(), c), "ok 0", want)
	}
}

func TestProgramsThatCannotStart(t *testing.T) {
	p, dir := newPool(t), t.TempDir()
	for name, mode := range map[string]os.FileMode{"plain": 0o644, "tool": 0o755} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\necho ran\n"), mode); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		command       Command
		outcome, text string
	}{
		{Command{Args: []string{"./tool"}, Dir: dir}, "ok 0", "ran"},
		{Command{Args: []string{"tool"}, Env: []string{"PATH=/nowhere:" + dir}}, "ok 0", "ran"},
		{Command{Args: []string{"tool"}, Dir: dir}, "failed 127", "tool: command not found"},
		{Command{Args: []string{"./absent"}, Dir: dir}, "failed 127", "command not found"},
		{Command{Args: []string{"./plain"}, Dir: dir}, "failed 126", "permission denied"},
		{Command{Args: []string{"plain"}, Env: []string{"PATH=" + dir}}, "failed 126", "permission denied"},
		{Command{Args: []string{dir}}, "failed 126", "permission denied"},
		{Command{Args: []string{"true"}, Dir: dir + "/gone"}, "failed", "working directory"},
		{Command{}, "failed", "empty"},
		{Command{Args: []string{"echo", "a\x00b"}}, "invalidArguments", "NUL"},
		{Command{Args: []string{"env"}, Env: []string{"A=\x00"}}, "invalidArguments", "NUL"},
		{Command{Args: []string{"echo", strings.Repeat("x", 2<<20)}}, "invalidArguments", "too long"},
	} {
		r := p.Run(t.Context(), c.command)
		if text, _ := r.ForCall().Text(0); outcome(r) != c.outcome || !strings.Contains(text, c.text) {
			t.Errorf("%.40q: got %q with %q, want %q with %q", c.command.Args, outcome(r), text, c.outcome, c.text)
		}
	}
}

func TestTimeout(t *testing.T) {
	c := shell("sleep 600 | cat")
	c.Limits.Timeout = 50 * time.Millisecond
	r := newPool(t).Run(t.Context(), c)
	if r.Status != call.Timeout || r.Signal == "" || !strings.Contains(r.Notes[0], "50ms") {
		t.Errorf("got %+v, want a timeout that names its limit", r)
	}
}

func TestCancelledBeforeStart(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	expect(t, newPool(t).Run(ctx, shell("echo ran")), "cancelled", "")
}

func TestOutputLimit(t *testing.T) {
	p := newPool(t)
	for _, script := range []string{"yes", "yes >&2", "trap '' TERM; yes", "yes | head -c 20001"} {
		c := shell(script)
		c.Limits.KillAfterOutput, c.Limits.KeepOutput = 20_000, 1000
		r := p.Run(t.Context(), c)
		kept := len(r.Stdout.Head + r.Stdout.Tail + r.Stderr.Head + r.Stderr.Tail)
		if r.Status != call.OutputLimit || kept != 1000 || r.Stdout.Omitted+r.Stderr.Omitted <= 19_000 {
			t.Errorf("%s: got %s, keeping %d bytes", script, outcome(r), kept)
		}
	}
}

func TestAFloodDoesNotPushOutTheOtherStream(t *testing.T) {
	c := shell(`echo warning >&2; printf a; yes 😀 | tr -d '\n' | head -c 400000`)
	c.Limits.KeepOutput = 1000
	r := newPool(t).Run(t.Context(), c)
	out := r.Stdout
	if r.Stderr.Head != "warning\n" || !utf8.ValidString(out.Head) || !utf8.ValidString(out.Tail) ||
		int64(len(out.Head+out.Tail))+out.Omitted != 400_001 {
		t.Errorf("got %+v", r)
	}
}

func TestStart(t *testing.T) {
	server, err := newPool(t).Start(t.Context(), shell(`read line; echo "got $line"; echo bye >&2; sleep 600 & exit 7`))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if _, err := io.WriteString(server.Stdin, "hello\n"); err != nil {
		t.Fatal(err)
	}
	if output, err := io.ReadAll(server.Stdout); string(output) != "got hello\n" || err != nil {
		t.Errorf("read %q, %v", output, err)
	}
	<-server.Done()
	if r := server.Wait(); outcome(r) != "failed 7" || r.Stderr.Head != "bye\n" {
		t.Errorf("got %+v", r)
	}
}

func TestStartSaysWhyItFailed(t *testing.T) {
	p := newPool(t)
	for _, program := range []string{"no-such-server", "/no/such/server"} {
		if _, err := p.Start(t.Context(), Command{Args: []string{program}}); err == nil || !strings.Contains(err.Error(), "not found") {
			t.Errorf("%s: got %v", program, err)
		}
	}
}

func TestCloseEndsWhatRuns(t *testing.T) {
	p := newPool(t)
	server, err := p.Start(t.Context(), shell("trap '' TERM; echo ready; sleep 600"))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if _, err := bufio.NewReader(server.Stdout).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	p.Close()
	expect(t, server.Wait(), "cancelled SIGKILL", "")
	expect(t, p.Run(t.Context(), shell("echo ran")), "failed", "")
}

func idleSupervisors(p *Pool) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.idle)
}

func TestPoolGrowsAndShrinks(t *testing.T) {
	p := newPool(t)
	var wg sync.WaitGroup
	dir := t.TempDir()
	for range 4 {
		wg.Go(func() {
			c := shell("touch $$; until [ $(ls | wc -l) -eq 4 ]; do sleep 0.01; done")
			c.Dir = dir
			expect(t, p.Run(t.Context(), c), "ok 0", "")
		})
	}
	wg.Wait()
	eventually(t, "one supervisor is left", func() bool { return idleSupervisors(p) == 1 })
	first, second := p.Run(t.Context(), shell("echo $PPID")), p.Run(t.Context(), shell("echo $PPID"))
	expect(t, second, "ok 0", first.Stdout.Head)
}

func TestASupervisorsMemoryStaysFlat(t *testing.T) {
	p := newPool(t)
	first := p.Run(t.Context(), shell("echo $PPID"))
	c := Command{Args: []string{"true", strings.Repeat("x", 100_000)}}
	usage := func(commands int) int64 {
		for range commands {
			expect(t, p.Run(t.Context(), c), "ok 0", "")
		}
		return tree.Tree{Root: os.Getpid()}.Measure(math.MaxInt).Memory
	}
	// The later commands pass 30 MB through the supervisor.
	if before, after := usage(100), usage(300); after-before > 15<<20 {
		t.Errorf("the supervisor grew from %d to %d bytes", before, after)
	}
	expect(t, p.Run(t.Context(), shell("echo $PPID")), "ok 0", first.Stdout.Head)
}

func TestASupervisorKilledWhileIdleIsReplaced(t *testing.T) {
	p := newPool(t)
	if err := p.idle[0].Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if _, err := p.idle[0].Process.Wait(); err != nil {
		t.Fatal(err)
	}
	expect(t, p.Run(t.Context(), shell("echo ran")), "ok 0", "ran\n")
}
