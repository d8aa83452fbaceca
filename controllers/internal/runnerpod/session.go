package runnerpod

import (
	"context"
	"errors"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/internal/podspec"
)

// ForSession returns the pod of a session that no spare can serve, with the volume or the directory that its status names.
func ForSession(runner *v1alpha1.ToolRunner, s *v1alpha1.ToolSession, settings workload.Settings, namespace workload.Namespace) (*corev1.Pod, error) {
	template, err := Template(runner, settings, namespace)
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = s.Namespace, s.Status.PodName
	if volume := s.Status.Volume; volume != "" {
		i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == workspaceVolume })
		pod.Spec.Volumes[i].VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: volume}}
	} else if directory := s.Status.Directory; directory != "" {
		// The directory keeps the path that it has within the whole claim, since what is installed there may remember it.
		c, root := &pod.Spec.Containers[0], path.Join(podspec.WorkspaceDir, directory)
		mount := &c.VolumeMounts[slices.IndexFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == workspaceVolume })]
		mount.SubPath, mount.MountPath, c.Args = directory, root, append(c.Args, "--workspaces", root)
		// A claim that only one node can mount is where the runner's other pods are.
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
			Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: Selector(runner)}},
		}}}}
	}
	return pod, nil
}

// OwnVolume names the claim that Kubernetes makes for a pod with storage, or returns "".
func OwnVolume(pod *corev1.Pod) string {
	if pod.Labels[storageLabel] == "" {
		return ""
	}
	return pod.Name + "-" + workspaceVolume
}

// The indexes of the cache of runner pods. They keep a look-up's cost the same however many sessions there are.
const (
	unclaimedIndex = "unclaimed"
	sessionIndex   = "session"
)

// AddIndexes must be called on the cache of runner pods before it starts.
func AddIndexes(ctx context.Context, pods cache.Cache) error {
	return errors.Join(
		pods.IndexField(ctx, &corev1.Pod{}, unclaimedIndex, func(pod client.Object) []string {
			if pod.GetLabels()[v1alpha1.SessionLabel] != "" {
				return nil
			}
			return []string{pod.GetLabels()[v1alpha1.RunnerLabel]}
		}),
		pods.IndexField(ctx, &corev1.Pod{}, sessionIndex, func(pod client.Object) []string {
			return []string{pod.GetLabels()[v1alpha1.SessionLabel]}
		}))
}

// Unclaimed selects the pods of a runner's Deployment: the spares, or those that sessions share.
func Unclaimed(runner client.Object) []client.ListOption {
	return []client.ListOption{client.InNamespace(runner.GetNamespace()), client.MatchingFields{unclaimedIndex: runner.GetName()}}
}

// OfSession selects the pods that sessions of that name have had to themselves.
func OfSession(session client.ObjectKey) []client.ListOption {
	return []client.ListOption{client.InNamespace(session.Namespace), client.MatchingFields{sessionIndex: session.Name}}
}
