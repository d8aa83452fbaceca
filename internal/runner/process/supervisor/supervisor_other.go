//go:build !linux

package supervisor

import (
	"os"
	"os/signal"
	"syscall"
)

// prepare handles the signals that nohup or a shell may have ignored, so that commands get their default action.
func prepare() { signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT) }

func resetSignals() {}

func confine(int) error { return syscall.ENOSYS }
