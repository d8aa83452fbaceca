package runner

import (
	"cmp"
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/benign"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// Options configure the reconciler.
type Options struct {
	Settings workload.Settings
	// RunnerPods holds the pods that have v1alpha1.RunnerLabel.
	RunnerPods cache.Cache
	Timing     Timing
}

// Timing says how often callers.json is brought up to date. Zero means the default.
type Timing struct {
	// Pace is the least time between two listings of a namespace's pods.
	Pace time.Duration
	// Settle is how long after a pod has gone that is confirmed.
	Settle time.Duration
	// Keys is the time between two readings of the cluster's keys.
	Keys time.Duration
}

func (t Timing) withDefaults() Timing {
	return Timing{Pace: cmp.Or(t.Pace, 15*time.Second), Settle: cmp.Or(t.Settle, 2*time.Minute), Keys: cmp.Or(t.Keys, 30*time.Second)}
}

// Setup adds the ToolRunner reconciler to mgr.
func Setup(mgr ctrl.Manager, o Options) error {
	api, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	timing := o.Timing.withDefaults()
	r := &reconciler{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), pods: o.RunnerPods, settings: o.Settings,
		signer: &signerSource{api: api.RESTClient(), period: timing.Keys},
		census: &census{live: mgr.GetAPIReader(), timing: timing, namespaces: map[string]*tally{}},
	}
	// Unlike an owner reference, the label is still there after somebody has removed the reference.
	toOwner := enqueueNamed(func(object client.Object) (string, bool) { return owned.OwnerName(object, owned.RunnerKind) })
	toRunner := enqueueNamed(func(pod client.Object) (string, bool) { return pod.GetLabels()[v1alpha1.RunnerLabel], true })
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ToolRunner{}).
		// The default backoff grows to a quarter of an hour, which is too long to go without new keys.
		WithOptions(controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](leastDelay, timing.Keys)}).
		Watches(&appsv1.Deployment{}, toOwner).
		Watches(&corev1.Service{}, toOwner).
		Watches(&networkingv1.NetworkPolicy{}, toOwner).
		Watches(&corev1.ConfigMap{}, toOwner).
		Watches(&corev1.Pod{}, r.onAgents()).
		WatchesRawSource(source.Kind[client.Object](o.RunnerPods, &corev1.Pod{}, toRunner)).
		Complete(benign.Reconciler(r))
}

func enqueueNamed(runnerOf func(client.Object) (string, bool)) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
		if name, ok := runnerOf(object); ok {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
		}
		return nil
	})
}

// burstDelay makes one pass of many pods' events.
const burstDelay = 500 * time.Millisecond

// onAgents wakes a namespace's runners when an agent pod comes or goes.
func (r *reconciler) onAgents() handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]
	wake := func(ctx context.Context, q queue, pod client.Object, departed bool) {
		r.census.notice(pod.GetNamespace(), departed)
		for _, runner := range r.runnersIn(ctx, pod.GetNamespace()) {
			q.AddAfter(ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&runner)}, burstDelay)
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { wake(ctx, q, e.Object, false) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { wake(ctx, q, e.Object, true) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			// After a broken watch, a pod that was replaced under its name looks like an update.
			if e.ObjectOld.GetUID() != e.ObjectNew.GetUID() {
				wake(ctx, q, e.ObjectNew, true)
			}
		},
	}
}

// runnersIn may come back short without harm, since each runner also wakes by itself.
func (r *reconciler) runnersIn(ctx context.Context, namespace string) []v1alpha1.ToolRunner {
	var runners v1alpha1.ToolRunnerList
	if err := r.client.List(ctx, &runners, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "cannot list runners", "namespace", namespace)
	}
	return runners.Items
}
