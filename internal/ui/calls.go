package ui

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	// maxPods bounds the streams, each of which is a connection and a process in a pod.
	maxPods = 200
	// maxEndedCalls are kept for the filter to search.
	maxEndedCalls = 2000
	// linger is how long the pods are followed after a page last showed their calls.
	linger = time.Minute
)

// callFeed follows the calls and jobs in the sessions' pods, while somebody looks at them.
type callFeed struct {
	sessions *watched[v1alpha1.ToolSession]
	changed  *signal

	mu       sync.Mutex
	lastRead time.Time
	records  map[callKey]podCall
	failures map[string]error
}

// callKey has the time, since a caller chooses the ID and may repeat it.
type callKey struct {
	pod, id string
	time    int64
}

// podCall is a call or a job, and the runner's pod that has it.
type podCall struct {
	call.Record
	RunnerPod string
}

func newCallFeed(sessions *watched[v1alpha1.ToolSession], changed *signal) *callFeed {
	return &callFeed{sessions: sessions, changed: changed, records: map[callKey]podCall{}, failures: map[string]error{}}
}

func (f *callFeed) run(ctx context.Context, namespace *admin.Namespace) {
	// Only Pods can make it fail.
	_ = namespace.Follow(ctx, admin.Follower{Pods: f.pods, Interval: 500 * time.Millisecond, Receive: f.receive, Lost: f.lose})
}

func (f *callFeed) pods(context.Context) ([]string, error) {
	f.mu.Lock()
	isRead := time.Since(f.lastRead) < linger
	f.mu.Unlock()
	if !isRead {
		return nil, nil
	}
	pods := admin.ActivePods(f.sessions.list().Value)
	return pods[:min(len(pods), maxPods)], nil
}

func (f *callFeed) receive(pod string, r call.Record) {
	defer f.changed.notify()
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.failures, pod)
	f.records[callKey{pod, r.ID, r.Time.UnixNano()}] = podCall{r, pod}
	if len(f.records) < 2*maxEndedCalls {
		return
	}
	ended := slices.DeleteFunc(f.sorted(), func(c podCall) bool { return c.Status == "" })
	if extra := len(ended) - maxEndedCalls; extra > 0 {
		maps.DeleteFunc(f.records, func(_ callKey, c podCall) bool { return c.Status != "" && c.Time.Before(ended[extra].Time) })
	}
}

// lose forgets what a pod was running, since nothing will tell of its end.
func (f *callFeed) lose(pod string, err error) {
	defer f.changed.notify()
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.records, func(_ callKey, c podCall) bool { return c.RunnerPod == pod && c.Status == "" })
	if f.failures[pod] = err; err == nil {
		delete(f.failures, pod)
	}
}

func (f *callFeed) sorted() []podCall {
	return slices.SortedFunc(maps.Values(f.records), func(a, b podCall) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
}

// read returns the calls, the oldest first, and the failure of one of the pods that cannot be followed.
func (f *callFeed) read() ([]podCall, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastRead = time.Now()
	if len(f.failures) == 0 {
		return f.sorted(), nil
	}
	return f.sorted(), f.failures[slices.Min(slices.Collect(maps.Keys(f.failures)))]
}
