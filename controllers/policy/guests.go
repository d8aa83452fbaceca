package policy

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/guest"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// policyIndex finds agents' pods, in any namespace, by their policy.
const policyIndex = "policy"

func indexByPolicy(pod client.Object) []string { return []string{owned.PolicyOf(pod).String()} }

func (o *operator) listPodsNaming(ctx context.Context, policy client.ObjectKey) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := o.list(ctx, corev1.NamespaceAll, &pods, client.MatchingFields{policyIndex: policy.String()})
	return pods.Items, err
}

// listPods returns the pods that name a policy and may use it.
func (o *operator) listPods(ctx context.Context, policy *v1alpha1.ToolTierPolicy) ([]corev1.Pod, error) {
	guests, err := guest.Namespaces(ctx, o.client, policy)
	if err != nil {
		return nil, err
	}
	pods, err := o.listPodsNaming(ctx, client.ObjectKeyFromObject(policy))
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return pod.Namespace != policy.Namespace && !slices.Contains(guests, pod.Namespace)
	}), err
}

// forSharedPolicies returns a handler of namespaces' events, which wakes each policy that allows other namespaces.
func (o *operator) forSharedPolicies(wake func(*v1alpha1.ToolTierPolicy, queue)) func(context.Context, *corev1.Namespace, queue) error {
	return func(ctx context.Context, _ *corev1.Namespace, q queue) error {
		policies, err := o.listPolicies(ctx, corev1.NamespaceAll)
		for i := range policies {
			if policies[i].Spec.AllowedNamespaces != nil {
				wake(&policies[i], q)
			}
		}
		return err
	}
}
