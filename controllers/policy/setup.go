// Package policy publishes what each ToolTierPolicy selects: its revisions,
// its views and the runners' grants. It also keeps the status of Tools.
//
// Four controllers share the work, so that the urgent never waits for the slow:
// grants revoke, policies publish, tools report, and embeddings call a provider.
package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/keymutex"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/touch"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// Options configure the controllers.
type Options struct {
	// RunnerPods is a cache of the runners' pods. The manager's own has the agents'.
	RunnerPods cache.Cache
	// EmbeddingHosts are the only providers that may be called: "host", "host:port" or "*.suffix".
	EmbeddingHosts []string
	// UnusedViewLifetime is how long a view outlives its last pod. It defaults to 10 minutes.
	UnusedViewLifetime time.Duration
}

// operator is what the controllers share.
type operator struct {
	client     client.Client
	configMaps owned.ConfigMaps
	events     events.EventRecorder
	compiler   *compile.Compiler
	embedder   *embedder
	viewGrace  time.Duration

	ledger   ledger
	bursts   bursts
	policies perObject[policyMemo]
	grants   perObject[grantsMemo]
	// grantLocks is by namespace. It has a fixed size, as namespaces come and go.
	grantLocks keymutex.KeyMutex
}

// Setup adds the controllers to a manager.
func Setup(mgr ctrl.Manager, options Options) error {
	revisions := store.New(mgr.GetClient(), mgr.GetAPIReader())
	o := &operator{
		client:     mgr.GetClient(),
		configMaps: revisions.ConfigMaps,
		events:     mgr.GetEventRecorder(v1alpha1.OperatorName),
		compiler:   compile.New(),
		embedder:   newEmbedder(revisions.ConfigMaps, options.EmbeddingHosts),
		viewGrace:  cmp.Or(options.UnusedViewLifetime, 10*time.Minute),
		ledger:     ledger{store: revisions},
		bursts:     bursts{byPolicy: map[client.ObjectKey]*burst{}},
		grantLocks: keymutex.NewHashed(4096),
	}
	sweeper := manager.RunnableFunc(func(ctx context.Context) error {
		wait.UntilWithContext(ctx, o.sweep, sweepEvery)
		return nil
	})
	return errors.Join(o.watchPolicies(mgr), o.watchGrants(mgr), o.watchTools(mgr), o.embedder.watch(mgr),
		touch.Setup(mgr, options.RunnerPods), mgr.Add(sweeper))
}

// workers is how many objects each controller works on at once, so that a large policy holds up no other.
const workers = 4

// maxRetryDelay also paces the checks on a stranger's object, whose deletion no watch shows.
const maxRetryDelay = 10 * time.Second

func controllerOptions(firstRetry, lastRetry time.Duration) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](firstRetry, lastRetry),
	}
}

// retry says when to reconcile again, given an error and the next thing that is due, if any.
func retry(err error, due time.Duration) (ctrl.Result, error) {
	switch {
	case err == nil:
		return ctrl.Result{RequeueAfter: due}, nil
	case needsAnEdit(err):
		return ctrl.Result{RequeueAfter: soonest(due, maxRetryDelay)}, nil
	}
	return ctrl.Result{}, err
}

// needsAnEdit reports whether a retry would mend none of the failures in err.
func needsAnEdit(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !needsAnEdit(err) })
	}
	return errors.Is(err, owned.ErrNotOurs) || errors.Is(err, snapshot.ErrTooLarge)
}

// soonest takes zero to mean never.
func soonest(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// The lists below share their content with the cache, and must not be changed.

func (o *operator) listTools(ctx context.Context, namespace string, filter ...client.ListOption) ([]v1alpha1.Tool, error) {
	var list v1alpha1.ToolList
	err := o.list(ctx, namespace, &list, filter...)
	return list.Items, err
}

func (o *operator) listPolicies(ctx context.Context, namespace string) ([]v1alpha1.ToolTierPolicy, error) {
	var list v1alpha1.ToolTierPolicyList
	err := o.list(ctx, namespace, &list)
	return living(list.Items), err
}

func (o *operator) listRunners(ctx context.Context, namespace string) ([]v1alpha1.ToolRunner, error) {
	var list v1alpha1.ToolRunnerList
	err := o.list(ctx, namespace, &list)
	return living(list.Items), err
}

func (o *operator) list(ctx context.Context, namespace string, list client.ObjectList, filter ...client.ListOption) error {
	if err := o.client.List(ctx, list, append(filter, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)...); err != nil {
		return fmt.Errorf("read the cache's %T: %w", list, err)
	}
	return nil
}

// living drops the objects that only a finalizer keeps, and sorts the others by name.
func living[T any, P interface {
	*T
	client.Object
}](items []T) []T {
	items = slices.DeleteFunc(items, func(item T) bool { return P(&item).GetDeletionTimestamp() != nil })
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(P(&a).GetName(), P(&b).GetName()) })
	return items
}
