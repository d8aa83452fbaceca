package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/runnerpod"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
)

// outdatedPods names the runner's pods, and the namespace's agents, that speak another protocol than this release.
type outdatedPods struct{ runners, agents []string }

func (o outdatedPods) exist() bool { return len(o.runners)+len(o.agents) > 0 }

func (r *reconciler) findOutdated(ctx context.Context, runner *v1alpha1.ToolRunner) (outdatedPods, error) {
	var runners, agents corev1.PodList
	if err := r.RunnerPods.List(ctx, &runners, runnerpod.Unclaimed(runner)...); err != nil {
		return outdatedPods{}, err
	}
	err := r.client.List(ctx, &agents, client.InNamespace(runner.Namespace), client.UnsafeDisableDeepCopy)
	// A pod that the webhook has not given a view has no gateway.
	agents.Items = slices.DeleteFunc(agents.Items, func(pod corev1.Pod) bool { return pod.Annotations[v1alpha1.ViewAnnotation] == "" })
	return outdatedPods{outdatedNames(runners.Items), outdatedNames(agents.Items)}, err
}

func outdatedNames(pods []corev1.Pod) (names []string) {
	for _, pod := range pods {
		if pod.Annotations[workload.ProtocolAnnotation] != workload.Protocol && !runnerpod.IsLeaving(&pod) {
			names = append(names, pod.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (o outdatedPods) record(s *v1alpha1.CommonStatus, runner string) {
	if !o.exist() {
		meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionRestartNeeded)
		return
	}
	var steps []string
	if len(o.runners) > 0 {
		steps = append(steps, fmt.Sprintf("run kubectl rollout restart deployment/%s, for %s", v1alpha1.RunnerWorkloadName(runner), firstFew(o.runners)))
	}
	if len(o.agents) > 0 {
		steps = append(steps, "restart the agents' pods "+firstFew(o.agents))
	}
	status.SetCondition(s, v1alpha1.ConditionRestartNeeded, true, "OtherRelease", "some pods are of another Toolcrib release: "+strings.Join(steps, "; then "))
}

func firstFew(names []string) string {
	const shown = 8
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
