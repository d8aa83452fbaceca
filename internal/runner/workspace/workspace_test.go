package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

var onClaim = snapshot.Workspace{Shared: true, Claimed: true, Setup: []string{"clone"}}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newManager(t *testing.T, root string, config snapshot.Workspace) *Manager {
	layout, err := InPod(root, t.TempDir(), config)
	check(t, err)
	m := New(layout)
	t.Cleanup(m.Close)
	return m
}

func use(t *testing.T, m *Manager, setup SetupFunc) *Workspace {
	t.Helper()
	w, err := m.Open(t.Context(), setup)
	check(t, err)
	return w
}

func TestSetupRunsOnceAcrossCallsAndReplicasAndOutlivesItsCaller(t *testing.T) {
	var runs atomic.Int32
	root, started, proceed := t.TempDir(), make(chan struct{}, 99), make(chan struct{})
	setup := func(ctx context.Context, _ *Workspace) error {
		runs.Add(1)
		started <- struct{}{}
		<-proceed
		return ctx.Err()
	}
	replicas := []*Manager{newManager(t, root, onClaim), newManager(t, root, onClaim)}

	ctx, leave := context.WithCancel(t.Context())
	go func() { <-started; leave() }()
	if _, err := replicas[0].Open(ctx, setup); !errors.Is(err, context.Canceled) {
		t.Fatalf("the caller that left got %v", err)
	}
	var calls sync.WaitGroup
	generations := make([]string, 16)
	for i := range generations {
		calls.Go(func() {
			if w, err := replicas[i%2].Open(t.Context(), setup); err == nil {
				generations[i] = w.Generation
			}
		})
	}
	close(proceed)
	calls.Wait()
	restarted := use(t, newManager(t, root, onClaim), setup)
	for _, generation := range generations {
		if generation != restarted.Generation || runs.Load() != 1 {
			t.Fatalf("setup ran %d times, for the generations %q and %q", runs.Load(), generations, restarted.Generation)
		}
	}
}

func TestAFailedSetupIsTriedAgainInAnEmptyDirectory(t *testing.T) {
	failure := errors.New("no network")
	outcomes := []error{failure, failure, nil}
	setup := func(_ context.Context, w *Workspace) error {
		if hasContent(w.Work) {
			t.Error("setup found what an earlier one left")
		}
		outcome := outcomes[0]
		outcomes = outcomes[1:]
		return errors.Join(outcome, os.WriteFile(filepath.Join(w.Work, "partial"), nil, 0o600))
	}
	root := t.TempDir()
	m := newManager(t, root, snapshot.Workspace{})
	for range 2 {
		if _, err := m.Open(t.Context(), setup); !errors.Is(err, failure) {
			t.Fatalf("got %v", err)
		}
	}
	use(t, newManager(t, root, snapshot.Workspace{}), setup)
	use(t, m, setup)
}

func TestARemovedWorkspaceIsMadeAnewForEveryReplica(t *testing.T) {
	root := t.TempDir()
	first, second := newManager(t, root, onClaim), newManager(t, root, onClaim)
	before := use(t, first, nil)
	use(t, second, nil)
	check(t, errors.Join(os.Remove(before.Work), os.Remove(before.Temp)))
	after := use(t, first, nil)
	if after.Generation == before.Generation || use(t, second, nil).Generation != after.Generation || !isDir(after.Work) || !isDir(after.Temp) {
		t.Errorf("%+v became %+v", before, after)
	}
}

func TestFilesThatWereOnAClaimOpenAsTheyAre(t *testing.T) {
	for dir, config := range map[string]snapshot.Workspace{"shared": onClaim, "work": {Claimed: true}} {
		root := t.TempDir()
		check(t, errors.Join(os.MkdirAll(filepath.Join(root, dir, "data"), 0o700), os.Mkdir(filepath.Join(root, sharedRecords), 0o700)))
		w := use(t, newManager(t, root, config), func(context.Context, *Workspace) error { return errors.New("setup ran") })
		if !isDir(filepath.Join(w.Work, "data")) {
			t.Errorf("%s lacks the files of %s", w.Work, dir)
		}
	}
}

func TestRemovalTakesReadOnlyDirectoriesAndFollowsNoLink(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	m, module := newManager(t, root, snapshot.Workspace{Claimed: true}), filepath.Join(root, "sessions", "a", "home", "mod")
	check(t, errors.Join(os.MkdirAll(filepath.Join(module, "sealed", "inner"), 0o700), os.MkdirAll(filepath.Join(root, "sessions", "b"), 0o700)))
	check(t, errors.Join(os.Symlink(outside, filepath.Join(module, "link")), os.Chmod(outside, 0o500),
		os.Chmod(filepath.Join(module, "sealed"), 0), os.Chmod(module, 0o555)))

	check(t, errors.Join(m.Remove("sessions/a"), m.Remove("sessions/a")))
	if left, _ := filepath.Glob(filepath.Join(root, "*", "*")); len(left) != 1 || filepath.Base(left[0]) != "b" {
		t.Errorf("%q are left", left)
	}
	if info, err := os.Stat(outside); err != nil || info.Mode().Perm() != 0o500 {
		t.Errorf("the link's target is now %v, %v", info, err)
	}
	if m.Remove("../"+filepath.Base(outside)) == nil {
		t.Error("a directory outside the claim was taken")
	}
}
