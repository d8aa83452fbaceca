package tree

import (
	"errors"
	"iter"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// BecomeSubreaper makes this process the parent of its orphaned descendants. It also
// becomes non-dumpable, so that they cannot read its memory, environment or descriptors.
func BecomeSubreaper() error {
	if syscall.Access("/proc/thread-self/children", syscall.F_OK) != nil {
		return errors.New("/proc does not list children: the kernel needs CONFIG_PROC_CHILDREN")
	}
	return errors.Join(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// Signal sends a signal once to each process group in the tree.
func (t Tree) Signal(signal syscall.Signal) {
	sent := map[int]bool{syscall.Getpgrp(): true, t.Root: true}
	// The first pass can miss a process whose parent dies meanwhile, as it moves up to Root.
	for range 2 {
		signalGroups(children(t.Root), signal, sent)
	}
}

// signalGroups signals whole groups, so that a child forked meanwhile gets the signal too.
// That reaches no unrelated process: a command starts in a session of its own, and
// no process can join another session's group.
func signalGroups(roots []int, signal syscall.Signal, sent map[int]bool) {
	for pid := range walk(roots) {
		if group, err := syscall.Getpgid(pid); err == nil && group > 1 && !sent[group] {
			sent[group] = true
			_ = syscall.Kill(-group, signal) // It may be gone already.
		}
	}
}

// LeaderExited does nothing: whatever is left stays below Root.
func (Tree) LeaderExited() {}

// Measure stops counting once there are more than maxProcesses. A page that
// processes share counts once for each.
func (t Tree) Measure(maxProcesses int) Usage {
	var usage Usage
	for pid := range walk(children(t.Root)) {
		usage.Memory += residentMemory(pid)
		if usage.Processes++; usage.Processes > maxProcesses {
			break
		}
	}
	return usage
}

// ProportionalMemory counts each shared page once, and is far slower than Measure.
func (t Tree) ProportionalMemory() int64 {
	var total int64
	for pid := range walk(children(t.Root)) {
		total += proportionalMemory(pid)
	}
	return min(total, MemoryInUse())
}

// walk yields the roots and their descendants. It reads a process's children
// before it yields the process, as killing it gives them another parent.
func walk(roots []int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
			queue = append(queue, children(queue[0])...)
			if !yield(queue[0]) {
				return
			}
		}
	}
}

// reaping keeps an orphan's pid from being freed, and reused, while it is being killed.
var reaping sync.Mutex

// KillOrphans kills and reaps what this process inherited from a supervisor that
// died. It reports false if a process is still there after timeout, stuck in the kernel.
func (Tree) KillOrphans(timeout time.Duration) bool {
	reaping.Lock()
	defer reaping.Unlock()
	deadline := time.Now().Add(timeout)
	// The kernel's list can skip a child while another is reaped, so look twice.
	for empty := 0; empty < 2; {
		found := orphans()
		if len(found) == 0 {
			empty++
			continue
		}
		empty = 0
		signalGroups(found, syscall.SIGKILL, map[int]bool{})
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(time.Millisecond)
		reap(found)
	}
	return true
}

// ReapOrphans reaps the inherited processes that have exited.
func ReapOrphans() {
	reaping.Lock()
	defer reaping.Unlock()
	reap(orphans())
}

// orphans returns the children that this process inherited. They are the ones in another
// session: supervisors, and whatever else this program starts itself, stay in its own.
func orphans() []int {
	own, _ := unix.Getsid(0)
	return slices.DeleteFunc(children(syscall.Getpid()), func(pid int) bool {
		session, err := unix.Getsid(pid)
		return err != nil || session == own
	})
}

// reap waits by pid: a wait for any child would steal others' exit codes.
func reap(pids []int) {
	for _, pid := range pids {
		_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
	}
}
