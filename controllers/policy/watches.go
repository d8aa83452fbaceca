package policy

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/benign"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

const (
	// gatherDelay lets one reconcile handle several events, such as those of our own writes.
	gatherDelay = 100 * time.Millisecond
	// podEndDelay does the same for pods that end, which is never urgent.
	podEndDelay = time.Second
)

// isEdit reports whether more than status and annotations changed. The UID
// counts because a watch that was broken may show a replacement as an update.
func isEdit(e event.UpdateEvent) bool {
	return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() || e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() ||
		!maps.Equal(e.ObjectOld.GetLabels(), e.ObjectNew.GetLabels())
}

var (
	// isChange passes creations, edits and deletions, but not the objects that exist when the operator starts.
	isChange          = predicate.Funcs{UpdateFunc: isEdit, CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList }}
	changes           = builder.WithPredicates(isChange)
	editsAndDeletions = builder.WithPredicates(predicate.Funcs{UpdateFunc: isEdit, CreateFunc: func(event.CreateEvent) bool { return false }})
)

// runnerUpdates passes only the updates of a ToolRunner that matter.
func runnerUpdates(matters func(was, is *v1alpha1.ToolRunner) bool) predicate.Predicate {
	return predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
		DeleteFunc: func(event.DeleteEvent) bool { return false },
		UpdateFunc: func(e event.UpdateEvent) bool {
			return matters(e.ObjectOld.(*v1alpha1.ToolRunner), e.ObjectNew.(*v1alpha1.ToolRunner))
		},
	}
}

