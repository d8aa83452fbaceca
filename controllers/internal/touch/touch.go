// Package touch changes an annotation on the pods that mount a ConfigMap that
// was just written. The kubelet then refreshes the mount at once, instead of
// after a minute or more.
//
// When a pod needs a touch follows from the time of the last write, which is on
// the ConfigMap, so a new operator carries on where the last one stopped.
package touch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// followUps are when, after a write, a pod is touched again. A touch is lost if
// it reaches the kubelet before the ConfigMap does.
var followUps = []time.Duration{2 * time.Second, 10 * time.Second}

const (
	// newerBy is how long after a write a pod must be made to be sure of
	// starting with it. It covers the skew between clocks.
	newerBy = 10 * time.Second
	// partDelay holds back the touch for a part, since the view or index that lists it is usually written next.
	partDelay = time.Second
	// perSecond paces the touches of agent pods, and separately those of runner pods.
	perSecond = 100
	workers   = 8
)

var touches = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "toolcrib_operator_pod_touches_total", Help: "Pod annotations changed to refresh a mount.",
}, []string{"pods"})

// toucher looks after the pods of one kind of owner.
type toucher struct {
	name, ownerKind string
	// ownerOf names the owner of the ConfigMaps that a pod mounts.
	ownerOf func(*corev1.Pod) string
	pods    cache.Cache
	client  client.Client
	pace    *rate.Limiter
}

func policyOf(pod *corev1.Pod) string { return owned.MountName(pod.Namespace, owned.PolicyOf(pod)) }

func runnerOf(pod *corev1.Pod) string { return pod.Labels[v1alpha1.RunnerLabel] }

// Setup adds two controllers, so that a revocation never queues behind a
// thousand agents. The manager's own cache holds the agent pods.
func Setup(mgr ctrl.Manager, runnerPods cache.Cache) error {
	for _, t := range []*toucher{
		{name: "agent", ownerKind: owned.PolicyKind, ownerOf: policyOf, pods: mgr.GetCache()},
		{name: "runner", ownerKind: owned.RunnerKind, ownerOf: runnerOf, pods: runnerPods},
	} {
		t.client, t.pace = mgr.GetClient(), rate.NewLimiter(perSecond, perSecond)
		// A pod may be made, or labelled, just before what it mounts is written.
		appears := predicate.TypedFuncs[*corev1.Pod]{UpdateFunc: func(e event.TypedUpdateEvent[*corev1.Pod]) bool {
			return e.ObjectOld.UID != e.ObjectNew.UID || t.ownerOf(e.ObjectOld) != t.ownerOf(e.ObjectNew)
		}}
		err := ctrl.NewControllerManagedBy(mgr).Named("touch-"+t.name).
			WatchesRawSource(source.Kind(t.pods, &corev1.Pod{}, &handler.TypedEnqueueRequestForObject[*corev1.Pod]{}, appears)).
			Watches(&corev1.ConfigMap{}, handler.Funcs{
				CreateFunc: func(ctx context.Context, e event.CreateEvent, q workqueue.TypedRateLimitingInterface[ctrl.Request]) {
					if !e.IsInInitialList {
						t.enqueuePods(ctx, e.Object.(*corev1.ConfigMap), q)
					}
				},
				UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q workqueue.TypedRateLimitingInterface[ctrl.Request]) {
					t.enqueuePods(ctx, e.ObjectNew.(*corev1.ConfigMap), q)
				},
			}).
			WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
			Complete(t)
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *toucher) enqueuePods(ctx context.Context, configMap *corev1.ConfigMap, q workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	owner, ok := owned.OwnerName(configMap, t.ownerKind)
	if !ok || owned.WrittenAt(configMap).IsZero() {
		return
	}
	var pods corev1.PodList
	if err := t.pods.List(ctx, &pods, client.InNamespace(configMap.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the pods to touch")
	}
	var delay time.Duration
	if slices.Contains(owned.SlotNames(owner, snapshot.CatalogueSeries, snapshot.VectorSeries, snapshot.GrantSeries), configMap.Name) {
		delay = partDelay
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; t.ownerOf(pod) == owner && mounts(pod, configMap) {
			q.AddAfter(ctrl.Request{NamespacedName: client.ObjectKeyFromObject(pod)}, delay)
		}
	}
}

// mounts reports whether a pod mounts one of its owner's ConfigMaps. A pod
// that the webhook never saw may have any view mounted by hand.
func mounts(pod *corev1.Pod, configMap *corev1.ConfigMap) bool {
	mounted, offered := pod.Annotations[v1alpha1.ViewAnnotation], configMap.Annotations[v1alpha1.ViewAnnotation]
	return mounted == "" || offered == "" || mounted == offered || slices.Contains(owned.OtherViews(pod), offered)
}

// Reconcile touches a pod if a ConfigMap that it mounts was written lately.
func (t *toucher) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var pod corev1.Pod
	if err := t.pods.Get(ctx, req.NamespacedName, &pod); err != nil || owned.Finished(&pod) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	written, err := t.lastWrite(ctx, &pod)
	if err != nil || written.IsZero() || pod.CreationTimestamp.After(written.Add(newerBy)) {
		return ctrl.Result{}, err
	}
	stamp, next := due(written, time.Now())
	if pod.Annotations[v1alpha1.RefreshAnnotation] != stamp {
		if err := t.touch(ctx, &pod, stamp); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
	}
	if next.IsZero() {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{RequeueAfter: max(time.Until(next), time.Millisecond)}, nil
}

func (t *toucher) lastWrite(ctx context.Context, pod *corev1.Pod) (last time.Time, err error) {
	configMaps, err := owned.List(ctx, t.client, t.ownerKind, client.ObjectKey{Namespace: pod.Namespace, Name: t.ownerOf(pod)})
	for i := range configMaps {
		if at := owned.WrittenAt(&configMaps[i]); at.After(last) && mounts(pod, &configMaps[i]) {
			last = at
		}
	}
	return last, err
}

// due returns the annotation that a pod should have by now, and when that
// changes next, if it does. A pod that waited long in the queue skips the
// touches that it missed.
func due(written, now time.Time) (stamp string, next time.Time) {
	var step time.Duration
	for _, delay := range followUps {
		if at := written.Add(delay); now.Before(at) {
			next = at
			break
		}
		step = delay
	}
	return owned.TouchStamp(written, step), next
}

func (t *toucher) touch(ctx context.Context, pod *corev1.Pod, stamp string) error {
	if err := t.pace.Wait(ctx); err != nil {
		return err
	}
	patch := client.MergeFrom(pod.DeepCopy())
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.RefreshAnnotation, stamp)
	if err := t.client.Patch(ctx, pod, patch); err != nil {
		return fmt.Errorf("touch the pod: %w", err)
	}
	touches.WithLabelValues(t.name).Inc()
	return nil
}
