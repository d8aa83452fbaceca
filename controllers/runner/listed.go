package runner

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
)

// withServer keeps a runner whose pods are ready from being so until its server has answered, and its Tools are made.
func withServer(pods status.Outcome, runner *v1alpha1.ToolRunner, replicas int32, outdated outdatedPods) status.Outcome {
	listed := meta.FindStatusCondition(runner.Status.Conditions, v1alpha1.ConditionListed)
	if listed != nil && listed.ObservedGeneration != runner.Generation {
		listed = nil
	}
	// Pods of an earlier release cannot be asked.
	cannotAsk := replicas == 0 || len(outdated.runners) > 0
	switch {
	case listed != nil && (listed.Reason == v1alpha1.ReasonInvalidImport || listed.Reason == v1alpha1.ReasonNotAccepted):
		return status.Stalled(listed.Reason, listed.Message)
	case !runner.Spec.HasServer():
		return pods
	case listed != nil && listed.Status == metav1.ConditionFalse && replicas > 0:
		return status.Waiting(listed.Reason, listed.Message)
	case listed != nil || !pods.IsReady():
		return pods
	case !cannotAsk:
		return status.Waiting("Listing", "the pods are ready, and the server has not answered yet")
	case runner.Spec.Import != nil && runner.Status.Import == nil:
		return status.Stalled("NoPodToAsk", "an import needs a pod of this release to list the server: raise replicas, or restart the runner's Deployment")
	}
	return pods
}
