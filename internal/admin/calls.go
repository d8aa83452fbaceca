package admin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolcrib/toolcrib/internal/call"
)

// Calls returns the calls and jobs that the pods are running or have lately run, the oldest first.
// If a pod fails, it returns those of the others together with the error.
func (n *Namespace) Calls(ctx context.Context, pods []string) ([]call.Record, error) {
	var mu sync.Mutex
	records := []call.Record{}
	err := inEach(pods, func(pod string) error {
		return askRunner(ctx, n, pod, nil, func(r call.Record) {
			mu.Lock()
			defer mu.Unlock()
			records = append(records, r)
		})
	})
	slices.SortFunc(records, func(a, b call.Record) int { return a.Time.Compare(b.Time) })
	return records, err
}

// Cancel ends a call or a job in whichever of the pods has it, and reports whether one did.
func (n *Namespace) Cancel(ctx context.Context, pods []string, id string) (bool, error) {
	var found atomic.Bool
	err := inEach(pods, func(pod string) error {
		return askRunner(ctx, n, pod, nil, func(cancelled bool) { found.CompareAndSwap(false, cancelled) }, "--cancel="+id)
	})
	return found.Load(), err
}

// inEach does something in every pod, several at a time, and returns the first failure.
func inEach(pods []string, do func(pod string) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for _, pod := range pods {
		group.Go(func() error { return do(pod) })
	}
	return group.Wait()
}

// Follower is told of calls as they start and end. Its functions are called from several goroutines.
type Follower struct {
	// Pods returns those to follow. It is asked again after each Interval.
	Pods     func(context.Context) ([]string, error)
	Interval time.Duration
	// Receive gets all of a pod's records whenever the pod is reached, and then each change.
	Receive func(pod string, r call.Record)
	// Lost is called when a pod's stream ends. The error is nil unless the pod is still wanted.
	Lost func(pod string, err error)
}

// retryPause keeps a pod that refuses from being asked at every interval.
const retryPause = 10 * time.Second

// Follow follows calls until ctx ends, or until Pods fails.
func (n *Namespace) Follow(ctx context.Context, f Follower) error {
	var streams sync.WaitGroup
	defer streams.Wait()
	ctx, stopAll := context.WithCancel(ctx)
	defer stopAll()
	following := map[string]func(){}
	for ctx.Err() == nil {
		pods, err := f.Pods(ctx)
		if err != nil && ctx.Err() == nil {
			return err
		}
		unwanted := maps.Clone(following)
		for _, pod := range pods {
			delete(unwanted, pod)
			if following[pod] == nil {
				wanted, stop := context.WithCancel(ctx)
				following[pod] = stop
				streams.Go(func() { n.followPod(wanted, pod, f) })
			}
		}
		for pod, stop := range unwanted {
			stop()
			delete(following, pod)
		}
		pause(ctx, f.Interval)
	}
	return nil
}

func (n *Namespace) followPod(ctx context.Context, pod string, f Follower) {
	for ctx.Err() == nil {
		// The program in the pod runs until its input ends.
		input, end := io.Pipe()
		err := askRunner(ctx, n, pod, input, func(r call.Record) { f.Receive(pod, r) }, "--follow")
		_ = end.Close()
		// A pod that goes with its session has not failed, and by now it is no longer wanted.
		if pause(ctx, 2*f.Interval); ctx.Err() == nil {
			f.Lost(pod, cmp.Or(err, fmt.Errorf("pod %s: the stream of its calls has ended", pod)))
			pause(ctx, retryPause)
		}
	}
	f.Lost(pod, nil)
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// DescribeStatus returns a call's status, or what it is doing if it has not ended.
func DescribeStatus(r call.Record) string {
	switch {
	case r.Status != "":
		return r.Status
	case r.Decision == call.VerdictPending:
		return "awaitingApproval"
	}
	return "inProgress"
}

// DescribeDecision says what the rules made of a call, with the person, approval or rule behind that.
func DescribeDecision(r call.Record) string {
	if why := cmp.Or(r.DecidedBy, r.Approval, r.Rule); why != "" {
		return string(r.Decision) + " (" + why + ")"
	}
	return string(r.Decision)
}

// Took returns how long a call took, or has taken so far.
func Took(r call.Record) time.Duration {
	if r.Status == "" {
		return max(time.Since(r.Time), 0).Round(time.Millisecond)
	}
	return time.Duration(r.DurationMs * float64(time.Millisecond)).Round(time.Millisecond)
}
