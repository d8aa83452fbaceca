//go:build !linux

package tree

import (
	"syscall"
	"time"
)

// BecomeSubreaper does nothing: only Linux lets a process adopt its orphaned descendants.
func BecomeSubreaper() error { return nil }

// Signal reaches only the leader's process group.
func (t Tree) Signal(signal syscall.Signal) {
	if t.Leader > 1 {
		_ = syscall.Kill(-t.Leader, signal)
	}
}

// LeaderExited kills the rest of the leader's group, because without a subreaper nobody can wait for them.
func (t Tree) LeaderExited() { t.Signal(syscall.SIGKILL) }

// Measure finds nothing, so no limit on memory or processes is ever reached.
func (Tree) Measure(int) Usage { return Usage{} }

// ProportionalMemory finds nothing.
func (Tree) ProportionalMemory() int64 { return 0 }

// MemoryInUse finds nothing.
func MemoryInUse() int64 { return 0 }

// KillOrphans kills the group of a tree whose supervisor has died.
func (t Tree) KillOrphans(time.Duration) bool {
	t.Signal(syscall.SIGKILL)
	return true
}

// ReapOrphans does nothing, as nothing is adopted.
func ReapOrphans() {}
