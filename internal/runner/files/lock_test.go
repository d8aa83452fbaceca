package files

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

func TestReplicasLoseNoEdit(t *testing.T) {
	const replicas, edits = 3, 100
	if dir := os.Getenv("REPLICA_WORKSPACE"); dir != "" {
		a := newAgent(t, nil).replica(dir)
		for i := range edits {
			line := fmt.Sprintf("<%s %d>", os.Getenv("REPLICA"), i)
			a.wantStatus(catalog.Edit, args{"path": "file", "old": line, "new": "done"}, call.OK, "")
		}
		return
	}
	var text strings.Builder
	for i := range replicas * edits {
		fmt.Fprintf(&text, "<%d %d>\n", i%replicas, i/replicas)
	}
	a := newAgent(t, map[string]string{"file": text.String()})
	var wg sync.WaitGroup
	for i := range replicas {
		wg.Go(func() {
			replica := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			replica.Env = append(os.Environ(), "REPLICA_WORKSPACE="+a.dir, fmt.Sprint("REPLICA=", i))
			if output, err := replica.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
	wg.Wait()
	a.wantFile("file", strings.Repeat("done\n", replicas*edits))
	a.wantText(catalog.List, nil, "file\n")
}

// replica returns a caller of another runner, whose workspace is dir.
func (a agent) replica(dir string) agent {
	workspace, err := Open(dir)
	a.must(err)
	a.Cleanup(func() { a.must(workspace.Close()) })
	a.dir, a.workspace, a.reads = dir, workspace, &Reads{}
	return a
}

func TestOnlyOneReplicaCreatesAFile(t *testing.T) {
	a := newAgent(t, nil)
	results := make([]call.Result, 8)
	var wg sync.WaitGroup
	for i := range results {
		replica := a.replica(a.dir)
		wg.Go(func() { results[i] = replica.call(catalog.Write, args{"path": "file", "content": fmt.Sprint(i)}) })
	}
	wg.Wait()
	created := ""
	for i, r := range results {
		if r.Status == call.OK {
			created += fmt.Sprint(i)
		}
	}
	a.wantFile("file", created)
}

func TestAStaleLockIsBrokenAndItsHolderChangesNothing(t *testing.T) {
	a := newAgent(t, map[string]string{"file": "old", "other": "old"})
	b, edit := a.replica(a.dir), args{"path": "other", "old": "old", "new": "new"}
	slow := &job{Workspace: a.workspace, ctx: t.Context(), path: "file"}
	_, err := slow.rewrite(func(old original) (content, error) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if r := b.workspace.Run(ctx, catalog.Edit, b.encode(edit), b.reads, b.room); r.Status != call.Timeout {
			t.Errorf("a held lock gave %+v", r)
		}
		a.must(os.Chtimes(a.path(lockName), time.Time{}, time.Now().Add(-2*staleLock)))
		b.wantStatus(catalog.Edit, edit, call.OK, "")
		return content{"late", old.encoding}, nil
	})
	if err == nil {
		t.Error("a change was made without the lock")
	}
	a.wantFile("file", "old")
	a.wantText(catalog.List, nil, "file\nother\n")
}
