package tree

import (
	"bytes"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// children lists a process's children, which the kernel records for each thread.
func children(pid int) []int {
	var pids []int
	var buffer [512]byte
	tasks := procPath(pid, "task/")
	for _, thread := range readDir(tasks) {
		for field := range bytes.FieldsSeq(readFile(tasks+thread+"/children", buffer[:0])) {
			if child, err := strconv.Atoi(string(field)); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

// kilobyteFields adds up a file's lines such as "RssAnon: 12 kB", in bytes.
func kilobyteFields(path string, names ...string) (total int64, found bool) {
	var buffer [2048]byte
	for line := range bytes.Lines(readFile(path, buffer[:0])) {
		if name, value, _ := bytes.Cut(line, []byte(":")); slices.Contains(names, string(name)) {
			kilobytes, _ := strconv.ParseInt(string(bytes.Trim(value, " \tkB\n")), 10, 64)
			total, found = total+kilobytes<<10, true
		}
	}
	return total, found
}

// readFile appends a file to data. Like readDir, it finds nothing for a process that has gone.
func readFile(path string, data []byte) []byte {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return data
	}
	defer unix.Close(fd)
	for {
		data = slices.Grow(data, 256)
		n, err := unix.Read(fd, data[len(data):cap(data)])
		if err != nil || n == 0 {
			return data
		}
		data = data[:len(data)+n]
	}
}

func readDir(path string) []string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	var names []string
	var buffer [2048]byte
	for {
		n, err := unix.ReadDirent(fd, buffer[:])
		if err != nil || n == 0 {
			return names
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}
