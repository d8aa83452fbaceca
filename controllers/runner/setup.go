package runner

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/benign"
	"github.com/toolcrib/toolcrib/controllers/internal/signer"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// Options configure the reconciler.
type Options struct {
	Settings workload.Settings
	// RunnerPods holds the pods that have v1alpha1.RunnerLabel.
	RunnerPods cache.Cache
	Signer     *signer.Source
	// OperatorKey signs sessions' tickets, and OperatorNamespace is where the operator's pods are.
	OperatorKey, OperatorNamespace string
	// OperatorURL is where runners ask for approvals, and have calls counted.
	OperatorURL string
}

// Setup adds the ToolRunner reconciler to mgr.
func Setup(mgr ctrl.Manager, o Options) error {
	r := &reconciler{Options: o, client: mgr.GetClient(), live: mgr.GetAPIReader()}
	if _, err := mgr.GetCache().GetInformer(context.Background(), &corev1.Pod{}); err != nil {
		return err
	}
	// Unlike an owner reference, the label is still there after somebody has removed the reference.
	toOwner := enqueueNamed(func(object client.Object) (string, bool) { return owned.OwnerName(object, owned.RunnerKind) })
	toRunner := enqueueNamed(func(pod client.Object) (string, bool) {
		return pod.GetLabels()[v1alpha1.RunnerLabel], pod.GetLabels()[v1alpha1.SessionLabel] == ""
	})
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ToolRunner{}).
		// The default backoff grows to a quarter of an hour, which is too long to go without new keys.
		WithOptions(controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](leastDelay, o.Signer.Period)}).
		Watches(&v1alpha1.ToolTierPolicy{}, handler.EnqueueRequestsFromMapFunc(r.runnersBeside), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&appsv1.Deployment{}, toOwner).
		Watches(&corev1.Service{}, toOwner).
		Watches(&networkingv1.NetworkPolicy{}, toOwner).
		Watches(&corev1.ConfigMap{}, toOwner).
		WatchesRawSource(source.Kind[client.Object](o.RunnerPods, &corev1.Pod{}, toRunner)).
		Complete(benign.Reconciler(r))
}

// runnersBeside returns the runners whose NetworkPolicy follows a policy's allowedNamespaces.
func (r *reconciler) runnersBeside(ctx context.Context, policy client.Object) (requests []ctrl.Request) {
	var runners v1alpha1.ToolRunnerList
	_ = r.client.List(ctx, &runners, client.InNamespace(policy.GetNamespace()), client.UnsafeDisableDeepCopy) // Each is reconciled again within a minute anyway.
	for i := range runners.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&runners.Items[i])})
	}
	return requests
}

func enqueueNamed(runnerOf func(client.Object) (string, bool)) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
		if name, ok := runnerOf(object); ok {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
		}
		return nil
	})
}
