package owned

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// SlotNames names the ConfigMaps that can hold the parts of an owner's series.
func SlotNames(owner string, series ...snapshot.Series) []string {
	var names []string
	for _, s := range series {
		for index := range s.Slots {
			names = append(names, v1alpha1.SlotConfigMapName(owner, s.Slot(index)))
		}
	}
	return names
}

// OtherViews names the views that the webhook mounted for a pod's other models.
func OtherViews(pod *corev1.Pod) []string {
	return strings.FieldsFunc(pod.Annotations[v1alpha1.OtherViewsAnnotation], func(r rune) bool { return r == ',' })
}

// TouchStamp is a pod's RefreshAnnotation, some time after a write.
func TouchStamp(written time.Time, after time.Duration) string {
	return written.UTC().Format(time.RFC3339Nano) + "+" + after.String()
}

// TouchedFor returns the time of the write for which a pod was last touched, or else the zero time.
func TouchedFor(pod *corev1.Pod) time.Time {
	written, _, _ := strings.Cut(pod.Annotations[v1alpha1.RefreshAnnotation], "+")
	at, _ := time.Parse(time.RFC3339Nano, written)
	return at
}

// Finished reports whether a pod will never read its mounts again.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
