package tree

import "slices"

// residentMemory is quick, and may be too high.
func residentMemory(pid int) int64 {
	size, ok := kilobyteFields(procPath(pid, "status"), "RssAnon:", "RssShmem:")
	if !ok {
		size, _ = kilobyteFields(procPath(pid, "status"), "VmRSS:") // gVisor has only this, which includes mapped files.
	}
	return size
}

// proportionalMemory divides each page among the processes that share it, where the kernel says which do.
func proportionalMemory(pid int) int64 {
	if size, ok := kilobyteFields(procPath(pid, "smaps_rollup"), "Pss_Anon:", "Pss_Shmem:"); ok {
		return size
	}
	if size, ok := mappedMemory(pid); ok {
		return size
	}
	return residentMemory(pid) // The process has made itself non-dumpable.
}

// mappedMemory adds up a process's anonymous and shared memory, one mapping at a time.
func mappedMemory(pid int) (total int64, found bool) {
	counted, previous := "Anonymous:", ""
	for word := range words(readFile(procPath(pid, "smaps"), nil)) {
		switch {
		case previous == counted:
			total, counted, found = total+kilobytes(word), "Anonymous:", true
		case isSharedMemory(word):
			counted = "Pss:"
		}
		previous = string(word)
	}
	return total, found
}

func isSharedMemory(path []byte) bool {
	return slices.ContainsFunc([]string{"/dev/zero", "/dev/shm/", "/memfd:", "/SYSV"}, func(prefix string) bool {
		return string(path[:min(len(path), len(prefix))]) == prefix
	})
}

// MemoryInUse is the anonymous and shared memory of the whole machine, or gVisor sandbox.
// It caps any sum over processes, which matters because gVisor does not say which pages they share.
func MemoryInUse() int64 {
	if size, _ := kilobyteFields("/proc/meminfo", "AnonPages:", "Shmem:"); size > 0 {
		return size
	}
	return 1<<63 - 1
}
