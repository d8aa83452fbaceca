package process

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/process/tree"
)

// descendants counts zombies too. The test is a subreaper, so nothing that it starts can leave the count.
func descendants() int { return tree.Tree{Root: os.Getpid()}.Measure(100_000).Processes }

func onGVisor() bool { return unix.Access("/proc/sentry-meminfo", unix.F_OK) == nil }

func expectOnlySupervisors(t testing.TB, p *Pool) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if left := descendants() - len(p.idle); left != 0 {
		t.Errorf("%d processes are left", left)
	}
}

func sandboxed(t testing.TB, access Access, abi int) *Sandbox {
	t.Helper()
	if Landlock() < abi {
		t.Skipf("needs Landlock %d, and the kernel has %d", abi, Landlock())
	}
	s, err := NewSandbox(access)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func withAndWithoutLandlock(t *testing.T, test func(*testing.T, *Sandbox)) {
	t.Run("plain", func(t *testing.T) { test(t, nil) })
	t.Run("landlock", func(t *testing.T) { test(t, sandboxed(t, Access{}, abiSignals)) })
}

// escapes are the ways in which a process tries to outlive its command. Each is bounded.
var escapes = map[string]string{
	"holds the pipe":  "sleep 600 &",
	"pipeline":        "sleep 600 | cat &",
	"setsid":          "setsid sleep 600 &",
	"many sessions":   "for i in $(seq 30); do setsid sleep 600 & done;",
	"double fork":     "(setsid sh -c 'sleep 600 &' &); (sleep 600 &);",
	"nohup":           "nohup sleep 600 >/dev/null 2>&1 &",
	"ignores SIGTERM": "trap '' TERM; sleep 600 & setsid sleep 600 &",
	"stopped":         "trap '' HUP; sleep 600 & kill -STOP $!;",
	"respawns":        `trap '' TERM; setsid sh -c 'for i in $(seq 200); do setsid sleep 600 & sleep 0.05; done; sleep 600' &`,
	"hops":            `trap '' TERM; export HOP='if [ $0 -lt 3000 ]; then setsid sh -c "$HOP" $(($0+1)) & else sleep 600; fi'; sh -c "$HOP" 0;`,
}

func TestNothingOutlivesACommandThatExits(t *testing.T) {
	withAndWithoutLandlock(t, func(t *testing.T, sandbox *Sandbox) {
		for name, escape := range escapes {
			t.Run(name, func(t *testing.T) {
				p, c := newPool(t), shell(escape+" echo up")
				c.Sandbox = sandbox
				r := p.Run(t.Context(), c)
				expect(t, r, "ok 0", "up\n")
				if !slices.Equal(r.Notes, []string{noteLeftovers}) {
					t.Errorf("notes are %q", r.Notes)
				}
				expectOnlySupervisors(t, p)
			})
		}
	})
}

// cancelWhenReady runs a script, and cancels it once it has made the file "ready".
func cancelWhenReady(t *testing.T, p *Pool, c Command) Result {
	t.Helper()
	c.Dir = t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan Result, 1)
	go func() { result <- p.Run(ctx, c) }()
	awaitReady(t, c.Dir)
	cancel()
	return <-result
}

func TestNothingOutlivesACancelledCommand(t *testing.T) {
	for name, escape := range escapes {
		t.Run(name, func(t *testing.T) {
			p := newPool(t)
			r := cancelWhenReady(t, p, shell(escape+" echo partial; : >ready; sleep 600"))
			if r.Status != call.Cancelled || r.Stdout.Head != "partial\n" || r.Signal == "" {
				t.Errorf("got %+v", r)
			}
			expectOnlySupervisors(t, p)
		})
	}
}

func TestSIGTERMReachesEverySessionBeforeSIGKILL(t *testing.T) {
	// On a busy machine a handler can miss the grace, so only never running is a failure.
	p := newPool(t)
	eventually(t, "a handler has had its time", func() bool {
		r := cancelWhenReady(t, p, shell(`setsid sh -c 'trap "echo cleaned up; exit" TERM; sleep 600 & : >ready; wait' & wait`))
		return r.Stdout.Head == "cleaned up\n" && outcome(r) == "cancelled SIGTERM"
	})
}

