// Package guest says which other namespaces may use a policy.
package guest

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// +kubebuilder:rbac:roleName=cluster,groups="",resources=namespaces,verbs=list;watch

// selector picks nothing if the policy has none, or an invalid one.
func selector(policy *v1alpha1.ToolTierPolicy) labels.Selector {
	picks, err := metav1.LabelSelectorAsSelector(policy.Spec.AllowedNamespaces)
	if err != nil {
		return labels.Nothing()
	}
	return picks
}

// Allows reports whether the pods of a namespace may use the policy, as those of its own always may.
func Allows(ctx context.Context, reader client.Reader, policy *v1alpha1.ToolTierPolicy, name string) (bool, error) {
	if name == policy.Namespace || policy.Spec.AllowedNamespaces == nil {
		return name == policy.Namespace, nil
	}
	var namespace corev1.Namespace
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, &namespace); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return selector(policy).Matches(labels.Set(namespace.Labels)), nil
}

// Namespaces returns the other namespaces that the policy allows, in order.
func Namespaces(ctx context.Context, cache client.Reader, policy *v1alpha1.ToolTierPolicy) (names []string, err error) {
	if policy.Spec.AllowedNamespaces == nil {
		return nil, nil
	}
	var all corev1.NamespaceList
	if err := cache.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the namespaces: %w", err)
	}
	picks := selector(policy)
	for i := range all.Items {
		if namespace := &all.Items[i]; namespace.Name != policy.Namespace && picks.Matches(labels.Set(namespace.Labels)) {
			names = append(names, namespace.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}
