package tree

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// readProc returns one of a process's files, or nothing if the process has gone.
func readProc(pid int, name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(data)
}

// children lists a process's children, which the kernel records for each thread.
func children(pid int) (pids []int) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		for field := range strings.FieldsSeq(readProc(pid, "task/"+thread.Name()+"/children")) {
			if child, err := strconv.Atoi(field); err == nil && isProcess(child) {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

// isProcess is false for a thread, which gVisor lists among the children too. Signal 0 sends nothing.
func isProcess(id int) bool { return syscall.Tgkill(id, id, 0) != syscall.ESRCH }

// sumFields adds up the lines with these names, such as "RssAnon: 12 kB", in bytes.
func sumFields(text string, names ...string) (total int64, found bool) {
	for line := range strings.Lines(text) {
		if name, value, _ := strings.Cut(line, ":"); slices.Contains(names, name) {
			kilobytes, _ := strconv.ParseInt(strings.Trim(value, " \tkB\n"), 10, 64)
			total, found = total+kilobytes<<10, true
		}
	}
	return total, found
}

// residentMemory is quick, and may be too high.
func residentMemory(pid int) int64 {
	status := readProc(pid, "status")
	size, ok := sumFields(status, "RssAnon", "RssShmem")
	if !ok {
		size, _ = sumFields(status, "VmRSS") // gVisor has only this, which includes mapped files.
	}
	return size
}

// sharedMemory matches the first line of a mapping of shared memory in smaps.
var sharedMemory = regexp.MustCompile(` (/dev/zero|/dev/shm/|/memfd:|/SYSV)`)

// proportionalMemory divides each page among the processes that share it, where the kernel says which do.
func proportionalMemory(pid int) (total int64) {
	if size, ok := sumFields(readProc(pid, "smaps_rollup"), "Pss_Anon", "Pss_Shmem"); ok {
		return size
	}
	// gVisor has no smaps_rollup. In smaps, each mapping ends with its flags.
	smaps := readProc(pid, "smaps")
	if smaps == "" {
		return residentMemory(pid) // The process has made itself non-dumpable.
	}
	for mapping := range strings.SplitSeq(smaps, "\nVmFlags:") {
		header, _, _ := strings.Cut(mapping, "\nSize:")
		field := "Anonymous"
		if sharedMemory.MatchString(header) {
			field = "Pss"
		}
		size, _ := sumFields(mapping, field)
		total += size
	}
	return total
}

// MemoryInUse is the anonymous and shared memory of the whole machine, or gVisor sandbox.
// It caps any sum over processes, which matters because gVisor does not say which pages they share.
func MemoryInUse() int64 {
	meminfo, _ := os.ReadFile("/proc/meminfo")
	if size, _ := sumFields(string(meminfo), "AnonPages", "Shmem"); size > 0 {
		return size
	}
	return math.MaxInt64
}
