package webhook

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

func some[T any](t *rapid.T, label string, choices ...T) []T {
	shuffled := rapid.Permutation(choices).Draw(t, label)
	return shuffled[:rapid.IntRange(0, len(choices)).Draw(t, label+" count")]
}

func drawContainers(t *rapid.T, prefix string, least int) []corev1.Container {
	containers := make([]corev1.Container, rapid.IntRange(least, 3).Draw(t, prefix))
	for i := range containers {
		containers[i] = corev1.Container{
			Name: fmt.Sprint(prefix, i),
			Env:  some(t, "env", corev1.EnvVar{Name: "A"}, corev1.EnvVar{Name: "TOOLCRIB_URL", Value: "http://proxy"}),
			VolumeMounts: some(t, "mounts",
				corev1.VolumeMount{Name: "a", MountPath: "/a"}, corev1.VolumeMount{Name: snapshotVolume, MountPath: "/also/here"}),
		}
	}
	return containers
}

// A pod comes out the same whether it is fresh, already injected, or a copy
// of one that had another policy, model or operator.
func TestInjectionForgetsEarlierInjections(t *testing.T) {
	policies := rapid.SampledFrom([]string{"coding", "files", "keyed"})
	injector, older := newInjector(), newInjector()
	older.Settings.Image = "toolcrib:0"
	testkit.Check(t, func(t *rapid.T) {
		pod := agent(policies.Draw(t, "policy"))
		pod.Spec.InitContainers, pod.Spec.Containers = drawContainers(t, "init", 0), drawContainers(t, "main", 1)
		pod.Spec.Volumes = some(t, "volumes", corev1.Volume{Name: "a"}, corev1.Volume{Name: "b"})
		pod.Spec.ImagePullSecrets = some(t, "secrets", corev1.LocalObjectReference{Name: "own"}, corev1.LocalObjectReference{Name: "registry"})
		want := injector.inject(t, pod)
		if again := injector.review(encode(t, want)).Patch; len(again) > 0 {
			t.Fatalf("a second pass patches again: %s", again)
		}

		earlier := pod.DeepCopy()
		earlier.Labels[v1alpha1.PolicyLabel] = policies.Draw(t, "earlier policy")
		annotate(v1alpha1.ModelAnnotation, rapid.SampledFrom([]string{"", "gpt-4o"}).Draw(t, "earlier model"))(earlier)
		copied := rapid.SampledFrom([]*Injector{injector, older}).Draw(t, "earlier operator").inject(t, earlier)
		copied.Labels = pod.Labels
		delete(copied.Annotations, v1alpha1.ModelAnnotation)
		switch rapid.SampledFrom([]string{"spec", "annotations", "both"}).Draw(t, "copied") {
		case "spec":
			copied.Annotations = nil
		case "annotations":
			copied.Spec = pod.Spec
		}
		anyOrder := cmpopts.SortSlices(func(a, b corev1.EnvVar) bool { return a.Name < b.Name })
		if diff := cmp.Diff(want, injector.inject(t, copied), anyOrder); diff != "" {
			t.Fatalf("the copy differs (-fresh +copy):\n%s", diff)
		}
	})
}
