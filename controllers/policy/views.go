package policy

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// viewPlan says which views a policy is to have.
type viewPlan struct {
	// keep is by the view's name.
	keep map[string]compile.ViewRequest
	drop []string
	// waiting are the pods whose view is past the limit.
	waiting []string
	// unusedSince is when each view that no pod uses was first seen so.
	unusedSince map[string]time.Time
}

// planViews fills the policy's places in this order: its own views, those in
// use, those that pods wait for, and those that were in use lately. The last
// are kept up to date, so that a Job's next pod finds its view ready.
func (r *reconciliation) planViews(ctx context.Context) error {
	existing, err := r.listViews(ctx)
	pods, podsErr := r.listPods(ctx, r.policy)
	if err := cmp.Or(err, podsErr); err != nil {
		return err
	}
	plan := viewPlan{keep: map[string]compile.ViewRequest{}, unusedSince: map[string]time.Time{}}
	admit := func(request compile.ViewRequest) bool {
		name := request.Name()
		if _, kept := plan.keep[name]; !kept && len(plan.keep) >= v1alpha1.MaxViews {
			return false
		}
		plan.keep[name] = request
		return true
	}
	for _, request := range compile.PolicyRequests(r.policy) {
		admit(request)
	}
	running := slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return owned.Finished(&pod) })
	slices.SortFunc(running, func(a, b corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	// A pod's annotations can change, but the views that it mounts cannot, so an existing view's own request counts.
	waits := make([]bool, len(running))
	for _, isNew := range []bool{false, true} {
		for i := range running {
			for name, asked := range viewsOf(&running[i]) {
				if request := cmp.Or(existing[name], asked); isNew == (existing[name] == nil) && request != nil && !admit(*request) && !waits[i] {
					waits[i], plan.waiting = true, append(plan.waiting, running[i].Name)
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(existing)) {
		if _, kept := plan.keep[name]; kept {
			continue
		}
		since := cmp.Or(r.state.unusedSince[name], time.Now())
		if existing[name] != nil && time.Since(since) < r.unusedViewLifetime && admit(*existing[name]) {
			plan.unusedSince[name] = since
		} else {
			plan.drop = append(plan.drop, name)
		}
	}
	r.plan, r.state.unusedSince = plan, plan.unusedSince
	return nil
}

// listViews returns the request of each view that exists, or nil for one whose annotations were damaged.
func (r *reconciliation) listViews(ctx context.Context) (map[string]*compile.ViewRequest, error) {
	configMaps, err := owned.List(ctx, r.client, owned.PolicyKind, client.ObjectKeyFromObject(r.policy))
	views := map[string]*compile.ViewRequest{}
	for i := range configMaps {
		name, isView := strings.CutPrefix(configMaps[i].Name, v1alpha1.ViewConfigMapName(r.policy.Name, ""))
		if annotated, request := viewOf(&configMaps[i]); isView && annotated == name {
			views[name] = request
		} else if isView {
			views[name] = nil
		}
	}
	return views, err
}

// viewOf returns the view that a pod mounts or a ConfigMap holds, and the
// request for it, which is nil if the annotations no longer describe that view.
func viewOf(object client.Object) (string, *compile.ViewRequest) {
	request, err := compile.RequestFromAnnotations(object.GetAnnotations())
	asked := request.Name()
	name := cmp.Or(object.GetAnnotations()[v1alpha1.ViewAnnotation], asked)
	if err != nil || name != asked {
		return name, nil
	}
	return name, &request
}

// viewsOf is viewOf for each view that a pod mounts, its own first.
func viewsOf(pod *corev1.Pod) iter.Seq2[string, *compile.ViewRequest] {
	return func(yield func(string, *compile.ViewRequest) bool) {
		if !yield(viewOf(pod)) {
			return
		}
		// An annotation that has become invalid describes no view.
		others, _ := compile.OtherRequests("", pod.Annotations[v1alpha1.OtherModelsAnnotation])
		requests := map[string]*compile.ViewRequest{}
		for _, request := range others {
			requests[request.Name()] = &request
		}
		for _, name := range owned.OtherViews(pod) {
			if !yield(name, requests[name]) {
				return
			}
		}
	}
}

// viewAnnotations let a view be kept up to date when no pod describes it any more.
func viewAnnotations(request compile.ViewRequest) map[string]string {
	annotations := map[string]string{
		v1alpha1.ViewAnnotation:   request.Name(),
		v1alpha1.ModelAnnotation:  request.Model,
		v1alpha1.FormatAnnotation: string(request.Format),
	}
	if request.ContextWindow != 0 {
		annotations[v1alpha1.ContextWindowAnnotation] = strconv.Itoa(request.ContextWindow)
	}
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	return annotations
}

// requests returns the views to keep, in the order of their names.
func (p viewPlan) requests() []compile.ViewRequest {
	var requests []compile.ViewRequest
	for _, name := range slices.Sorted(maps.Keys(p.keep)) {
		requests = append(requests, p.keep[name])
	}
	return requests
}

// tooManyViews never varies, so the last status shows whether its Event was recorded.
var tooManyViews = fmt.Sprintf("too many views: all %d are in use. Let pods share a model, window and format, or give some another policy", v1alpha1.MaxViews)

func (p viewPlan) warnings() []string {
	if len(p.waiting) == 0 {
		return nil
	}
	return []string{tooManyViews, fmt.Sprintf("%d pods, such as %s, wait for a view before they start", len(p.waiting), p.waiting[0])}
}
