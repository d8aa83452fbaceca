package controllers

import (
	"fmt"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// mainCache selects on the API server, because a predicate would drop events
// only after their memory was spent.
func mainCache(namespaces []string) cache.Options {
	ours := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{v1alpha1.ManagedByLabel: v1alpha1.OperatorName})}
	return cache.Options{
		// A stray Get must not start a cluster-wide watch.
		ReaderFailOnMissingInformer: true,
		DefaultNamespaces:           inNamespaces(namespaces),
		DefaultTransform:            trimBookkeeping,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.ConfigMap{}:           {Label: ours.Label, Transform: owned.Shrink},
			&corev1.Service{}:             ours,
			&corev1.ServiceAccount{}:      ours,
			&appsv1.Deployment{}:          ours,
			&networkingv1.NetworkPolicy{}: ours,
			&corev1.Pod{}:                 {Label: hasLabel(v1alpha1.PolicyLabel), Transform: podTransform(trimPod)},
		},
	}
}

func runnerPodCache(namespaces []string) cache.Options {
	return cache.Options{
		ReaderFailOnMissingInformer: true,
		DefaultNamespaces:           inNamespaces(namespaces),
		DefaultLabelSelector:        hasLabel(v1alpha1.RunnerLabel),
		DefaultTransform:            podTransform(trimRunnerPod),
	}
}

// addCache makes a further cache, which the manager starts and syncs with its own, on every replica.
func addCache(mgr ctrl.Manager, o cache.Options) (cache.Cache, error) {
	o.Scheme, o.Mapper, o.HTTPClient = mgr.GetScheme(), mgr.GetRESTMapper(), mgr.GetHTTPClient()
	c, err := cache.New(mgr.GetConfig(), o)
	if err != nil {
		return nil, fmt.Errorf("make a cache: %w", err)
	}
	return c, mgr.Add(managedCache{c})
}

// managedCache has the method by which a manager tells a cache from other runnables.
type managedCache struct{ cache.Cache }

func (c managedCache) GetCache() cache.Cache { return c.Cache }

func inNamespaces(names []string) map[string]cache.Config {
	if len(names) == 0 {
		return nil
	}
	configs := map[string]cache.Config{}
	for _, name := range names {
		configs[name] = cache.Config{}
	}
	return configs
}

func hasLabel(key string) labels.Selector {
	// This fails only on an invalid key, and ours are constants.
	exists, _ := labels.NewRequirement(key, selection.Exists, nil)
	return labels.NewSelector().Add(*exists)
}

// trimBookkeeping drops what clients record about an object, which is larger than the object.
func trimBookkeeping(in any) (any, error) {
	if object, ok := in.(metav1.Object); ok {
		object.SetManagedFields(nil)
		delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	}
	return in, nil
}

func podTransform(trim func(*corev1.Pod) *corev1.Pod) func(any) (any, error) {
	return func(in any) (any, error) {
		if pod, ok := in.(*corev1.Pod); ok {
			return trim(pod), nil
		}
		return in, nil
	}
}

// trimPod keeps only a pod's identity and phase. Such a pod may be patched, but never sent back whole.
func trimPod(pod *corev1.Pod) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:              pod.Name,
			Namespace:         pod.Namespace,
			UID:               pod.UID,
			ResourceVersion:   pod.ResourceVersion,
			CreationTimestamp: pod.CreationTimestamp,
			DeletionTimestamp: pod.DeletionTimestamp,
			Labels:            ourKeys(pod.Labels),
			Annotations:       ourKeys(pod.Annotations),
		},
		Status: corev1.PodStatus{Phase: pod.Status.Phase},
	}
}

// trimRunnerPod also keeps the status, which says why a runner is not ready.
func trimRunnerPod(pod *corev1.Pod) *corev1.Pod {
	trimmed := trimPod(pod)
	trimmed.Status = pod.Status
	return trimmed
}

func ourKeys(all map[string]string) map[string]string {
	maps.DeleteFunc(all, func(key, _ string) bool {
		return key != v1alpha1.ManagedByLabel && !strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/")
	})
	return all
}
