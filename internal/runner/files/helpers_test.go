package files

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

type args = map[string]any

// agent is one caller of a workspace.
type agent struct {
	testing.TB
	dir       string
	workspace *Workspace
	reads     *Reads
	room      Room
}

// newAgent makes the files. A content of "-> target" makes a symlink.
func newAgent(t testing.TB, files map[string]string) agent {
	a := agent{TB: t, dir: filepath.Join(t.TempDir(), "work"), reads: &Reads{}, room: Room{Bytes: 64 << 10}}
	a.must(os.Mkdir(a.dir, 0o755))
	for name, content := range files {
		a.put(name, content)
	}
	var err error
	a.workspace, err = Open(a.dir)
	a.must(err)
	t.Cleanup(func() { a.must(a.workspace.Close()) })
	return a
}

func (a agent) must(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

func (a agent) path(name string) string { return filepath.Join(a.dir, name) }

func (a agent) put(name, content string) {
	a.Helper()
	a.must(os.MkdirAll(filepath.Dir(a.path(name)), 0o755))
	if target, ok := strings.CutPrefix(content, "-> "); ok {
		a.must(os.Symlink(target, a.path(name)))
	} else {
		a.must(os.WriteFile(a.path(name), []byte(content), 0o644))
	}
}

func (a agent) wantFile(name, want string) {
	a.Helper()
	if got, err := os.ReadFile(a.path(name)); string(got) != want || err != nil {
		a.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (a agent) encode(arguments args) json.RawMessage {
	data, err := json.Marshal(arguments)
	a.must(err)
	return data
}

func (a agent) call(tool catalog.Builtin, arguments args) call.Result {
	return a.workspace.Run(a.Context(), tool, a.encode(arguments), a.reads, a.room)
}

// wantText expects success with exactly that text.
func (a agent) wantText(tool catalog.Builtin, arguments args, want string) {
	a.Helper()
	r := a.call(tool, arguments)
	if text, _ := r.Text(0); r.Status != call.OK || text != want {
		a.Errorf("%s %v: got %s with %.400q, want %.400q", tool, arguments, r.Status, text, want)
	}
}

// wantStatus expects a status, and a text that holds part.
func (a agent) wantStatus(tool catalog.Builtin, arguments args, status call.Status, part string) {
	a.Helper()
	r := a.call(tool, arguments)
	if text, _ := r.Text(0); r.Status != status || !strings.Contains(text, part) || len(call.Joined(r.Content, call.Text).Head) > a.room.Bytes {
		a.Errorf("%s %v: got %s with %.400q, want %s with %q", tool, arguments, r.Status, text, status, part)
	}
}

func (a agent) read(name string) {
	a.Helper()
	a.wantStatus(catalog.Read, args{"path": name}, call.OK, "")
}
