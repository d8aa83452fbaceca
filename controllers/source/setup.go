// Package source asks each runner's pods what the server behind them offers. It
// reports whether that server answers, and makes the Tools of a runner's import.
package source

import (
	"crypto/ed25519"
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
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	watch "sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/benign"
	"github.com/toolcrib/toolcrib/controllers/internal/enqueue"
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
	// caches maps a runner's client.ObjectKey to its *runnerCache.
	caches sync.Map
	// converting is held for each conversion, since a large document takes hundreds of megabytes.
	converting sync.Mutex
}

const (
	// workers lets several pods be asked at once, since one whose server is starting takes seconds to answer.
	workers = 16
	// gatherDelay lets one reconcile handle many events, such as those of its own writes.
	gatherDelay = 100 * time.Millisecond
)

// Setup adds the reconciler to mgr.
func Setup(mgr ctrl.Manager, o Options) error {
	r := &reconciler{
		Options: o, client: mgr.GetClient(), events: mgr.GetEventRecorder(v1alpha1.OperatorName),
		store: review.Store{ConfigMaps: owned.ConfigMaps{Client: mgr.GetClient(), Live: mgr.GetAPIReader()}},
	}
	owner := enqueue.Owner(owned.RunnerKind)
	runsOn := func(object client.Object) (string, bool) {
		if run := object.(*v1alpha1.Tool).Spec.Run; run != nil {
			return run.Runner, true
		}
		return "", false
	}
	ofPod := func(pod client.Object) (string, bool) { return pod.GetLabels()[v1alpha1.RunnerLabel], true }
	// Whether a pod can be asked depends on little else.
	readiness := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return canBeAsked(e.ObjectOld.(*corev1.Pod)) != canBeAsked(e.ObjectNew.(*corev1.Pod))
	}}
	stored := builder.WithPredicates(predicate.NewPredicateFuncs(func(configMap client.Object) bool {
		name, isOwned := owner(configMap)
		return isOwned && review.IsStoredIn(configMap, name)
	}))
	return ctrl.NewControllerManagedBy(mgr).Named("source").
		For(&v1alpha1.ToolRunner{}).
		Watches(&v1alpha1.Tool{}, enqueue.Named(gatherDelay, owner, runsOn), builder.WithPredicates(predicate.Funcs{UpdateFunc: enqueue.IsEdit})).
		Watches(&corev1.ConfigMap{}, enqueue.Named(gatherDelay, owner), stored).
		WatchesRawSource(watch.Kind[client.Object](o.RunnerPods, &corev1.Pod{}, enqueue.Named(gatherDelay, ofPod), readiness)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](gatherDelay, time.Minute),
		}).
		Complete(benign.Reconciler(r))
}