func TestSignallingItsGroupEndsOnlyItself(t *testing.T) {
	withAndWithoutLandlock(t, func(t *testing.T, sandbox *Sandbox) {
		p, c := newPool(t), shell("setsid sleep 600 & echo partial; kill -9 0")
		c.Sandbox = sandbox
		expect(t, p.Run(t.Context(), c), "failed SIGKILL", "partial\n")
		expectOnlySupervisors(t, p)
	})
}

func TestKillingItsParentLeavesNothing(t *testing.T) {
	for _, signal := range []string{"KILL", "TERM", "HUP", "INT"} {
		p := newPool(t)
		r := p.Run(t.Context(), shell(escapes["respawns"]+" sleep 600 & echo partial; kill -"+signal+" $PPID; sleep 600"))
		expect(t, r, "failed SIGKILL", "partial\n")
		if !slices.Equal(r.Notes, []string{noteSupervisorDied}) {
			t.Errorf("notes are %q", r.Notes)
		}
		expect(t, p.Run(t.Context(), shell("echo next")), "ok 0", "next\n")
		expectOnlySupervisors(t, p)
		p.Close()
	}
}

func TestStoppingItsParentHoldsUpNothing(t *testing.T) {
	p := newPool(t)
	expect(t, p.Run(t.Context(), shell("kill -STOP $PPID; echo after")), "ok 0", "after\n")
	r := cancelWhenReady(t, p, shell("trap '' TERM; : >ready; for i in $(seq 2000); do kill -STOP $PPID; sleep 0.01; done"))
	expect(t, r, "cancelled SIGKILL", "")
	expectOnlySupervisors(t, p)
}

func TestLandlockRefusesSignalsOutsideTheTree(t *testing.T) {
	c := shell(fmt.Sprintf(`for s in KILL STOP; do kill -$s $PPID || echo refused; done; kill -0 %d || echo refused
		sleep 600 & kill $! && echo own`, os.Getpid()))
	c.Sandbox = sandboxed(t, Access{}, abiSignals)
	expect(t, newPool(t).Run(t.Context(), c), "ok 0", "refused\nrefused\nrefused\nown\n")
}

func TestKillingTheSupervisorsConfinedThreadLeavesNothing(t *testing.T) {
	p, c := newPool(t), shell(`setsid sleep 600 & echo partial; for thread in $(ls /proc/$PPID/task); do kill -9 $thread && break; done; wait`)
	c.Sandbox = sandboxed(t, Access{}, abiSignals)
	expect(t, p.Run(t.Context(), c), "failed SIGKILL", "partial\n")
	expectOnlySupervisors(t, p)
}

func TestCallsLeaveOneAnotherAlone(t *testing.T) {
	p, dir := newPool(t), t.TempDir()
	var wg sync.WaitGroup
	wg.Go(func() {
		c := shell(`(setsid sh -c ': >ready; until [ -e finish ]; do sleep 0.02; done; : >survived' &)
			until [ -e survived ]; do sleep 0.02; done; exit 5`)
		c.Dir = dir
		expect(t, p.Run(t.Context(), c), "failed 5", "")
	})
	awaitReady(t, dir)
	// A child of this process that has exited, and that nobody has waited for yet.
	own := exec.Command("sh", "-c", "exit 9")
	if err := own.Start(); err != nil {
		t.Fatal(err)
	}
	if err := unix.Waitid(unix.P_PID, own.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil); err != nil {
		t.Fatal(err)
	}
	for _, script := range []string{"setsid sleep 600 &", "kill -9 0", "setsid sleep 600 & kill -9 $PPID; wait"} {
		p.Run(t.Context(), shell(script))
	}
	tree.ReapOrphans()
	if err := own.Wait(); own.ProcessState.ExitCode() != 9 {
		t.Errorf("the exit code of this process's own child was lost: %v", err)
	}
	if err := os.WriteFile(dir+"/finish", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	wg.Wait()
}

func TestOrphansAreReapedWhileTheCommandRuns(t *testing.T) {
	p := newPool(t)
	server, err := p.Start(t.Context(), shell("for i in $(seq 50); do (true &); done; echo ready; read line"))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if _, err := bufio.NewReader(server.Stdout).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	eventually(t, "only the supervisor and the shell are left", func() bool { return descendants() == 2 })
}

func TestACommandHasOnlyItsThreeDescriptors(t *testing.T) {
	withAndWithoutLandlock(t, func(t *testing.T, sandbox *Sandbox) {
		c := shell("for fd in $(seq 3 64); do [ -e /proc/$$/fd/$fd ] && echo $fd; done; true")
		c.Sandbox, c.Stdin = sandbox, "input"
		expect(t, newPool(t).Run(t.Context(), c), "ok 0", "")
	})
}

func init() {
	// runner runs a script, and passes on its output.
	roles["runner"] = func() {
		p, err := NewPool()
		if err != nil {
			panic(err)
		}
		defer p.Close()
		text, _ := p.Run(context.Background(), shell(os.Args[1])).ForCall().Text(0)
		fmt.Print(text)
	}
	// init waits for an orphan that no supervisor ever had to be reaped.
	roles["init"] = func() {
		p, err := NewPool()
		if err != nil {
			panic(err)
		}
		defer p.Close()
		orphan, err := exec.Command("sh", "-c", "setsid sleep 0.1 & echo $!").Output()
		pid, _ := strconv.Atoi(strings.TrimSpace(string(orphan)))
		for err == nil && pid > 0 && syscall.Kill(pid, 0) == nil {
			time.Sleep(10 * time.Millisecond)
		}
		fmt.Print(os.Getpid(), err)
	}
}

func roleProcess(t *testing.T, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "/proc/self/exe", args...)
	cmd.Env = []string{"ROLE=" + name, "PATH=" + defaultPath, "GORACE=atexit_sleep_ms=0"}
	return cmd
}

