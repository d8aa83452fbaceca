package files

import (
	"os"
	"syscall"
	"testing"
)

// A command may replace an entry after its directory was read.
func TestAWalkOpensOnlyWhatItExpects(t *testing.T) {
	a := newAgent(t, map[string]string{"../outside/file": "secret", "file": "-> ../outside/file", "dir": "-> ../outside"})
	a.must(syscall.Mkfifo(a.path("fifo"), 0o644))
	top, err := os.Open(a.dir)
	a.must(err)
	defer top.Close()
	for _, name := range []string{"file", "dir", "fifo"} {
		if _, _, err := openFileAt(int(top.Fd()), name); err == nil {
			t.Errorf("%s was opened as a file", name)
		}
		b := &branch{}
		if b.enter(entry{dirent: dirent{name: name}, parent: int(top.Fd())}, nil, 1) == nil {
			t.Errorf("%s was entered", name)
		}
	}
}
