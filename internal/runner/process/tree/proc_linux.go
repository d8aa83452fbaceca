package tree

import (
	"iter"
	"slices"
	"strconv"
	"syscall"
)

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// children lists a process's children, which the kernel records for each thread.
func children(pid int) []int {
	var pids []int
	var buffer [512]byte
	tasks := procPath(pid, "task/")
	for _, thread := range readDir(tasks) {
		for word := range words(readFile(tasks+thread+"/children", buffer[:0])) {
			if child, err := strconv.Atoi(string(word)); err == nil && isProcess(child) {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

// isProcess is false for a thread, which gVisor lists among the children too. Signal 0 sends nothing.
func isProcess(id int) bool { return syscall.Tgkill(id, id, 0) != syscall.ESRCH }

func kilobytes(number []byte) int64 {
	n, _ := strconv.ParseUint(string(number), 10, 40)
	return int64(n) << 10
}

// kilobyteFields adds up a file's lines such as "RssAnon: 12 kB", in bytes.
func kilobyteFields(path string, names ...string) (total int64, found bool) {
	var buffer [2048]byte
	wanted := false
	for word := range words(readFile(path, buffer[:0])) {
		if wanted {
			total, found = total+kilobytes(word), true
		}
		wanted = slices.Contains(names, string(word))
	}
	return total, found
}

// words is bytes.FieldsSeq, which a supervisor cannot import.
func words(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		start := 0
		for end := 0; end <= len(text); end++ {
			if end < len(text) && text[end] > ' ' {
				continue
			}
			if end > start && !yield(text[start:end]) {
				return
			}
			start = end + 1
		}
	}
}

// readFile appends a file to data. Like readDir, it finds nothing for a process that has gone.
func readFile(path string, data []byte) []byte {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return data
	}
	defer syscall.Close(fd)
	for {
		data = slices.Grow(data, 256)
		n, err := syscall.Read(fd, data[len(data):cap(data)])
		if err != nil || n == 0 {
			return data
		}
		data = data[:len(data)+n]
	}
}

func readDir(path string) []string {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	var names []string
	var buffer [2048]byte
	for {
		n, err := syscall.ReadDirent(fd, buffer[:])
		if err != nil || n == 0 {
			return names
		}
		_, _, names = syscall.ParseDirent(buffer[:n], -1, names)
	}
}
