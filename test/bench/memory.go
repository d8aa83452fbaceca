package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// memory is a size in bytes. Its data is the part that no file backs: the rest is mostly the program's
// own pages, which the kernel can drop, and which a node holds once for all the pods of an image.
type memory struct{ all, data int64 }

// memoryOf returns the proportional set size of processes and their descendants.
// It is 0 where that is not open to us: off Linux, or for a runner, to anyone but root.
func memoryOf(pids ...int) (total memory) {
	for _, pid := range pids {
		own := procBytes(pid, "smaps_rollup", "Pss")
		if own == 0 {
			return memory{}
		}
		total.all += own
		total.data += procBytes(pid, "smaps_rollup", "Pss_Anon")
		for _, child := range childrenOf(pid) {
			// A child that has just ended counts as nothing.
			of := memoryOf(child)
			total = memory{total.all + of.all, total.data + of.data}
		}
	}
	return total
}

// peakMemoryOf returns the largest resident size that a process has had, or 0 off Linux.
func peakMemoryOf(pid int) int64 { return procBytes(pid, "status", "VmHWM") }

// procBytes returns a size from one of a process's files in /proc, or 0.
func procBytes(pid int, file, field string) int64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, line, _ := strings.Cut(string(text), "\n"+field+":")
	var kibibytes int64
	if _, scanErr := fmt.Sscan(line, &kibibytes); errors.Join(err, scanErr) != nil {
		return 0
	}
	return kibibytes << 10
}

func childrenOf(pid int) (children []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(field)
			children = append(children, child)
		}
	}
	return children
}
