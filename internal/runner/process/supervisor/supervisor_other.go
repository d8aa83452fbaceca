//go:build !linux

package supervisor

import "syscall"

func prepare() {}

func resetSignals() {}

func confine(int) error { return syscall.ENOSYS }
