package main

import (
	"runtime/debug"
	"strconv"
)

// gcPercent is below Go's 100 because the heap is nearly all long-lived, and
// garbage comes only with edits: a little more work then buys a smaller pod.
const gcPercent = 40

// tuneCollector leaves alone what GOGC or GOMEMLIMIT sets.
func tuneCollector(getenv func(string) string) {
	if getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	// The runtime's limit is soft and does not count the program itself, so it must be below the pod's.
	if limit, err := strconv.ParseInt(getenv("POD_MEMORY_LIMIT"), 10, 64); err == nil && limit > 0 && getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit / 100 * 85)
	}
}
