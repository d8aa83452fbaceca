package runner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/runnerpod"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// failure explains a pass that could not write everything, and says whether retrying at once can help.
func failure(err error) (outcome status.Outcome, retry bool) {
	switch {
	case errors.Is(err, owned.ErrNotOurs):
		return status.Stalled("NameTaken", err.Error()), false
	case apierrors.IsInvalid(err):
		return status.Stalled("Invalid", err.Error()), false
	}
	return status.Waiting("WriteFailed", err.Error()), true
}

// pastDeadline is one of the two reasons why a Deployment is not Progressing. The other is a refused ReplicaSet.
const pastDeadline = "ProgressDeadlineExceeded"

// rollout says whether a Deployment's latest template is what serves, and if not, why.
func rollout(d *appsv1.Deployment, pods []corev1.Pod, sharesPods bool) status.Outcome {
	wanted, s := *d.Spec.Replicas, d.Status
	progress := fmt.Sprintf("%d of %d pods are ready", s.ReadyReplicas, wanted)
	switch {
	case s.ObservedGeneration < d.Generation:
		return status.Waiting("RollingOut", "the Deployment's controller has not seen the latest change")
	case s.UpdatedReplicas == wanted && s.Replicas == wanted && s.AvailableReplicas == wanted:
		if wanted == 0 && sharesPods {
			return status.Ready("ScaledToZero", "there are no pods, so calls fail: raise replicas")
		} else if wanted == 0 {
			return status.Ready("ScaledToZero", "there are no spare pods, so each new session waits for its pod to start")
		}
		return status.Ready("Available", progress)
	case !sharesPods && isRefilling(d, pods):
		return status.Ready("Available", "spare pods are starting")
	}
	reason, cause := whyNotReady(d, pods)
	if cause == "" {
		reason, cause = "RollingOut", fmt.Sprintf("%d have the latest spec", s.UpdatedReplicas)
	}
	if c := deploymentCondition(d, appsv1.DeploymentProgressing); c.Reason == pastDeadline {
		return status.Stalled(reason, progress+", and the rollout is past its deadline: "+cause)
	}
	return status.Waiting(reason, progress+": "+cause)
}

// rolledOut is the reason of a Deployment whose latest template has had all its pods available. It stays when one is taken.
const rolledOut = "NewReplicaSetAvailable"

// isRefilling reports whether the pool lacks only spares that will soon be there, as after each new session.
func isRefilling(d *appsv1.Deployment, pods []corev1.Pod) bool {
	return deploymentCondition(d, appsv1.DeploymentProgressing).Reason == rolledOut && d.Status.UpdatedReplicas == d.Status.Replicas &&
		deploymentCondition(d, appsv1.DeploymentReplicaFailure).Status != corev1.ConditionTrue &&
		!slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !runnerpod.IsReady(&pod) && !runnerpod.IsStartingNormally(&pod) })
}

func deploymentCondition(d *appsv1.Deployment, kind appsv1.DeploymentConditionType) appsv1.DeploymentCondition {
	if i := slices.IndexFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == kind }); i >= 0 {
		return d.Status.Conditions[i]
	}
	return appsv1.DeploymentCondition{}
}

// whyNotReady looks at the newest pod first, and always in the same order, so that the status holds still.
func whyNotReady(d *appsv1.Deployment, pods []corev1.Pod) (reason, cause string) {
	if c := deploymentCondition(d, appsv1.DeploymentReplicaFailure); c.Status == corev1.ConditionTrue {
		return "PodsRefused", c.Message
	}
	if c := deploymentCondition(d, appsv1.DeploymentProgressing); c.Status == corev1.ConditionFalse && c.Reason != pastDeadline {
		return "PodsRefused", c.Message
	}
	slices.SortFunc(pods, func(a, b corev1.Pod) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, pod := range pods {
		if reason, cause := runnerpod.Problem(pod.Status); cause != "" {
			return reason, "pod " + pod.Name + " " + cause
		}
	}
	return "", ""
}

// The first versions of Landlock that can refuse to truncate a file, and to send a signal.
const (
	truncateABI    = 3
	signalScopeABI = 6
)

// recordLandlock reports the weakest protection among the pods, which may be on different kernels.
func recordLandlock(s *v1alpha1.CommonStatus, pods []corev1.Pod) {
	var versions []int
	for _, pod := range pods {
		if report, reported := runnerpod.Report(&pod); reported {
			versions = append(versions, report.LandlockABI)
		}
	}
	if len(versions) == 0 {
		meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionLandlock)
		return
	}
	switch abi := slices.Min(versions); {
	case abi <= 0:
		status.SetCondition(s, v1alpha1.ConditionLandlock, false, "Unavailable",
			"a pod's kernel or runtime has no Landlock, so nothing keeps a read-only tool's command from writing, or any command from reading the runner's own Secrets")
	case abi < truncateABI:
		status.SetCondition(s, v1alpha1.ConditionLandlock, false, "CanTruncate",
			fmt.Sprintf("Landlock ABI %d lets a read-only tool's command empty a file; stopping that takes Linux 6.2", abi))
	case abi < signalScopeABI:
		status.SetCondition(s, v1alpha1.ConditionLandlock, true, "FilesOnly",
			fmt.Sprintf("Landlock ABI %d confines files; confining signals takes ABI %d, from Linux 6.12", abi, signalScopeABI))
	default:
		status.SetCondition(s, v1alpha1.ConditionLandlock, true, "Enforced", fmt.Sprintf("Landlock ABI %d confines files and signals", abi))
	}
}
