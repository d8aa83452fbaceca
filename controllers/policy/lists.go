package policy

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// These lists share their content with the cache, and must not be changed.

func (o *operator) listTools(ctx context.Context, namespace string, filter ...client.ListOption) ([]v1alpha1.Tool, error) {
	var list v1alpha1.ToolList
	err := o.list(ctx, namespace, &list, filter...)
	return list.Items, err
}

func (o *operator) listPolicies(ctx context.Context, namespace string) ([]v1alpha1.ToolTierPolicy, error) {
	var list v1alpha1.ToolTierPolicyList
	err := o.list(ctx, namespace, &list)
	return withoutDeleted(list.Items), err
}

func (o *operator) listRunners(ctx context.Context, namespace string) ([]v1alpha1.ToolRunner, error) {
	var list v1alpha1.ToolRunnerList
	err := o.list(ctx, namespace, &list)
	return withoutDeleted(list.Items), err
}

func (o *operator) list(ctx context.Context, namespace string, list client.ObjectList, filter ...client.ListOption) error {
	if err := o.client.List(ctx, list, append(filter, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)...); err != nil {
		return fmt.Errorf("read the cache's %T: %w", list, err)
	}
	return nil
}

// withoutDeleted drops the objects that are being deleted, and sorts the others by name.
func withoutDeleted[T any, P interface {
	*T
	client.Object
}](items []T) []T {
	items = slices.DeleteFunc(items, func(item T) bool { return P(&item).GetDeletionTimestamp() != nil })
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(P(&a).GetName(), P(&b).GetName()) })
	return items
}
