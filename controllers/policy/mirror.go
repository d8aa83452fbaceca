package policy

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/benign"
	"github.com/toolcrib/toolcrib/controllers/internal/enqueue"
	"github.com/toolcrib/toolcrib/controllers/internal/guest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// reconcileMirrors gives a namespace a copy of what its pods mount of other namespaces' policies, and nothing
// more. Those files hold only what a model may see. Revisions and grants, which have the commands, are never copied.
func (o *operator) reconcileMirrors(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var pods corev1.PodList
	var configMaps corev1.ConfigMapList
	if err := errors.Join(o.list(ctx, req.Namespace, &pods), o.list(ctx, req.Namespace, &configMaps)); err != nil {
		return ctrl.Result{}, err
	}
	views := map[client.ObjectKey]map[string]bool{}
	for i := range pods.Items {
		if pod, policy := &pods.Items[i], owned.PolicyOf(&pods.Items[i]); policy.Namespace != req.Namespace && !owned.Finished(pod) {
			if views[policy] == nil {
				views[policy] = map[string]bool{}
			}
			for view := range viewsOf(pod) {
				views[policy][view] = true
			}
		}
	}
	var errs []error
	var wanted []string
	for policy := range views {
		names, err := o.mirror(ctx, req.Namespace, policy, slices.Sorted(maps.Keys(views[policy])))
		wanted, errs = append(wanted, names...), append(errs, err)
	}
	for i := range configMaps.Items {
		if configMap := &configMaps.Items[i]; owned.IsCopy(configMap) && !slices.Contains(wanted, configMap.Name) {
			errs = append(errs, o.store.ConfigMaps.Delete(ctx, configMap))
		}
	}
	return retry(errors.Join(errs...), 0)
}

// mirror copies a policy's parts, and then the views that name them. It returns the names that the copies are to have.
func (o *operator) mirror(ctx context.Context, namespace string, key client.ObjectKey, views []string) (names []string, err error) {
	var policy v1alpha1.ToolTierPolicy
	if err := o.client.Get(ctx, key, &policy, client.UnsafeDisableDeepCopy); err != nil {
		return nil, nil //nolint:nilerr // The policy is gone, or in a namespace that is not watched.
	}
	if allowed, err := guest.Allows(ctx, o.client, &policy, namespace); !allowed {
		return nil, err
	}
	mirror, originals := owned.NewMirror(namespace, key), owned.SlotNames(key.Name, snapshot.CatalogueSeries, snapshot.VectorSeries)
	for _, view := range views {
		originals = append(originals, v1alpha1.ViewConfigMapName(key.Name, view))
	}
	for _, name := range originals {
		var original corev1.ConfigMap
		if o.client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, &original) != nil || !owned.BelongsTo(&policy, &original) {
			continue
		}
		copyName := v1alpha1.SlotConfigMapName(mirror.Name, strings.TrimPrefix(name, v1alpha1.SlotConfigMapName(key.Name, "")))
		if names = append(names, copyName); err == nil {
			err = o.copyConfigMap(ctx, &original, mirror, copyName)
		}
	}
	return names, err
}

// copyConfigMap takes the original as the cache has it, which is without its files.
func (o *operator) copyConfigMap(ctx context.Context, original *corev1.ConfigMap, mirror *owned.Mirror, name string) error {
	var copied corev1.ConfigMap
	err := o.client.Get(ctx, client.ObjectKey{Namespace: mirror.Namespace, Name: name}, &copied)
	if err == nil && owned.Claimed(mirror, &copied) && owned.FingerprintOf(&copied) == owned.FingerprintOf(original) {
		return nil
	}
	files, err := o.store.ConfigMaps.Read(ctx, original.Namespace, original.Name)
	if err != nil {
		return err
	}
	annotations := map[string]string{v1alpha1.PolicyNamespaceAnnotation: original.Namespace}
	if view := original.Annotations[v1alpha1.ViewAnnotation]; view != "" {
		annotations[v1alpha1.ViewAnnotation] = view
	}
	return o.store.ConfigMaps.WriteAnnotated(ctx, mirror, name, files, annotations)
}

// watchMirrors reconciles a namespace at a time.
func (o *operator) watchMirrors(mgr ctrl.Manager) error {
	wake := func(q queue, namespace string) {
		q.Add(ctrl.Request{NamespacedName: client.ObjectKey{Namespace: namespace}})
	}
	wakeGuests := func(ctx context.Context, q queue, policy client.ObjectKey) error {
		pods, err := o.listPodsNaming(ctx, policy)
		for i := range pods {
			if pods[i].Namespace != policy.Namespace {
				wake(q, pods[i].Namespace)
			}
		}
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).Named("mirror").
		Watches(&corev1.Pod{}, enqueue.Each(func(_ context.Context, pod *corev1.Pod, q queue) error {
			if owned.PolicyOf(pod).Namespace != pod.Namespace {
				wake(q, pod.Namespace)
			}
			return nil
		})).
		Watches(&corev1.ConfigMap{}, enqueue.Each(func(ctx context.Context, configMap *corev1.ConfigMap, q queue) error {
			if owned.IsCopy(configMap) {
				wake(q, configMap.Namespace)
			} else if name, isPolicys := owned.OwnerName(configMap, owned.PolicyKind); isPolicys {
				return wakeGuests(ctx, q, requestIn(configMap, name).NamespacedName)
			}
			return nil
		})).
		Watches(&v1alpha1.ToolTierPolicy{}, enqueue.Each(func(ctx context.Context, policy *v1alpha1.ToolTierPolicy, q queue) error {
			return wakeGuests(ctx, q, client.ObjectKeyFromObject(policy))
		}), changes).
		Watches(&corev1.Namespace{}, enqueue.Each(func(ctx context.Context, namespace *corev1.Namespace, q queue) error {
			// The cache refuses a namespace that is not watched, which has nothing to mirror.
			if pods := new(corev1.PodList); o.list(ctx, namespace.Name, pods, client.Limit(1)) == nil && len(pods.Items) > 0 {
				wake(q, namespace.Name)
			}
			return nil
		}), changes).
		WithOptions(controllerOptions(firstRetryDelay, maxRetryDelay)).
		Complete(benign.Reconciler(reconcile.Func(o.reconcileMirrors)))
}
