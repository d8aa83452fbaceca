package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/podspec"
)

// fits returns why a pod cannot be given the injection, with the fix.
func (add injection) fits(pod *corev1.Pod) error {
	if add.hasGateway() && pod.Spec.HostNetwork {
		return errors.New("with hostNetwork, everything on the node could call this pod's tools: " +
			"remove hostNetwork, or use a policy with gateway.enabled: false")
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if isOurs(c) {
			continue
		}
		if err := add.fitsBeside(c); err != nil {
			return fmt.Errorf("container %q %w", c.Name, err)
		}
	}
	return nil
}

func (add injection) fitsBeside(c corev1.Container) error {
	for _, mount := range c.VolumeMounts {
		if mount.Name == credentialsVolume {
			return fmt.Errorf("mounts %s, which is the gateway's alone: remove that mount", credentialsVolume)
		}
		if mount.Name != snapshotVolume && path.Clean(mount.MountPath) == podspec.SnapshotDir {
			return fmt.Errorf("mounts %q at %s, where the snapshot goes: remove that mount, or the pod's %s label",
				mount.Name, podspec.SnapshotDir, v1alpha1.PolicyLabel)
		}
	}
	for _, port := range c.Ports {
		if add.listensOn(port) {
			return fmt.Errorf("uses port %d, which the gateway needs: choose another", port.ContainerPort)
		}
	}
	return nil
}

func (add injection) listensOn(port corev1.ContainerPort) bool {
	if !add.hasGateway() || cmp.Or(port.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP {
		return false
	}
	return port.ContainerPort == podspec.GatewayPort ||
		slices.ContainsFunc(add.container.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port.ContainerPort })
}

// warnings say what will probably not go as the pod's author expects.
func warnings(pod *corev1.Pod, policy *v1alpha1.ToolTierPolicy, views []compile.ViewRequest) (found []string) {
	for _, view := range views {
		_, guesses := compile.Resolve(policy, view)
		found = append(found, guesses...)
	}
	found = append(found, strayKeys(pod)...)
	if reason := whyItWaits(policy, views); reason != "" {
		found = append(found, fmt.Sprintf("the pod may not start, as ToolTierPolicy %q %s", policy.Name, reason))
	}
	if !compile.GatewayEnabled(policy) {
		return found
	}
	account, allowed := identity.Qualify(policy.Namespace, pod.Namespace, cmp.Or(pod.Spec.ServiceAccountName, defaultAccount)), policy.Spec.ServiceAccountNames
	if len(allowed) > 0 && !slices.Contains(allowed, account) {
		found = append(found, fmt.Sprintf("runners will refuse this pod's calls: add %q to the policy's serviceAccountNames, or use one of those", account))
	}
	if shared := pod.Spec.ShareProcessNamespace; pod.Spec.HostPID || shared != nil && *shared {
		found = append(found, "with a shared process namespace, containers that run as the gateway's user can read its token and keys")
	}
	return found
}

func whyItWaits(policy *v1alpha1.ToolTierPolicy, views []compile.ViewRequest) string {
	s := policy.Status
	missing := map[string]bool{}
	for _, view := range views {
		missing[v1alpha1.ViewConfigMapName(policy.Name, view.Name())] = true
	}
	for _, view := range s.Views {
		delete(missing, view.ConfigMap)
	}
	if stalled := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionStalled); stalled != nil && s.Revision == 0 {
		return fmt.Sprintf("has published nothing: %q", stalled.Message)
	}
	if len(s.Views)+len(missing) > v1alpha1.MaxViews {
		return fmt.Sprintf("is at its limit of %d views: use a model, window and format that other pods use", v1alpha1.MaxViews)
	}
	return ""
}

// podSettings are the annotations by which a pod's author chooses what it gets.
var podSettings = []string{
	v1alpha1.ModelAnnotation, v1alpha1.ContextWindowAnnotation, v1alpha1.FormatAnnotation, v1alpha1.OtherModelsAnnotation, v1alpha1.PolicyNamespaceAnnotation,
}

// strayKeys finds annotations that would silently have no effect.
func strayKeys(pod *corev1.Pod) (found []string) {
	written := []string{v1alpha1.ViewAnnotation, v1alpha1.OtherViewsAnnotation, v1alpha1.RefreshAnnotation, injectedAnnotation, workload.ProtocolAnnotation}
	for _, key := range slices.Sorted(maps.Keys(pod.Annotations)) {
		if strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") && !slices.Contains(podSettings, key) && !slices.Contains(written, key) {
			found = append(found, fmt.Sprintf("the annotation %q is ignored: Toolcrib reads %s", key, strings.Join(podSettings, ", ")))
		}
	}
	return found
}
