package workspace

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func newManager(t *testing.T, o Options) *Manager {
	o.Logger = slog.New(slog.DiscardHandler)
	if o.Forget == nil {
		o.Forget = func(string) {}
	}
	m := New(o)
	t.Cleanup(m.Close)
	return m
}

func use(t *testing.T, m *Manager, uid string) Lease {
	t.Helper()
	lease, err := m.Lease(t.Context(), uid, epoch)
	if err != nil {
		t.Fatal(err)
	}
	lease.Release()
	return lease
}

// publish sweeps in the foreground, so that a test can also see what was not removed.
func publish(t *testing.T, m *Manager, after time.Duration, uids ...string) {
	t.Helper()
	m.mu.Lock()
	m.census = census{uids: uids, asOf: epoch.Add(after)}
	m.mu.Unlock()
	if err := m.sweep(); err != nil {
		t.Fatal(err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestScopes(t *testing.T) {
	for _, shared := range []bool{false, true} {
		m := newManager(t, Options{Root: t.TempDir(), Shared: shared})
		a, b := use(t, m, "a"), use(t, m, "b")
		if (a.Work == b.Work) != shared || (a.Generation == b.Generation) != shared || a.Home == b.Home || a.Temp == b.Temp {
			t.Errorf("shared is %t, and the callers got %+v and %+v", shared, a, b)
		}
		if !isDir(a.Work) || !isDir(a.Home) || !isDir(a.Temp) {
			t.Errorf("a directory of %+v is missing", a)
		}
		if _, err := m.Lease(t.Context(), "../a", epoch); err == nil {
			t.Error("a path was taken for a UID")
		}
	}
}

func TestSetupRunsOnceAcrossCallsAndReplicasAndOutlivesItsCaller(t *testing.T) {
	var runs atomic.Int32
	started, proceed := make(chan struct{}, 99), make(chan struct{})
	options := Options{Root: t.TempDir(), Shared: true, Setup: func(ctx context.Context, _ Dirs) error {
		runs.Add(1)
		started <- struct{}{}
		<-proceed
		return ctx.Err()
	}}
	replicas := []*Manager{newManager(t, options), newManager(t, options)}

	ctx, leave := context.WithCancel(t.Context())
	go func() { <-started; leave() }()
	if _, err := replicas[0].Lease(ctx, "first", epoch); !errors.Is(err, context.Canceled) {
		t.Fatalf("the caller that left got %v", err)
	}
	var calls sync.WaitGroup
	generations := make([]string, 16)
	for i := range generations {
		calls.Go(func() {
			lease, err := replicas[i%2].Lease(t.Context(), "second", epoch)
			if err != nil {
				t.Error(err)
			}
			generations[i] = lease.Generation
		})
	}
	close(proceed)
	calls.Wait()
	restarted := use(t, newManager(t, options), "third")
	for _, generation := range generations {
		if generation != restarted.Generation || runs.Load() != 1 {
			t.Fatalf("setup ran %d times, for the generations %q and %q", runs.Load(), generations, restarted.Generation)
		}
	}
}

func TestAFailedSetupIsTriedAgainInAnEmptyDirectory(t *testing.T) {
	failure := errors.New("no network")
	outcomes := []error{failure, failure, nil}
	options := Options{Root: t.TempDir(), Setup: func(_ context.Context, dirs Dirs) error {
		if hasContent(dirs.Work) {
			t.Error("setup found what an earlier one left")
		}
		outcome := outcomes[0]
		outcomes = outcomes[1:]
		return errors.Join(outcome, os.WriteFile(filepath.Join(dirs.Work, "partial"), nil, 0o600))
	}}
	m := newManager(t, options)
	for range 2 {
		if _, err := m.Lease(t.Context(), "a", epoch); !errors.Is(err, failure) {
			t.Fatalf("got %v", err)
		}
	}
	use(t, newManager(t, options), "a")
	use(t, m, "a")
}

func TestARemovedWorkspaceIsMadeAnewForEveryReplica(t *testing.T) {
	options := Options{Root: t.TempDir()}
	first, second := newManager(t, options), newManager(t, options)
	before := use(t, first, "a")
	use(t, second, "a")
	check(t, errors.Join(os.Remove(before.Work), os.Remove(before.Temp)))
	after := use(t, first, "a")
	if after.Generation == before.Generation || use(t, second, "a").Generation != after.Generation || !isDir(after.Work) || !isDir(after.Temp) {
		t.Errorf("%+v became %+v", before, after)
	}
}

func TestFilesThatWereOnAClaimAreKept(t *testing.T) {
	root := t.TempDir()
	theirs := []string{filepath.Join(root, "shared", "data"), filepath.Join(root, "pods", "notes")}
	check(t, errors.Join(os.MkdirAll(theirs[0], 0o700), os.MkdirAll(theirs[1], 0o700)))
	m := newManager(t, Options{Root: root, Shared: true, Setup: func(context.Context, Dirs) error { return errors.New("setup ran") }})
	lease := use(t, m, "a")
	publish(t, m, 100*365*24*time.Hour)
	if !isDir(theirs[0]) || !isDir(theirs[1]) || isDir(lease.Home) {
		t.Error("want only the pod's own directories removed")
	}
}

func TestDirectoriesGoOnlyAfterTheirPod(t *testing.T) {
	var forgotten []string
	options := Options{Root: t.TempDir(), Forget: func(uid string) { forgotten = append(forgotten, uid) }}
	m := newManager(t, options)
	listed, unlisted, busy := use(t, m, "listed"), use(t, m, "unlisted"), use(t, m, "busy")
	want := func(when string, listedStays, unlistedStays, busyStays bool) {
		t.Helper()
		if isDir(listed.Work) != listedStays || isDir(unlisted.Work) != unlistedStays || isDir(busy.Work) != busyStays {
			t.Fatalf("%s: listed %t, unlisted %t, busy %t", when, isDir(listed.Work), isDir(unlisted.Work), isDir(busy.Work))
		}
	}
	check(t, m.sweep())
	publish(t, m, time.Second)
	want("before the operator knew of them", true, true, true)
	publish(t, m, 2*time.Second, "busy", "listed")
	publish(t, newManager(t, options), time.Second)
	want("after a lagging replica's sweep", true, true, true)

	restarted := newManager(t, options)
	held, err := restarted.Lease(t.Context(), "busy", epoch)
	check(t, err)
	publish(t, restarted, 3*time.Second)
	want("after they left the list", false, true, true)
	held.Release()
	publish(t, restarted, time.Minute+listingLag)
	want("long after", false, false, false)
	if len(forgotten) != 1 || len(restarted.pods) != 0 {
		t.Errorf("forgot %q, and still knows %d pods", forgotten, len(restarted.pods))
	}
}

func TestRemovalTakesReadOnlyDirectoriesAndFollowsNoLink(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	m := newManager(t, Options{Root: root})
	lease := use(t, m, "a")
	module := filepath.Join(lease.Home, "go", "mod")
	check(t, os.MkdirAll(filepath.Join(module, "sealed", "inner"), 0o700))
	check(t, errors.Join(os.Symlink(outside, filepath.Join(module, "link")), os.Chmod(outside, 0o500),
		os.Chmod(filepath.Join(module, "sealed"), 0), os.Chmod(module, 0o555)))

	m.SetPods(nil, epoch.Add(2*listingLag))
	for deadline := time.Now().Add(20 * time.Second); isDir(lease.Home) || hasContent(filepath.Join(root, trashDir)); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the directories are still there")
		}
	}
	if info, err := os.Stat(outside); err != nil || info.Mode().Perm() != 0o500 {
		t.Errorf("the link's target is now %v, %v", info, err)
	}
}
