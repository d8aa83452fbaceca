package policy

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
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
	"github.com/toolcrib/toolcrib/controllers/internal/enqueue"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

type queue = enqueue.Queue

const (
	// gatherDelay lets one reconcile handle several events, such as those of our own writes.
	gatherDelay = 100 * time.Millisecond
	// podEndDelay does the same for pods that end, which is never urgent.
	podEndDelay = time.Second
)

var (
	// isChange passes creations, edits and deletions, but not the objects that exist when the operator starts.
	isChange          = predicate.Funcs{UpdateFunc: enqueue.IsEdit, CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList }}
	changes           = builder.WithPredicates(isChange)
	editsAndDeletions = builder.WithPredicates(predicate.Funcs{UpdateFunc: enqueue.IsEdit, CreateFunc: func(event.CreateEvent) bool { return false }})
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

func requestIn(object client.Object, name string) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}
}

func (o *operator) watchPolicies(mgr ctrl.Manager) error {
	itself := func(policy client.Object) (string, bool) { return policy.GetName(), true }
	podEnded := func(_ context.Context, pod *corev1.Pod, q queue) error {
		q.AddAfter(ctrl.Request{NamespacedName: owned.PolicyOf(pod)}, podEndDelay)
		return nil
	}
	wake := func(policy *v1alpha1.ToolTierPolicy, q queue) {
		q.AddAfter(requestIn(policy, policy.Name), gatherDelay)
	}
	return ctrl.NewControllerManagedBy(mgr).Named("policy").
		Watches(&v1alpha1.ToolTierPolicy{}, enqueue.Each(o.policyChanged), changes).
		Watches(&v1alpha1.ToolTierPolicy{}, enqueue.Named(gatherDelay, itself), builder.WithPredicates(predicate.Not(isChange))).
		Watches(&v1alpha1.Tool{}, enqueue.Each(o.toolChanged), changes).
		Watches(&v1alpha1.ToolRunner{}, enqueue.Each(o.runnerChanged), changes).
		Watches(&v1alpha1.ToolRunner{}, enqueue.Each(o.instructionsChanged), builder.WithPredicates(runnerUpdates(func(was, is *v1alpha1.ToolRunner) bool {
			return was.Instructions() != is.Instructions()
		}))).
		Watches(&corev1.Pod{}, enqueue.Each(o.podChanged)).
		Watches(&corev1.Pod{}, enqueue.Each(podEnded), editsAndDeletions).
		Watches(&corev1.Namespace{}, enqueue.Each(o.forSharedPolicies(wake)), changes).
		Watches(&corev1.ConfigMap{}, enqueue.Named(gatherDelay, enqueue.Owner(owned.PolicyKind))).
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
	namespace := enqueue.Named(gatherDelay, func(client.Object) (string, bool) { return "", true })
	return ctrl.NewControllerManagedBy(mgr).Named("grants").
		Watches(&v1alpha1.ToolRunner{}, namespace, builder.WithPredicates(predicate.Funcs{UpdateFunc: enqueue.IsEdit})).
		Watches(&v1alpha1.ToolTierPolicy{}, namespace, changes).
		Watches(&corev1.Namespace{}, enqueue.Each(o.forSharedPolicies(func(policy *v1alpha1.ToolTierPolicy, q queue) { q.Add(requestIn(policy, "")) })), changes).
		// A new Tool is granted by its policy's next revision.
		Watches(&v1alpha1.Tool{}, namespace, editsAndDeletions).
		Watches(&corev1.ConfigMap{}, enqueue.Named(gatherDelay, func(configMap client.Object) (string, bool) {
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
