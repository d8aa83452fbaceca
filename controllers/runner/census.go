package runner

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// roll is a namespace's agent pods at one moment. A runner deletes the
// workspace of a pod that is missing from it.
type roll struct {
	// pods are sorted UIDs.
	pods []string
	asOf time.Time
}

// census takes the rolls. It reads them from the API server, because the cache
// can be behind, and cannot tell a deleted pod from one that lost its label.
type census struct {
	live   client.Reader
	timing Timing

	mu         sync.Mutex
	namespaces map[string]*tally
}

// tally is what is known of one namespace. Losing it costs one listing.
type tally struct {
	roll
	// listed is when the last listing began.
	listed time.Time
	// changed and departed are when a labelled pod last came or went, and last went.
	changed, departed time.Time
	// unlabelled pods send no event when they go.
	unlabelled bool
}

// notice records that a labelled pod came or went.
func (c *census) notice(namespace string, departed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.namespaces[namespace]; t != nil {
		t.changed = time.Now()
		if departed {
			t.departed = t.changed
		}
	}
}

// forget drops a namespace that has no runner left.
func (c *census) forget(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.namespaces, namespace)
}

// take returns the namespace's roll, and when to ask again. published gives the
// roll that an earlier operator left, so that a restart rewrites nothing. One
// goroutine calls take; the lock is for notice.
func (c *census) take(ctx context.Context, namespace string, published func() roll) (roll, time.Time, error) {
	c.mu.Lock()
	t := c.namespaces[namespace]
	if t == nil {
		t = &tally{}
		c.namespaces[namespace] = t
	}
	before, now := *t, time.Now()
	c.mu.Unlock()
	if due := before.due(c.timing); due.After(now) {
		return before.roll, due, nil
	}
	if before.listed.IsZero() {
		before.roll = published()
	}
	pods, unlabelled, err := c.list(ctx, namespace, before.pods)
	if err != nil {
		return roll{}, time.Time{}, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	t.roll, t.listed, t.unlabelled = before.roll, now, unlabelled
	// A pod that came and went between two listings changes no roll, yet may have left a workspace.
	if !slices.Equal(pods, t.pods) || t.asOf.IsZero() || before.unsettled(c.timing) {
		t.roll = roll{pods: pods, asOf: now}
	}
	return t.roll, t.due(c.timing), nil
}

// unsettled is true until there is a roll from well after the last departure.
// Runners distrust an earlier one, as clocks differ.
func (t tally) unsettled(timing Timing) bool {
	return !t.departed.IsZero() && t.asOf.Before(t.departed.Add(timing.Settle))
}

// due returns when the next listing is needed.
func (t tally) due(timing Timing) time.Time {
	switch {
	case t.listed.IsZero():
		return time.Time{}
	case !t.changed.Before(t.listed):
		return t.listed.Add(timing.Pace)
	case t.unsettled(timing):
		return t.departed.Add(timing.Settle)
	case t.unlabelled:
		return t.listed.Add(timing.Settle)
	}
	return t.listed.Add(resync)
}

const (
	// resync is the longest that a roll goes unchecked.
	resync = 10 * time.Hour
	// pageSize keeps memory flat in a namespace full of unrelated pods.
	pageSize = 500
)

// list returns the pods that are, or ever were, agents.
func (c *census) list(ctx context.Context, namespace string, known []string) (pods []string, unlabelled bool, err error) {
	pods = []string{}
	for next, more := "", true; more; more = next != "" {
		var page metav1.PartialObjectMetadataList
		page.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
		if err := c.live.List(ctx, &page, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next)); err != nil {
			return nil, false, fmt.Errorf("list pods: %w", err)
		}
		for _, pod := range page.Items {
			_, labelled := pod.Labels[v1alpha1.PolicyLabel]
			_, injected := pod.Annotations[v1alpha1.ViewAnnotation]
			if _, listed := slices.BinarySearch(known, string(pod.UID)); labelled || injected || listed {
				pods = append(pods, string(pod.UID))
				unlabelled = unlabelled || !labelled
			}
		}
		next = page.Continue
	}
	slices.Sort(pods)
	return pods, unlabelled, nil
}
