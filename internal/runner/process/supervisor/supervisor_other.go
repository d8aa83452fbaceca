//go:build !linux

package supervisor

import "syscall"

func prepare() {}

func confine(int) error { return syscall.ENOSYS }
