package runner_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

func (f *fixture) waitForCondition(kind, reason, text string) metav1.Condition {
	f.t.Helper()
	var found *metav1.Condition
	f.until(f.runner, fmt.Sprintf("%s with %s and %q", kind, reason, text), func() bool {
		found = meta.FindStatusCondition(f.runner.Status.Conditions, kind)
		return found != nil && found.Reason == reason && strings.Contains(found.Message, text)
	})
	return *found
}

func runnerIs(c corev1.ContainerStatus) corev1.PodStatus {
	c.Name, c.Image = "runner", "busybox"
	return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{c}}
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func ended(code int32, reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, Message: message}}
}

func TestStatusSaysWhyPodsAreNotReady(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain)
	f.start()
	f.settle()
	f.reportPods(0)
	for i, c := range []struct {
		pod          corev1.PodStatus
		reason, text string
	}{
		{corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "Insufficient cpu"}}},
			"Unschedulable", "Insufficient cpu"},
		{runnerIs(corev1.ContainerStatus{State: waiting("ImagePullBackOff", "pull access denied")}), "ImageUnavailable", "busybox: pull access denied"},
		{runnerIs(corev1.ContainerStatus{State: waiting("CreateContainerConfigError", `secret "env" not found`)}), "CannotStart", `secret "env" not found`},
		{runnerIs(corev1.ContainerStatus{State: waiting("CrashLoopBackOff", "back-off"), LastTerminationState: ended(2, "Error", "starting\nbad key\n")}),
			"Crashing", "code 2: bad key"},
		{runnerIs(corev1.ContainerStatus{State: ended(137, "OOMKilled", "")}), "Crashing", "OOMKilled"},
		{runnerIs(corev1.ContainerStatus{State: waiting("PodInitializing", "")}), "Starting", "events"},
	} {
		pod := f.runPod(fmt.Sprint("pod-", i), c.pod)
		f.waitForCondition(v1alpha1.ConditionReconciling, c.reason, c.text)
		f.WaitReady(f.runner, metav1.ConditionFalse)
		f.Must(f.Client.Delete(t.Context(), pod, client.GracePeriodSeconds(0)))
	}

	refused := appsv1.DeploymentCondition{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota"}
	f.reportPods(0, refused)
	f.waitForCondition(v1alpha1.ConditionReconciling, "PodsRefused", "exceeded quota")
	stuck := appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse}
	stuck.Reason, stuck.Message = "ReplicaSetCreateError", "limited: count/replicasets.apps"
	f.reportPods(0, stuck)
	f.waitForCondition(v1alpha1.ConditionReconciling, "PodsRefused", "count/replicasets.apps")
	stuck.Reason, stuck.Message = "ProgressDeadlineExceeded", "timed out"
	f.reportPods(0, refused, stuck)
	f.waitForCondition(v1alpha1.ConditionStalled, "PodsRefused", "past its deadline")
	f.WaitReady(f.runner, metav1.ConditionFalse)

	f.reportPods(1)
	f.WaitReady(f.runner, metav1.ConditionTrue)
	f.Edit(f.runner, func() { f.runner.Spec.Image = "alpine" })
	f.settle()
	expect(t, "Ready while only the old pods serve", meta.IsStatusConditionTrue(f.runner.Status.Conditions, v1alpha1.ConditionReady), false)
}

func TestARunnerStaysReadyWhileItsSparesAreReplaced(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain)
	f.start()
	f.settle()
	pod := f.runPod("replacement", runnerIs(corev1.ContainerStatus{State: waiting("PodInitializing", "")}))
	f.reportPods(0, appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"})
	expect(t, "Ready", f.waitForCondition(v1alpha1.ConditionReady, "Available", "spare pods are starting").Status, metav1.ConditionTrue)

	pod.Status = runnerIs(corev1.ContainerStatus{State: waiting("ImagePullBackOff", "pull access denied")})
	f.Must(f.Client.Status().Update(t.Context(), pod))
	expect(t, "Ready with a problem", f.waitForCondition(v1alpha1.ConditionReady, "ImageUnavailable", "").Status, metav1.ConditionFalse)
}

func TestStatusFeedsAutoscalersAndCountsTools(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain)
	f.start()
	f.scale(f.runner, 2)
	f.reportPods(2)
	grants := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "toolcrib.coding.grants", Annotations: map[string]string{v1alpha1.ToolsAnnotation: "7"}}}
	f.Must(owned.Claim(f.runner, grants))
	f.Create(grants)
	f.until(f.runner, "2 ready pods and 7 tools", func() bool { return f.runner.Status.ReadyReplicas == 2 && f.runner.Status.Tools == 7 })

	var scale autoscalingv1.Scale
	f.Must(f.Client.SubResource("scale").Get(t.Context(), f.runner, &scale))
	expect(t, "the scale", scale.Status, autoscalingv1.ScaleStatus{Replicas: 2, Selector: metav1.FormatLabelSelector(f.deployment.Spec.Selector) + ",!" + v1alpha1.SessionLabel})
}

func TestLandlockIsTheWeakestPods(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain)
	f.start()
	f.settle()
	expect(t, "the condition before any report", meta.FindStatusCondition(f.runner.Status.Conditions, v1alpha1.ConditionLandlock), (*metav1.Condition)(nil))
	for _, c := range []struct {
		abi    int
		reason string
		want   metav1.ConditionStatus
	}{{7, "Enforced", "True"}, {3, "FilesOnly", "True"}, {2, "CanTruncate", "False"}, {0, "Unavailable", "False"}} {
		f.runPod(fmt.Sprint("abi-", c.abi), corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{
			{Name: "install", State: ended(0, "Completed", fmt.Sprintf(`{"landlockABI":%d}`, c.abi))},
		}})
		expect(t, c.reason, f.waitForCondition(v1alpha1.ConditionLandlock, c.reason, "").Status, c.want)
	}
}
