package approval

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	countsSlot = "rate-limits"
	countsKey  = "counts.json"
	// rereadAfter lets a refusal come from a copy, which can only have too few calls, and still notices that the counts were deleted.
	rereadAfter = time.Second
	// storeTimeout is within the time that a runner waits for an answer.
	storeTimeout = 8 * time.Second
)

// counter keeps a policy's counts in a ConfigMap. The calls that come during one write share the next.
type counter struct {
	mu      sync.Mutex
	waiting []*counted

	// turn is held by whoever is storing a batch, and guards the rest.
	turn   sync.Mutex
	stored *corev1.ConfigMap
	readAt time.Time
}

// counted is one call, and what came of counting it.
type counted struct {
	limits []snapshot.RateLimit
	caller call.Caller

	done     bool
	exceeded *rules.Exceeded
	err      error
}

// count takes the limits from the policy itself, which may be newer than the runner's copy.
func (o *operator) count(ctx context.Context, q *query) (rules.Reply, error) {
	c, own := &q.state.counter, &counted{limits: compile.Access(&q.policy.Spec).LimitsOn(q.Tool), caller: q.caller}
	if len(own.limits) == 0 {
		return rules.Reply{Counted: true}, nil
	}
	c.mu.Lock()
	c.waiting = append(c.waiting, own)
	c.mu.Unlock()

	c.turn.Lock()
	defer c.turn.Unlock()
	if !own.done {
		c.mu.Lock()
		batch := c.waiting
		c.waiting = nil
		c.mu.Unlock()
		// The other calls of the batch go on if this one's caller hangs up.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
		defer cancel()
		err := o.store(ctx, q, batch)
		for apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			err = o.store(ctx, q, batch)
		}
		for _, each := range batch {
			each.done, each.err = true, err
		}
	}
	return rules.Reply{Counted: own.exceeded == nil, Exceeded: own.exceeded}, own.err
}

// store counts a batch, and fails if another replica has written since the counts were read.
func (o *operator) store(ctx context.Context, q *query, batch []*counted) error {
	c, counts := &q.state.counter, rules.Counts{}
	if err := o.readCounts(ctx, q); err != nil {
		return err
	}
	if text := c.stored.Data[countsKey]; text != "" && (json.Unmarshal([]byte(text), &counts) != nil || counts == nil) {
		return fmt.Errorf("the ConfigMap %s does not hold counts: delete it", c.stored.Name)
	}
	changed := false
	for _, each := range batch {
		each.exceeded = counts.Take(time.Now(), each.limits, each.caller)
		changed = changed || each.exceeded == nil
	}
	if !changed {
		return nil
	}
	next := c.stored
	c.stored = nil
	text, _ := json.Marshal(counts) // Strings and numbers always encode.
	next.Data = map[string]string{countsKey: string(text)}
	err := q.state.pace.Wait(ctx)
	if err == nil && next.ResourceVersion == "" {
		err = o.client.Create(ctx, next)
	} else if err == nil {
		err = o.client.Update(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("store the counts of the rate limits: %w", err)
	}
	c.stored, c.readAt = next, time.Now()
	return nil
}

func (o *operator) readCounts(ctx context.Context, q *query) error {
	c := &q.state.counter
	if c.stored != nil && time.Since(c.readAt) < rereadAfter {
		return nil
	}
	if err := q.state.pace.Wait(ctx); err != nil {
		return err
	}
	// It lacks the operator's label, so that its writes wake no reconciler.
	stored := &corev1.ConfigMap{ObjectMeta: q.ownedByPolicy(v1alpha1.SlotConfigMapName(q.policy.Name, countsSlot))}
	if err := o.live.Get(ctx, client.ObjectKeyFromObject(stored), stored); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read the counts of the rate limits: %w", err)
	}
	c.stored, c.readAt = stored, time.Now()
	return nil
}
