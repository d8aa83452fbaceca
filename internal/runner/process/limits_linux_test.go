package process

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolcrib/toolcrib/internal/call"
)

func init() {
	// hold touches that many MiB, outside Go's heap, says so, and waits.
	roles["hold"] = func() {
		size, _ := strconv.Atoi(os.Args[1])
		memory, err := unix.Mmap(-1, 0, size<<20, unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		if err != nil {
			panic(err)
		}
		for i := 0; i < len(memory); i += os.Getpagesize() {
			memory[i] = 1
		}
		_ = os.WriteFile("ready", nil, 0o644)
		time.Sleep(2 * patience)
	}
	// threads has 100 threads and a child, for long enough to be sampled.
	roles["threads"] = func() {
		var locked sync.WaitGroup
		for range 100 {
			locked.Add(1)
			go func() {
				runtime.LockOSThread()
				locked.Done()
				time.Sleep(patience)
			}()
		}
		locked.Wait()
		_ = exec.Command("/bin/sleep", "0.5").Run()
	}
	// map reads 200 MiB through a mapping, of the file that it is given or else of shared memory.
	roles["map"] = func() {
		fd, flags := -1, unix.MAP_SHARED|unix.MAP_ANON
		if len(os.Args) > 1 {
			fd, _ = unix.Open(os.Args[1], unix.O_RDONLY, 0)
			flags = unix.MAP_SHARED
		}
		memory, err := unix.Mmap(fd, 0, 200<<20, unix.PROT_READ, flags)
		if err != nil || bytes.IndexByte(memory, 1) >= 0 {
			panic(err)
		}
		time.Sleep(time.Second)
	}
}

func holder(t *testing.T, mebibytes int) Command {
	c := role(t, "hold", strconv.Itoa(mebibytes))
	c.Dir = t.TempDir()
	return c
}

func TestMemoryLimitCoversTheWholeTree(t *testing.T) {
	p, c := newPool(t), holder(t, 40)
	c.Args = append([]string{"sh", "-c", `trap '' TERM; echo partial; for i in 1 2 3 4; do setsid "$0" "$1" & done; wait`}, c.Args...)
	c.Limits.Memory = 128 << 20
	r := p.Run(t.Context(), c)
	expect(t, r, "memoryLimit SIGKILL", "partial\n")
	if len(r.Notes) != 1 || !strings.Contains(r.Notes[0], "128 MiB") {
		t.Errorf("notes are %q", r.Notes)
	}
	expectOnlySupervisors(t, p)
}

func TestSharedPagesCountOnce(t *testing.T) {
	c := shell(`big=$(head -c 8000000 /dev/zero | tr '\0' x); for i in $(seq 20); do (sleep 0.5; :) & done; wait`)
	c.Limits.Memory = 100 << 20
	expect(t, newPool(t).Run(t.Context(), c), "ok 0", "")
}

func TestOnlyTheLargestCommandPaysForAFullRunner(t *testing.T) {
	p := newPool(t)
	p.defaults.Memory = 256 << 20
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	large, small := holder(t, 200), holder(t, 64)
	largeResult, smallResult := make(chan Result, 1), make(chan Result, 1)
	go func() { largeResult <- p.Run(ctx, large) }()
	awaitReady(t, large.Dir)
	go func() { smallResult <- p.Run(ctx, small) }()
	r := <-largeResult
	if r.Status != call.MemoryLimit || !strings.Contains(r.Notes[0], "together") {
		t.Errorf("got %+v", r)
	}
	awaitReady(t, small.Dir)
	cancel()
	if r := <-smallResult; r.Status != call.Cancelled {
		t.Errorf("the smaller command got %+v", r)
	}
}

func TestTheOwnerThatUsesTheMostPaysForAFullRunner(t *testing.T) {
	p := newPool(t)
	p.defaults.Memory = 256 << 20
	start := func(owner string, mebibytes int) *Process {
		c := holder(t, mebibytes)
		c.Owner, c.Limits.Timeout = owner, 0
		process, err := p.Start(t.Context(), c)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = process.Close() })
		eventually(t, "the command holds its memory or is ended", func() bool {
			return unix.Access(c.Dir+"/ready", unix.F_OK) == nil || isDone(process)
		})
		return process
	}
	all := []*Process{start("modest", 70)}
	for len(all) <= 12 && !slices.ContainsFunc(all, isDone) {
		all = append(all, start("greedy", 28))
	}
	eventually(t, "a command is ended", func() bool { return slices.ContainsFunc(all, isDone) })
	var statuses []call.Status
	for _, process := range all {
		_ = process.Close()
		statuses = append(statuses, process.Wait().Status)
	}
	if statuses[0] != call.Cancelled {
		t.Errorf("the modest owner's command got %s", statuses[0])
	}
	if greedy := statuses[1:]; !slices.Contains(greedy, call.MemoryLimit) || !slices.Contains(greedy, call.Cancelled) {
		t.Errorf("the greedy owner's commands got %v, want only enough of them ended to make room", greedy)
	}
}

func isDone(p *Process) bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

func TestThreadsAreNotProcesses(t *testing.T) {
	c := role(t, "threads")
	c.Limits.Processes = 5
	expect(t, newPool(t).Run(t.Context(), c), "ok 0", "")
}

func TestSharedMemoryCountsAndMappedFilesDoNot(t *testing.T) {
	p, c := newPool(t), role(t, "map")
	c.Limits.Memory = 100 << 20
	expect(t, p.Run(t.Context(), c), "memoryLimit SIGKILL", "")

	var volume unix.Statfs_t
	file := filepath.Join(t.TempDir(), "file")
	if err := errors.Join(os.WriteFile(file, nil, 0o644), os.Truncate(file, 200<<20), unix.Statfs(file, &volume)); err != nil {
		t.Fatal(err)
	}
	if volume.Type == unix.TMPFS_MAGIC && !onGVisor() {
		t.Skip("Linux counts a mapped file on tmpfs as shared memory")
	}
	c.Args = append(c.Args, file)
	expect(t, p.Run(t.Context(), c), "ok 0", "")
}

func TestProcessLimit(t *testing.T) {
	p := newPool(t)
	for _, script := range []string{
		"for i in $(seq 60); do sleep 600 & done; wait",
		"trap '' TERM; for i in $(seq 60); do (setsid sleep 600 &); done; sleep 600",
		"grow() { if [ $1 -lt 5 ]; then grow $(($1+1)) & grow $(($1+1)) & wait; else sleep 600; fi; }; grow 0",
	} {
		c := shell("echo partial; " + script)
		c.Limits.Processes = 20
		expect(t, p.Run(t.Context(), c), "processLimit SIGKILL", "partial\n")
		expectOnlySupervisors(t, p)
	}
	c := shell("for i in $(seq 60); do sleep 0.002; done")
	c.Limits.Processes = 5
	expect(t, p.Run(t.Context(), c), "ok 0", "")
}
