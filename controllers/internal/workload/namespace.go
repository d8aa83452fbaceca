package workload

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get
// +kubebuilder:rbac:groups="",resources=limitranges,verbs=list

// Namespace is what a namespace demands of its pods, so that Toolcrib's defaults can meet it.
type Namespace struct {
	// User and Group are the first that OpenShift allows there, or nil.
	User, Group *int64
	Limits      []corev1.LimitRangeItem
}

// ReadNamespace asks the API server, since it is needed only when a pod is made.
func ReadNamespace(ctx context.Context, live client.Reader, name string) (n Namespace, err error) {
	var namespace corev1.Namespace
	if err := live.Get(ctx, client.ObjectKey{Name: name}, &namespace); err != nil {
		return n, fmt.Errorf("read namespace %s: %w", name, err)
	}
	n.User = firstID(namespace.Annotations["openshift.io/sa.scc.uid-range"])
	n.Group = firstID(namespace.Annotations["openshift.io/sa.scc.supplemental-groups"])
	n.Limits, err = ReadLimits(ctx, live, name)
	return n, err
}

// ReadLimits returns the items of all of a namespace's LimitRanges.
func ReadLimits(ctx context.Context, live client.Reader, namespace string) (items []corev1.LimitRangeItem, err error) {
	var ranges corev1.LimitRangeList
	if err := live.List(ctx, &ranges, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("read the LimitRanges of namespace %s: %w", namespace, err)
	}
	for _, r := range ranges.Items {
		items = append(items, r.Spec.Limits...)
	}
	return items, nil
}

// firstID reads a range that is written as START/SIZE or START-END.
func firstID(ids string) *int64 {
	var first int64
	if _, err := fmt.Sscanf(ids, "%d", &first); err != nil {
		return nil
	}
	return &first
}

// Fit moves a container's default resources into the ranges. others are the pod's other containers that run beside it.
func Fit(r corev1.ResourceRequirements, ranges []corev1.LimitRangeItem, others ...corev1.Container) corev1.ResourceRequirements {
	for name, request := range r.Requests {
		limit, limited := r.Limits[name]
		for _, item := range ranges {
			// Without a limit of ours, the range's default will be the container's.
			if given, ok := item.Default[name]; ok && !limited {
				limit, limited = given, true
			}
		}
		for _, item := range ranges {
			if most, ok := room(item, name, others); ok && (!limited || limit.Cmp(most) > 0) {
				limit, limited = most, true
			}
			if least := item.Min[name]; item.Type == corev1.LimitTypeContainer || len(others) == 0 {
				request = larger(request, least)
			}
		}
		if limited {
			for _, item := range ranges {
				limit = larger(limit, item.Min[name])
				if ratio, ok := item.MaxLimitRequestRatio[name]; ok {
					request = larger(request, divide(limit, ratio, name))
				}
			}
			if request.Cmp(limit) > 0 {
				request = limit
			}
			r.Limits[name] = limit
		}
		r.Requests[name] = request
	}
	return r
}

// room returns the largest limit that an item leaves for one more container.
func room(item corev1.LimitRangeItem, name corev1.ResourceName, others []corev1.Container) (resource.Quantity, bool) {
	most, ok := item.Max[name]
	if item.Type == corev1.LimitTypePod {
		most = most.DeepCopy()
		for _, c := range others {
			most.Sub(c.Resources.Limits[name])
		}
	}
	return most, ok && most.Sign() > 0
}

func larger(a, b resource.Quantity) resource.Quantity {
	if a.Cmp(b) < 0 {
		return b
	}
	return a
}

// divide rounds up, to a thousandth of a core or to a byte.
func divide(q, by resource.Quantity, name corev1.ResourceName) resource.Quantity {
	if name == corev1.ResourceCPU {
		return *resource.NewMilliQuantity((q.MilliValue()*1000-1)/by.MilliValue()+1, q.Format)
	}
	return *resource.NewQuantity((q.MilliValue()-1)/by.MilliValue()+1, q.Format)
}
