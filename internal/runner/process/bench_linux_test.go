package process

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
)

// BenchmarkTrue takes turns between a bare os/exec and the pool, and compares their medians.
func BenchmarkTrue(b *testing.B) {
	for _, name := range []string{"plain", "landlock"} {
		b.Run(name, func(b *testing.B) {
			p, c := newPool(b), Command{Args: []string{"/bin/true"}, Limits: Limits{Timeout: patience}}
			if name == "landlock" {
				c.Sandbox = sandboxed(b, Access{Hidden: []string{b.TempDir()}}, abiUsable)
			}
			var bare, pooled []time.Duration
			for b.Loop() {
				bare = append(bare, timed(func() {
					if err := exec.Command("/bin/true").Run(); err != nil {
						b.Fatal(err)
					}
				}))
				pooled = append(pooled, timed(func() { expect(b, p.Run(b.Context(), c), "ok 0", "") }))
			}
			b.ReportMetric(median(bare)*1e6, "bare-µs")
			b.ReportMetric(median(pooled)*1e6, "pool-µs")
			b.ReportMetric(median(pooled)/median(bare), "x-bare")
			// On a busy machine the medians mostly measure the wait for a core.
			b.ReportMetric(float64(slices.Min(pooled))/float64(slices.Min(bare)), "x-bare-fastest")
			if len(p.idle) > 0 {
				b.ReportMetric(kilobytes(b, p.idle[0].Process.Pid, "smaps_rollup", "Anonymous")/1024, "supervisor-own-MiB")
			}
		})
	}
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
}

// kilobytes reads a figure from /proc. It is 0 for a file that only root may read.
func kilobytes(t testing.TB, pid int, file, field string) float64 {
	t.Helper()
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	match := regexp.MustCompile(`(?m)^` + field + `:\s*(\d+)`).FindSubmatch(data)
	if match == nil {
		t.Logf("no %s: %v", field, err)
		return 0
	}
	value, _ := strconv.ParseFloat(string(match[1]), 64)
	return value
}

// BenchmarkFlood reads 1 GiB, in turns with cat.
func BenchmarkFlood(b *testing.B) {
	const size = 1 << 30
	for name, script := range map[string]string{
		"small-writes": fmt.Sprintf("yes | head -c %d", size),
		"large-writes": "dd if=/dev/zero bs=1M count=1024 status=none",
	} {
		b.Run(name, func(b *testing.B) {
			p := newPool(b)
			before := kilobytes(b, os.Getpid(), "status", "VmRSS")
			var cat, pooled []time.Duration
			for b.Loop() {
				cat = append(cat, timed(func() {
					if err := exec.Command("sh", "-c", script+" | cat >/dev/null").Run(); err != nil {
						b.Fatal(err)
					}
				}))
				pooled = append(pooled, timed(func() {
					if r := p.Run(b.Context(), shell(script)); r.Stdout.Omitted != size-defaultKeepOutput {
						b.Fatalf("got %s, omitting %d bytes", outcome(r), r.Stdout.Omitted)
					}
				}))
			}
			b.ReportMetric(median(cat), "cat-s")
			b.ReportMetric(median(pooled), "pool-s")
			b.ReportMetric(median(cat)/median(pooled), "x-cat-speed")
			b.ReportMetric((kilobytes(b, os.Getpid(), "status", "VmHWM")-before)/1024, "peak-growth-MiB")
		})
	}
}

func TestAFloodTakesFixedMemory(t *testing.T) {
	p := newPool(t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r := p.Run(t.Context(), shell("dd if=/dev/zero bs=1000000 count=200 2>/dev/null"))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 10<<20 || r.Stdout.Omitted != 200_000_000-defaultKeepOutput {
		t.Errorf("allocated %d bytes, and omitted %d", allocated, r.Stdout.Omitted)
	}
}

func TestSoak(t *testing.T) { soak(t, 120, 8) }

func BenchmarkSoak(b *testing.B) {
	for b.Loop() {
		soak(b, 10_000, 64)
	}
}

// mixedCalls are a dozen, of which four are killed or cancelled.
var mixedCalls = []struct {
	script      string
	limits      Limits
	cancelAfter time.Duration
	want        call.Status
}{
	{script: "true", want: call.OK},
	{script: "echo out; echo err >&2", want: call.OK},
	{script: "trap '' TERM; setsid sleep 600 & wait", limits: Limits{Timeout: 20 * time.Millisecond}, want: call.Timeout},
	{script: "exit 3", want: call.Failed},
	{script: "cat", want: call.OK},
	{script: "sleep 600 | cat", cancelAfter: 5 * time.Millisecond, want: call.Cancelled},
	{script: "seq 20000", want: call.OK},
	{script: "(setsid sleep 600 &)", want: call.OK},
	{script: "yes", limits: Limits{KillAfterOutput: 100_000}, want: call.OutputLimit},
	{script: "no-such-command", want: call.Failed},
	{script: "sleep 0.01", want: call.OK},
	{script: "setsid sleep 600 & kill -9 $PPID || kill -9 0; wait", want: call.Failed},
}

func soak(t testing.TB, calls, atOnce int) {
	openFiles := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	newPool(t).Close() // Go's poller keeps the descriptors that its first use opens.
	files, goroutines := openFiles(), runtime.NumGoroutine()
	p := newPool(t)
	sandbox, err := NewSandbox(Access{})
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	for first := range atOnce {
		wg.Go(func() {
			for i := first; i < calls; i += atOnce {
				mixed := mixedCalls[i%len(mixedCalls)]
				c := shell(mixed.script)
				if c.Limits, c.Stdin = mixed.limits, "input"; i%5 < 3 {
					c.Sandbox = sandbox
				}
				ctx, cancel := context.WithCancel(t.Context())
				timer := time.AfterFunc(cmp.Or(mixed.cancelAfter, patience), cancel)
				if r := p.Run(ctx, c); r.Status != mixed.want {
					t.Errorf("%s: got %s with %q, want %s", mixed.script, outcome(r), r.Notes, mixed.want)
				}
				timer.Stop()
				cancel()
			}
		})
	}
	wg.Wait()
	eventually(t, "only idle supervisors are left", func() bool { return descendants() == idleSupervisors(p) })
	p.Close()
	sandbox.Close()
	if left, leaked := descendants(), openFiles()-files; left != 0 || leaked > 0 {
		t.Errorf("%d processes and %d descriptors are left", left, leaked)
	}
	eventually(t, "the goroutines have ended", func() bool { return runtime.NumGoroutine() <= goroutines })
}