func TestCommandsDieWithTheRunner(t *testing.T) {
	if err := tree.BecomeSubreaper(); err != nil {
		t.Fatal(err)
	}
	cmd := roleProcess(t, "runner", escapes["ignores SIGTERM"]+" echo $PPID >parent; mv parent ready; wait")
	cmd.Dir = t.TempDir()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	awaitReady(t, cmd.Dir)
	_, _ = cmd.Process.Kill(), cmd.Wait()
	text, _ := os.ReadFile(cmd.Dir + "/ready")
	parent, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	eventually(t, "the supervisor exits", func() bool {
		pid, _ := syscall.Wait4(parent, nil, syscall.WNOHANG, nil)
		return pid == parent
	})
	if left := descendants(); left != 0 {
		t.Errorf("%d processes are left", left)
	}
}

func TestCommandsStartWithDefaultSignalHandling(t *testing.T) {
	// env is GNU's, and hands the runner every signal ignored and blocked.
	launch := []string{"env", "--ignore-signal", "--block-signal"}
	if err := exec.Command("env", append(launch[1:], "true")...).Run(); err != nil {
		t.Skipf("needs GNU env: %v", err)
	}
	p := newPool(t)
	for script, want := range map[string]string{
		"env --list-signal-handling true": "[no output]",
		"kill -HUP $$; echo survived":     "SIGHUP",
		"kill -USR1 $$; echo survived":    "SIGUSR1",
		"kill -HUP $PPID; sleep 30":       noteSupervisorDied,
	} {
		c := role(t, "runner", script)
		c.Args = slices.Concat(launch, c.Args)
		if r := p.Run(t.Context(), c); !strings.Contains(r.Stdout.Head, want) {
			t.Errorf("%s: got %+v, want %q", script, r, want)
		}
	}
}

func TestAsPID1OtherOrphansAreReaped(t *testing.T) {
	unshare := []string{"--pid", "--fork", "--kill-child", "--mount-proc"}
	if err := exec.Command("unshare", append(unshare, "true")...).Run(); err != nil {
		t.Skipf("needs a PID namespace: %v", err)
	}
	c := role(t, "init")
	c.Args, c.Env = slices.Concat([]string{"unshare"}, unshare, c.Args), append(c.Env, "PATH="+defaultPath)
	expect(t, newPool(t).Run(t.Context(), c), "ok 0", "1 <nil>")
}

func TestASupervisorIsClosedToItsCommand(t *testing.T) {
	if onGVisor() {
		t.Skip("gVisor shows the environment of a non-dumpable process")
	}
	// Even with the supervisor's own user, and no Landlock.
	cmd := roleProcess(t, "runner", "cat /proc/$$/environ >/dev/null && echo own; cat /proc/$PPID/environ 2>/dev/null || echo closed")
	if cmd.Dir = "/"; os.Getuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65532, Gid: 65532}}
	}
	if output, err := cmd.CombinedOutput(); string(output) != "own\nclosed\n" {
		t.Errorf("got %q, %v", output, err)
	}
}
