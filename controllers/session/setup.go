// Package session hands sessions their pods, and ends or suspends those that are idle.
//
// Every replica of the operator serves claims. A ToolSession is made first, and
// names the pod that it means to have, so racing claims agree on one. Taking a
// spare pod is then a patch that fails if another session was first.
package session

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/benign"
	"github.com/toolcrib/toolcrib/controllers/internal/signer"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/controllers/users"
)

// +kubebuilder:rbac:groups=toolcrib.dev,resources=toolsessions,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=create;delete
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get;patch;delete

// Options configure sessions.
type Options struct {
	Settings workload.Settings
	// RunnerPods holds the pods that have v1alpha1.RunnerLabel.
	RunnerPods cache.Cache
	Signer     *signer.Source
	Users      *users.Keys
	// Key signs tickets, and serves TLS at the address Listen.
	Key    ed25519.PrivateKey
	Listen string
	// Routes, unless it is nil, has more routes to serve there. A runner shows them its pod's key as a client's certificate.
	Routes *http.ServeMux
}

// operator is what claims and the reconciler share.
type operator struct {
	Options
	client client.Client
	live   client.Reader
	index  *index
}

// workers lets the reconciler ask several pods at once, since one that is gone takes seconds to fail.
const workers = 16

// Setup adds the server of claims and the reconciler to mgr.
func Setup(mgr ctrl.Manager, options Options) error {
	o := &operator{Options: options, client: mgr.GetClient(), live: mgr.GetAPIReader(), index: newIndex()}
	// A replica that does not lead runs no reconciler that would start these watches.
	ctx, objects := context.Background(), mgr.GetCache()
	_, runnersErr := objects.GetInformer(ctx, &v1alpha1.ToolRunner{})
	_, policiesErr := objects.GetInformer(ctx, &v1alpha1.ToolTierPolicy{})
	_, namespacesErr := objects.GetInformer(ctx, &corev1.Namespace{})
	sessions, err := objects.GetInformer(ctx, &v1alpha1.ToolSession{})
	if err = errors.Join(runnersErr, policiesErr, namespacesErr, err); err != nil {
		return err
	}
	counting, err := sessions.AddEventHandler(o.index)
	if err != nil {
		return err
	}
	if err := mgr.Add(&server{operator: o, counted: counting.HasSynced}); err != nil {
		return err
	}

	type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]
	ofPod := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, pod client.Object) []ctrl.Request {
		if name := pod.GetLabels()[v1alpha1.SessionLabel]; name != "" {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: name}}}
		}
		return nil
	})
	ofRunner := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, runner client.Object) []ctrl.Request {
		return o.index.sessionsOf(client.ObjectKeyFromObject(runner))
	})
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ToolSession{}).
		Watches(&v1alpha1.ToolSession{}, handler.Funcs{DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ queue) {
			go o.dismiss(context.WithoutCancel(ctx), e.Object.(*v1alpha1.ToolSession), true)
		}}).
		Watches(&v1alpha1.ToolRunner{}, ofRunner, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Kind[client.Object](o.RunnerPods, &corev1.Pod{}, ofPod)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(benign.Reconciler(o))
}
