package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/runnerpod"
	"github.com/toolcrib/toolcrib/internal/importer/review"
	"github.com/toolcrib/toolcrib/internal/listing"
)

const (
	// pendingDelay is the pause before a pod that had no answer yet is asked again.
	pendingDelay = time.Second
	// firstRetry doubles with each failure, up to the interval.
	firstRetry = 2 * time.Second
	// newPodDelay is the least time between a listing and that of another pod. Sessions can take spares faster than that.
	newPodDelay = 10 * time.Second
)

// answers are what a runner's pods have said.
type answers struct {
	// pod and generation are those of the last request, and askedAt is when it ended.
	pod        types.UID
	generation int64
	askedAt    time.Time
	// due is when to ask next. It is zero while there is no pod to ask.
	due      time.Time
	failures int

	// answeredFor is the runnerpod.Digest of the pod that last answered, and failure is what was wrong then.
	answeredFor string
	failure     error

	// These describe the last listing that was given, however many failures followed it.
	tag   string
	names sets.Set[string]
	// fault is why it could not be converted, or that it found the REST API unreachable.
	fault error
	// listed is nil for a runner that imports nothing.
	listed *review.Listing
	// emptyLists counts the listings in a row, up to this one, in which the MCP server had no tools.
	emptyLists int
}

// ask gets a listing from one of the runner's pods, if one is due.
func (r *reconciliation) ask(ctx context.Context) error {
	if !r.runner.Spec.HasServer() {
		r.answers = answers{}
		return nil
	}
	pod, err := r.choosePod(ctx)
	if err != nil || pod == nil {
		r.due = time.Time{} // A pod's event will wake us.
		return err
	}
	if soon := r.askedAt.Add(newPodDelay); pod.UID != r.pod && soon.Before(r.due) {
		r.due = soon
	}
	if r.generation == r.runner.Generation && time.Now().Before(r.due) {
		return nil
	}
	err = r.fetch(ctx, pod)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.pod, r.generation, r.askedAt = pod.UID, r.runner.Generation, time.Now()
	wait := r.runner.Spec.ListingInterval()
	switch {
	case errors.Is(err, listing.ErrPending):
		r.due = r.askedAt.Add(pendingDelay)
		return nil
	case err == nil:
		r.failure, r.failures = nil, 0
	default:
		wait = min(wait, firstRetry<<min(r.failures, 5))
		r.failure, r.failures = err, r.failures+1
	}
	r.answeredFor, r.due = pod.Labels[runnerpod.TemplateLabel], r.askedAt.Add(wait)
	return nil
}

// choosePod returns a ready pod of the runner's present spec that no session has to itself, or nil. It keeps
// to one for as long as it can, so that the listing holds still while two pods disagree.
func (r *reconciliation) choosePod(ctx context.Context) (*corev1.Pod, error) {
	var list corev1.PodList
	if err := r.RunnerPods.List(ctx, &list, runnerpod.Unclaimed(r.runner)...); err != nil {
		return nil, fmt.Errorf("list the runner's pods: %w", err)
	}
	digest := runnerpod.Digest(r.runner)
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return !canBeAsked(&pod) || pod.Labels[runnerpod.TemplateLabel] != digest })
	if len(pods) == 0 {
		return nil, nil
	}
	slices.SortFunc(pods, func(a, b corev1.Pod) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return &pods[max(slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.UID == r.pod }), 0)], nil
}

func canBeAsked(pod *corev1.Pod) bool {
	address, _ := runnerpod.Address(pod)
	return address != "" && runnerpod.IsReady(pod) && !runnerpod.IsLeaving(pod) && pod.Labels[v1alpha1.SessionLabel] == ""
}

func (r *reconciliation) fetch(ctx context.Context, pod *corev1.Pod) error {
	spec := &r.runner.Spec
	var request listing.Request
	request.Address, request.PodKey = runnerpod.Address(pod)
	if r.generation != r.runner.Generation && r.listed == nil {
		r.tag = "" // The edit may have added an import, which needs the listing converted.
	}
	request.Known = r.tag
	source, tag, err := listing.Fetch(ctx, request, r.Key)
	switch _, fromServer := errors.AsType[listing.ServerError](err); {
	case fromServer:
		return err
	case errors.Is(err, listing.ErrUnchanged):
	case err != nil:
		return fmt.Errorf("the operator cannot get a listing from pod %s: %w", pod.Name, err)
	default:
		r.tag, r.fault = tag, r.take(source)
	}
	if r.emptyLists++; spec.MCPServer == nil || r.names.Len() > 0 {
		r.emptyLists = 0
	}
	return r.fault
}

// take remembers a listing, and returns what is wrong with it.
func (r *reconciliation) take(source *listing.Listing) (err error) {
	var listed *review.Listing
	if r.runner.Spec.Import != nil {
		r.converting.Lock()
		defer r.converting.Unlock()
		if listed, err = review.Convert(source); err != nil {
			return listing.ServerError(err.Error())
		}
	}
	r.listed, r.names = listed, sets.New[string]()
	for _, tool := range source.Tools {
		var named struct {
			Name string `json:"name"`
		}
		_ = json.Unmarshal(tool.JSON, &named) // No Tool can name one that has no name.
		r.names.Insert(named.Name)
	}
	if source.Unreachable != "" {
		return source.Unreachable
	}
	return nil
}
