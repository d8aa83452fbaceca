package runnerpod

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// Starting is the reason of a pod that has no problem so far.
const Starting = "Starting"

// Report returns what the pod's init container has reported, if it has ended.
func Report(pod *corev1.Pod) (report session.Report, reported bool) {
	for _, c := range pod.Status.InitContainerStatuses {
		if ended := c.State.Terminated; c.Name == installContainer && ended != nil {
			reported = json.Unmarshal([]byte(ended.Message), &report) == nil
		}
	}
	return report, reported
}

// Address returns where the pod listens, or is about to, and its key. The address is empty until both are known.
func Address(pod *corev1.Pod) (string, session.PublicKey) {
	report, _ := Report(pod)
	if pod.Status.PodIP == "" || report.Key == "" {
		return "", ""
	}
	return net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(report.Port)), report.Key
}

// IsReady reports whether the pod passes its readiness probe.
func IsReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// IsStarting reports whether the runner's container has yet to run for the first time, as while its image is pulled.
func IsStarting(pod *corev1.Pod) bool {
	return !IsReady(pod) && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == runnerContainer && (c.State.Waiting == nil || c.LastTerminationState.Terminated != nil || c.RestartCount > 0)
	})
}

// usualStart is how long a pod may take to start before its runner's or its session's status tells of it.
const usualStart = time.Minute

// IsStartingNormally reports whether the pod is new, and has shown no problem.
func IsStartingNormally(pod *corev1.Pod) bool {
	reason, _ := Problem(pod.Status)
	return (reason == "" || reason == Starting) && time.Since(pod.CreationTimestamp.Time) < usualStart
}

// CannotStart reports whether a problem has kept the pod from ever serving.
func CannotStart(pod *corev1.Pod) bool {
	reason, _ := Problem(pod.Status)
	return reason != "" && reason != Starting && IsStarting(pod)
}

// IsLeaving reports whether the pod has ended or is being deleted.
func IsLeaving(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil || owned.Finished(pod) }

// Problem says why a pod is not ready, in words that follow its name.
func Problem(pod corev1.PodStatus) (reason, cause string) {
	for _, c := range pod.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "Unschedulable", "has no node: " + c.Message
		}
	}
	for _, c := range slices.Concat(pod.InitContainerStatuses, pod.ContainerStatuses) {
		if reason, cause := containerProblem(c); cause != "" {
			return reason, cause
		}
	}
	return "", ""
}

func containerProblem(c corev1.ContainerStatus) (reason, cause string) {
	ended, waiting := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated), c.State.Waiting
	switch {
	case c.Ready:
		return "", ""
	case waiting != nil && strings.Contains(waiting.Reason, "Image"):
		return "ImageUnavailable", fmt.Sprintf("cannot get image %s: %s", c.Image, cmp.Or(waiting.Message, waiting.Reason))
	case ended != nil && ended.ExitCode != 0:
		return "Crashing", fmt.Sprintf("had its container %s exit with code %d: %s", c.Name, ended.ExitCode, cmp.Or(lastLine(ended.Message), ended.Reason))
	case waiting != nil && waiting.Message != "":
		return "CannotStart", fmt.Sprintf("cannot start its container %s: %s", c.Name, waiting.Message)
	case waiting != nil:
		// The kubelet reports a missing volume only in events.
		return Starting, "is starting; if this lasts, its events name the image, Secret, ConfigMap or claim that it waits for"
	case c.State.Running != nil && c.Name == runnerContainer:
		return Starting, "runs but is not ready yet; if this lasts, its log says why"
	}
	return "", ""
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}
