package process

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

const maxDefaultProcesses = 512

// defaultLimits gives commands only part of what the container may use. The rest is for the
// runner, and for what commands take between two samples.
// root is the file system, with /proc and /sys.
func defaultLimits(root fs.FS) Limits {
	memory := min(
		machineMemory(root),
		cgroupLimit(root, "", "memory.max"),
		cgroupLimit(root, "memory", "memory.limit_in_bytes"))
	// The kernel's limit counts threads too.
	tasks := min(cgroupLimit(root, "", "pids.max"), cgroupLimit(root, "pids", "pids.max"))
	return Limits{Memory: memory / 4 * 3, Processes: int(min(maxDefaultProcesses, tasks/2))}
}

func machineMemory(root fs.FS) int64 {
	data, _ := fs.ReadFile(root, "proc/meminfo")
	if fields := strings.Fields(string(data)); len(fields) > 1 && fields[0] == "MemTotal:" {
		if kilobytes, err := strconv.ParseInt(fields[1], 10, 64); err == nil {
			return kilobytes << 10
		}
	}
	return math.MaxInt64
}

// cgroupLimit returns the lowest value of a file in this process's cgroup and
// those above it. The controller is empty for cgroup v2. A container often has
// its own cgroup mounted as the top one, where the walk ends anyway.
func cgroupLimit(root fs.FS, controller, file string) int64 {
	limit := int64(math.MaxInt64)
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || !slices.Contains(strings.Split(fields[1], ","), controller) {
			continue
		}
		for dir := path.Clean("/" + fields[2]); ; dir = path.Dir(dir) {
			data, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", controller, dir, file))
			if value, err := strconv.ParseInt(strings.TrimSpace(string(data)), 10, 64); err == nil {
				limit = min(limit, value)
			}
			if dir == "/" {
				break
			}
		}
	}
	return limit
}
