// Package source asks each runner's pods what the server behind them offers. It
// reports whether that server answers, and makes the Tools of a runner's import.
package source

import (
	"context"
	"crypto/ed25519"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	watch "sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/benign"
	"github.com/toolcrib/toolcrib/internal/importer/review"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// +kubebuilder:rbac:groups=toolcrib.dev,resources=tools,verbs=create;update;delete

// Options configure the reconciler.
type Options struct {
	// RunnerPods holds the pods that have v1alpha1.RunnerLabel.
	RunnerPods cache.Cache
	// Key signs the tickets with which pods are asked.
	Key ed25519.PrivateKey
}

type reconciler struct {
	Options
	client client.Client
	store  review.Store
	events events.EventRecorder
	// memories maps a runner's client.ObjectKey to its *memory.
	memories sync.Map
	// converting is held for each conversion, since a large document takes hundreds of megabytes.
	converting sync.Mutex
}

const (
	// workers lets several pods be asked at once, since one whose server is starting takes seconds to answer.
	workers = 16
	// gatherDelay lets one pass handle many events, such as those of its own writes.
	gatherDelay = 100 * time.Millisecond
)

// Setup adds the reconciler to mgr.
func Setup(mgr ctrl.Manager, o Options) error {
	r := &reconciler{
		Options: o, client: mgr.GetClient(), events: mgr.GetEventRecorder(v1alpha1.OperatorName),
		store: review.Store{ConfigMaps: owned.ConfigMaps{Client: mgr.GetClient(), Live: mgr.GetAPIReader()}},
	}
	owner := func(object client.Object) string {
		if name, ok := owned.OwnerName(object, owned.RunnerKind); ok {
			return name
		}
		return ""
	}
	runsOn := func(object client.Object) string {
		if run := object.(*v1alpha1.Tool).Spec.Run; run != nil {
			return run.Runner
		}
		return ""
	}
	ofPod := func(pod client.Object) string { return pod.GetLabels()[v1alpha1.RunnerLabel] }
	// Whether a pod can be asked depends on little else.
	readiness := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return canBeAsked(e.ObjectOld.(*corev1.Pod)) != canBeAsked(e.ObjectNew.(*corev1.Pod))
	}}
	stored := builder.WithPredicates(predicate.NewPredicateFuncs(func(configMap client.Object) bool {
		return review.IsStoredIn(configMap, owner(configMap))
	}))
	edits := builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		was, is := e.ObjectOld, e.ObjectNew
		return was.GetUID() != is.GetUID() || was.GetGeneration() != is.GetGeneration() || !maps.Equal(was.GetLabels(), is.GetLabels())
	}})
	return ctrl.NewControllerManagedBy(mgr).Named("source").
		For(&v1alpha1.ToolRunner{}).
		Watches(&v1alpha1.Tool{}, wake(owner, runsOn), edits).
		Watches(&corev1.ConfigMap{}, wake(owner), stored).
		WatchesRawSource(watch.Kind[client.Object](o.RunnerPods, &corev1.Pod{}, wake(ofPod), readiness)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](gatherDelay, time.Minute),
		}).
		Complete(benign.Reconciler(r))
}

// wake enqueues, after gatherDelay, the runners that an object names, before and after an update.
func wake(runnersOf ...func(client.Object) string) handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]
	add := func(q queue, objects ...client.Object) {
		for _, object := range objects {
			for _, runnerOf := range runnersOf {
				if name := runnerOf(object); name != "" {
					q.AddAfter(ctrl.Request{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}, gatherDelay)
				}
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { add(q, e.Object) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { add(q, e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { add(q, e.Object) },
	}
}
