//go:build !linux

package tree

import (
	"syscall"
	"time"
)

// Adopt does nothing: only Linux lets a process adopt its orphaned descendants.
func Adopt() error { return nil }

// Signal reaches only the leader's process group.
func (t Tree) Signal(signal syscall.Signal) {
	if t.Leader > 1 {
		_ = syscall.Kill(-t.Leader, signal)
	}
}

// LeaderExited kills the rest of the leader's group, for which nobody here can wait.
func (t Tree) LeaderExited() { t.Signal(syscall.SIGKILL) }

// Measure finds nothing, so no limit on memory or processes is ever reached.
func (Tree) Measure(int) Usage { return Usage{} }

// ProportionalMemory finds nothing.
func (Tree) ProportionalMemory() int64 { return 0 }

// MemoryInUse finds nothing.
func MemoryInUse() int64 { return 0 }

// KillStrays kills the group of a tree whose supervisor has died.
func (t Tree) KillStrays(time.Duration) bool {
	t.Signal(syscall.SIGKILL)
	return true
}

// ReapStrays does nothing, as nothing is adopted.
func ReapStrays() {}
