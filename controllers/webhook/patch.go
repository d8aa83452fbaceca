package webhook

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/internal/podspec"
)

// patch is built step by step rather than by comparing two pods, which would
// lose or misplace the fields of a Kubernetes that is newer than our types.
type patch []step

// step is a JSON Patch operation. controller-runtime's type for it cannot express a move.
type step struct {
	Op    string `json:"op"`
	From  string `json:"from,omitempty"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// patch returns the steps that give the pod its injection. It has none for a pod that has it.
func (add injection) patch(pod *corev1.Pod) patch {
	var p patch
	for i, c := range pod.Spec.Containers {
		add.equip(&p, fmt.Sprintf("/spec/containers/%d", i), c)
	}
	for i, c := range pod.Spec.InitContainers {
		if !isOurs(c) {
			add.equip(&p, fmt.Sprintf("/spec/initContainers/%d", i), c)
		}
	}
	digest := add.digest()
	// What other admission plugins did to our container since, such as giving it limits or a mirror's image, must stay.
	if pod.Annotations[injectedAnnotation] == digest && add.isIn(pod) {
		putFirst(&p, pod.Spec.InitContainers)
	} else {
		replace(&p, "/spec/initContainers", pod.Spec.InitContainers, isOurs, add.finalContainer())
		replace(&p, "/spec/volumes", pod.Spec.Volumes, isOurVolume, add.volumes...)
	}
	insert(&p, "/spec/imagePullSecrets", pod.Spec.ImagePullSecrets, len(pod.Spec.ImagePullSecrets), add.pullSecrets...)
	// A token needs an account, and not every API server has the plugin that fills this in.
	if pod.Spec.ServiceAccountName == "" && pod.Spec.DeprecatedServiceAccount == "" {
		p.add("/spec/serviceAccountName", defaultAccount)
	}
	p.annotate(pod, v1alpha1.ViewAnnotation, add.view)
	p.annotate(pod, v1alpha1.OtherViewsAnnotation, strings.Join(add.otherViews, ","))
	p.annotate(pod, injectedAnnotation, digest)
	p.annotate(pod, workload.ProtocolAnnotation, workload.Protocol)
	return p
}

// annotateFromLabels makes annotations of the settings that were given as labels, both in the pod and by the steps that it returns.
// A warning would not do, since the author of a Deployment never sees those about its pods.
func annotateFromLabels(pod *corev1.Pod) (p patch) {
	for _, key := range podSettings {
		if value := pod.Labels[key]; value != "" && pod.Annotations[key] == "" {
			p.annotate(pod, key, value)
		}
	}
	return p
}

func isOurs(c corev1.Container) bool { return c.Name == gatewayContainer || c.Name == waitContainer }

func isOurVolume(v corev1.Volume) bool {
	return v.Name == snapshotVolume || v.Name == credentialsVolume
}

func (add injection) isIn(pod *corev1.Pod) bool {
	for _, wanted := range add.volumes {
		if !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == wanted.Name }) {
			return false
		}
	}
	return slices.ContainsFunc(pod.Spec.InitContainers, isOurs)
}

// equip gives one of the pod's own containers the snapshot and the variables that it does not set itself.
func (add injection) equip(p *patch, path string, c corev1.Container) {
	if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == podspec.SnapshotDir }) {
		insert(p, path+"/volumeMounts", c.VolumeMounts, len(c.VolumeMounts), snapshotMount)
	}
	missing := slices.DeleteFunc(slices.Clone(add.env), func(ours corev1.EnvVar) bool {
		return slices.ContainsFunc(c.Env, func(theirs corev1.EnvVar) bool { return theirs.Name == ours.Name })
	})
	// A copy of a pod that had a gateway must not point at one. Ours go first, so that later variables can refer to them.
	replace(p, path+"/env", c.Env, func(e corev1.EnvVar) bool { return e == urlEnv && !add.hasGateway() }, missing...)
}

// putFirst moves our container ahead of any that a later webhook put before it.
func putFirst(p *patch, containers []corev1.Container) {
	if at := slices.IndexFunc(containers, isOurs); at > 0 {
		*p = append(*p, step{Op: "move", From: fmt.Sprintf("/spec/initContainers/%d", at), Path: "/spec/initContainers/0"})
	}
}

// replace removes a list's stale elements, and puts fresh ones at its start.
func replace[T any](p *patch, path string, list []T, stale func(T) bool, fresh ...T) {
	for i, element := range slices.Backward(list) {
		if stale(element) {
			*p = append(*p, step{Op: "remove", Path: fmt.Sprintf("%s/%d", path, i)})
		}
	}
	insert(p, path, list, 0, fresh...)
}

// insert adds elements at an index of a list, which the pod lacks if it is empty.
func insert[T any](p *patch, path string, list []T, at int, elements ...T) {
	if len(list) == 0 && len(elements) > 0 {
		p.add(path, elements)
		return
	}
	for i, element := range elements {
		p.add(fmt.Sprintf("%s/%d", path, at+i), element)
	}
}

// annotate also changes the pod, so that later steps see the annotation.
func (p *patch) annotate(pod *corev1.Pod, key, value string) {
	if pod.Annotations[key] == value {
		return
	}
	if len(pod.Annotations) == 0 {
		p.add("/metadata/annotations", struct{}{})
	}
	p.add("/metadata/annotations/"+strings.ReplaceAll(key, "/", "~1"), value)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
}

func (p *patch) add(path string, value any) {
	*p = append(*p, step{Op: "add", Path: path, Value: value})
}