// each calls wake with the object of every event, and with both versions of an updated one.
func each[T client.Object](wake func(context.Context, T, queue) error) handler.EventHandler {
	handle := func(ctx context.Context, q queue, objects ...client.Object) {
		for _, object := range objects {
			// Handlers read only caches, and the periodic resync makes up for a failure.
			if err := wake(ctx, object.(T), q); err != nil {
				ctrl.LoggerFrom(ctx).Error(err, "Cannot tell what an event affects")
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { handle(ctx, q, e.Object) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { handle(ctx, q, e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { handle(ctx, q, e.Object) },
	}
}

// gathered enqueues, after gatherDelay, the name that target gives for an object, if it gives one.
func gathered(target func(client.Object) (name string, ok bool)) handler.EventHandler {
	return each(func(_ context.Context, object client.Object, q queue) error {
		if name, ok := target(object); ok {
			q.AddAfter(requestIn(object, name), gatherDelay)
		}
		return nil
	})
}

func requestIn(object client.Object, name string) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}
}

func (o *operator) watchPolicies(mgr ctrl.Manager) error {
	itself := func(policy client.Object) (string, bool) { return policy.GetName(), true }
	owner := func(configMap client.Object) (string, bool) { return owned.OwnerName(configMap, owned.PolicyKind) }
	podEnded := func(_ context.Context, pod *corev1.Pod, q queue) error {
		q.AddAfter(ctrl.Request{NamespacedName: owned.PolicyOf(pod)}, podEndDelay)
		return nil
	}
	wake := func(policy *v1alpha1.ToolTierPolicy, q queue) {
		q.AddAfter(requestIn(policy, policy.Name), gatherDelay)
	}
	return ctrl.NewControllerManagedBy(mgr).Named("policy").
		Watches(&v1alpha1.ToolTierPolicy{}, each(o.policyChanged), changes).
		Watches(&v1alpha1.ToolTierPolicy{}, gathered(itself), builder.WithPredicates(predicate.Not(isChange))).
		Watches(&v1alpha1.Tool{}, each(o.toolChanged), changes).
		Watches(&v1alpha1.ToolRunner{}, each(o.runnerChanged), changes).
		Watches(&v1alpha1.ToolRunner{}, each(o.instructionsChanged), builder.WithPredicates(runnerUpdates(func(was, is *v1alpha1.ToolRunner) bool {
			return was.Instructions() != is.Instructions()
		}))).
		Watches(&corev1.Pod{}, each(o.podChanged)).
		Watches(&corev1.Pod{}, each(podEnded), editsAndDeletions).
		Watches(&corev1.Namespace{}, each(o.forHosts(wake)), changes).
		Watches(&corev1.ConfigMap{}, gathered(owner)).
		WatchesRawSource(source.Channel(o.vectorsReady, &handler.EnqueueRequestForObject{})).
		WatchesRawSource(source.Channel(o.grantsTooLarge, &handler.EnqueueRequestForObject{})).
		WithOptions(controllerOptions(firstRetryDelay, maxRetryDelay)).
		Complete(benign.Reconciler(reconcile.Func(o.reconcilePolicy)))
}

func (o *operator) policyChanged(_ context.Context, policy *v1alpha1.ToolTierPolicy, q queue) error {
	q.AddAfter(requestIn(policy, policy.Name), o.policies.of(policy).burst.add(policy.UID, time.Now()))
	return nil
}

// toolChanged wakes the policies that select the Tool.
func (o *operator) toolChanged(ctx context.Context, tool *v1alpha1.Tool, q queue) error {
	policies, err := o.listPolicies(ctx, tool.Namespace)
	for i := range policies {
		if selects, invalid := compile.Selects(&policies[i]); invalid != nil || selects(tool) {
			q.AddAfter(requestIn(tool, policies[i].Name), o.policies.of(&policies[i]).burst.add(tool.UID, time.Now()))
		}
	}
	return err
}

func (o *operator) runnerChanged(ctx context.Context, runner *v1alpha1.ToolRunner, q queue) error {
	policies, err := o.listPolicies(ctx, runner.Namespace)
	for i := range policies {
		q.Add(requestIn(runner, policies[i].Name))
	}
	return err
}

// instructionsChanged counts as an edit, so that it can share a revision with the Tools that were accepted with it.
func (o *operator) instructionsChanged(ctx context.Context, runner *v1alpha1.ToolRunner, q queue) error {
	policies, err := o.listPolicies(ctx, runner.Namespace)
	for i := range policies {
		q.AddAfter(requestIn(runner, policies[i].Name), o.policies.of(&policies[i]).burst.add(runner.UID, time.Now()))
	}
	return err
}

// podChanged wakes a policy for a pod that lacks a view, and for one that has finished with its views.
func (o *operator) podChanged(ctx context.Context, pod *corev1.Pod, q queue) error {
	policy := ctrl.Request{NamespacedName: owned.PolicyOf(pod)}
	if owned.Finished(pod) {
		q.AddAfter(policy, podEndDelay)
		return nil
	}
	for view := range viewsOf(pod) {
		if o.client.Get(ctx, client.ObjectKey{Namespace: policy.Namespace, Name: v1alpha1.ViewConfigMapName(policy.Name, view)}, &corev1.ConfigMap{}) != nil {
			q.Add(policy)
		}
	}
	return nil
}

// watchGrants reconciles a namespace at a time, as every runner's grants depend on every policy.
func (o *operator) watchGrants(mgr ctrl.Manager) error {
	namespace := gathered(func(client.Object) (string, bool) { return "", true })
	return ctrl.NewControllerManagedBy(mgr).Named("grants").
		Watches(&v1alpha1.ToolRunner{}, namespace, builder.WithPredicates(predicate.Funcs{UpdateFunc: isEdit})).
		Watches(&v1alpha1.ToolTierPolicy{}, namespace, changes).
		Watches(&corev1.Namespace{}, each(o.forHosts(func(policy *v1alpha1.ToolTierPolicy, q queue) { q.Add(requestIn(policy, "")) })), changes).
		// A new Tool is granted by its policy's next revision.
		Watches(&v1alpha1.Tool{}, namespace, editsAndDeletions).
		Watches(&corev1.ConfigMap{}, gathered(func(configMap client.Object) (string, bool) {
			_, isRunners := owned.OwnerName(configMap, owned.RunnerKind)
			return "", isRunners
		})).
		WithOptions(controllerOptions(firstRetryDelay, time.Second)).
		Complete(benign.Reconciler(reconcile.Func(o.reconcileGrants)))
}

func (o *operator) watchEmbeddings(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("embeddings").
		WatchesRawSource(source.Channel(o.vectorsWanted, &handler.EnqueueRequestForObject{})).
		WithOptions(controllerOptions(time.Second, 5*time.Minute)).
		Complete(reconcile.Func(o.reconcileEmbeddings))
}
