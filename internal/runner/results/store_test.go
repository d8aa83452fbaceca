package results

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
)

func keep(t *testing.T, s *Store, session string, bytes int) string {
	t.Helper()
	return keepFor(t, s, call.Caller{Session: session}, bytes)
}

func keepFor(t *testing.T, s *Store, caller call.Caller, bytes int) string {
	t.Helper()
	d := s.NewDraft()
	defer d.Close()
	d.Complete(call.Result{Content: []call.Block{call.TextBlock(strings.Repeat("x", bytes))}})
	id, err := s.Keep(caller, "tool", d)
	if err != nil || d.Partial != (int64(bytes) > s.limits.Result) {
		t.Fatalf("got %v, partial: %t", err, d.Partial)
	}
	return id
}

func onDisk(t *testing.T, dir string) (size Size) {
	t.Helper()
	err := filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size.Results, size.Bytes = size.Results+1, size.Bytes+info.Size()
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return size
}

func TestAThousandResultsStayWithinTheLimitsAndHarmNoOtherSession(t *testing.T) {
	for _, bytes := range []int{1, 900, 5000} {
		dir, limits := t.TempDir(), Limits{Result: 1000, Session: Size{20, 5000}, Total: Size{30, 8000}}
		s, err := NewStore(dir, limits)
		if err != nil {
			t.Fatal(err)
		}
		quiet, inUse, first := keep(t, s, "quiet", 500), keep(t, s, "a", 1), keep(t, s, "a", 1)
		for i := range 1000 {
			session := []string{"a", "b"}[i%2]
			if last := keep(t, s, session, bytes); s.Find(session, last) == nil || s.Find("a", inUse) == nil {
				t.Fatalf("result %d of %d bytes, or the one in use, is gone", i, bytes)
			}
		}
		if size := onDisk(t, dir); size.exceeds(limits.Total) || s.Find("quiet", quiet) == nil || s.Find("a", first) != nil || s.Find("b", quiet) != nil {
			t.Errorf("results of %d bytes left %+v, or the wrong ones", bytes, size)
		}
		s.EndSession("a")
		s.EndSession("b")
		if size := onDisk(t, dir); size != (Size{1, 500}) {
			t.Errorf("the sessions left %+v", size)
		}
		ownPrefix = "results-" + rand.Text() // As in the next process.
		if _, err := NewStore(dir, limits); err != nil || onDisk(t, dir) != (Size{}) {
			t.Errorf("a restart left files: %v", err)
		}
	}
}

func TestAUsersManySmallSessionsPushOutNoOtherUsersResult(t *testing.T) {
	dir, limits := t.TempDir(), Limits{Result: 1000, Session: Size{20, 5000}, Total: Size{100, 8000}}
	s, err := NewStore(dir, limits)
	if err != nil {
		t.Fatal(err)
	}
	ada := call.Caller{Session: "chat", User: call.User{ID: "ada"}}
	before := keepFor(t, s, ada, 900)
	for i := range 100 {
		keepFor(t, s, call.Caller{Session: strconv.Itoa(i), User: call.User{ID: "bob"}}, 200)
	}
	after := keepFor(t, s, ada, 900)
	if size := onDisk(t, dir); size.exceeds(limits.Total) || s.Find("chat", before) == nil || s.Find("chat", after) == nil {
		t.Errorf("the store holds %+v, or has lost the other user's result", size)
	}
	for id := range s.sessions {
		s.EndSession(id)
	}
	if len(s.parties) > 0 {
		t.Errorf("%d users are remembered who have no result", len(s.parties))
	}
}

func TestAFailureToWriteKeepsNothing(t *testing.T) {
	s, err := NewStore(t.TempDir(), DefaultLimits)
	if err != nil || os.Remove(s.dir) != nil {
		t.Fatal(err)
	}
	d := s.NewDraft()
	defer d.Close()
	if _, err := d.Overflow().Stdout.Write([]byte("x")); err != nil {
		t.Errorf("the command would see %v", err)
	}
	if id, err := s.Keep(call.Caller{Session: "a"}, "tool", d); err == nil || id != "" {
		t.Errorf("got %q, %v", id, err)
	}
}
