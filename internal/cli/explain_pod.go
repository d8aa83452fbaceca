package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// kubeletRefresh is the longest that a kubelet, by default, leaves a mount stale in a pod that nobody touches.
const kubeletRefresh = 2 * time.Minute

// compileForPod returns the snapshot that the operator published for a pod, and
// warns of anything that may keep the pod from seeing it.
func (s *source) compileForPod(cmd *cobra.Command, name string) (*compiled, error) {
	for _, flag := range []string{"filename", "policy", "context-window", "format"} {
		if cmd.Flags().Changed(flag) {
			return nil, fmt.Errorf("leave out --%s: the pod decides what it gets", flag)
		}
	}
	kube, namespace, err := s.connect()
	if err != nil {
		return nil, err
	}
	var pod corev1.Pod
	if err := kube.Get(cmd.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &pod); err != nil {
		return nil, err
	}
	if s.policyName = pod.Labels[v1alpha1.PolicyLabel]; s.policyName == "" {
		return nil, fmt.Errorf("pod %s gets no tools: it lacks the label %s", name, v1alpha1.PolicyLabel)
	}
	own, err := compile.RequestFromAnnotations(pod.Annotations)
	if err != nil {
		return nil, fmt.Errorf("pod %s: %w", name, err)
	}
	mounted := s.request.Name()
	if model := s.request.Model; model == "" || model == own.Model {
		s.request, mounted = own, cmp.Or(pod.Annotations[v1alpha1.ViewAnnotation], own.Name())
	} else if !slices.Contains(owned.OtherViews(&pod), mounted) {
		return nil, fmt.Errorf("pod %s has no view for the model %q: add it to the pod's annotation %s", name, model, v1alpha1.OtherModelsAnnotation)
	}
	// The pod mounts a copy of what a policy of another namespace has published there.
	s.namespace = owned.PolicyOf(&pod).Namespace
	c, err := s.compile(cmd)
	if err != nil {
		return nil, err
	}
	view := corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: s.namespace, Name: v1alpha1.ViewConfigMapName(s.policyName, mounted),
	}}
	if c.Snapshot, err = readMount(cmd.Context(), kube, c.Policy, &view); err != nil {
		return nil, fmt.Errorf("pod %s has no tools to mount: %w", name, err)
	}
	for _, warning := range slices.Concat(podWarnings(&pod, own, c.Policy), mountWarnings(&pod, &view, c.Snapshot.Manifest)) {
		c.Warnings = append(c.Warnings, warning)
		warn(cmd.ErrOrStderr(), warning)
	}
	return c, nil
}

// readMount returns what a pod with a view mounts, and fills in the view's ConfigMap.
func readMount(ctx context.Context, kube client.Client, policy *v1alpha1.ToolTierPolicy, view *corev1.ConfigMap) (*snapshot.Snapshot, error) {
	if err := kube.Get(ctx, client.ObjectKeyFromObject(view), view); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("its view's ConfigMap %s does not exist: %s", view.Name, whyUnpublished(policy))
	} else if err != nil {
		return nil, err
	}
	files, err := owned.ConfigMaps{Live: kube}.Read(ctx, view.Namespace, owned.SlotNames(policy.Name, snapshot.CatalogueSeries, snapshot.VectorSeries)...)
	if err != nil {
		return nil, err
	}
	maps.Copy(files, owned.FilesOf(view))
	mount, err := snapshot.Decode(files.Read)
	if errors.Is(err, snapshot.ErrIncomplete) {
		err = fmt.Errorf("%w; a running gateway keeps what it had: %s", err, whyUnpublished(policy))
	}
	return mount, err
}

func whyUnpublished(policy *v1alpha1.ToolTierPolicy) string {
	if ready := meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status != metav1.ConditionTrue {
		return printable(ready.Message)
	}
	return fmt.Sprintf("either the operator is not running, or the warnings in the status of policy %q say why", policy.Name)
}

func podWarnings(pod *corev1.Pod, request compile.ViewRequest, policy *v1alpha1.ToolTierPolicy) (warnings []string) {
	switch mounted := pod.Annotations[v1alpha1.ViewAnnotation]; mounted {
	case request.Name():
	case "":
		warnings = append(warnings, "the webhook never saw this pod, so it has no tools unless it mounts a view by hand: make the pod again")
	default:
		warnings = append(warnings, fmt.Sprintf("the pod's annotations have changed, but it still mounts the view %s: make the pod again", mounted))
	}
	account := identity.Qualify(policy.Namespace, pod.Namespace, pod.Spec.ServiceAccountName)
	if accounts := policy.Spec.ServiceAccountNames; len(accounts) > 0 && !slices.Contains(accounts, account) {
		warnings = append(warnings, fmt.Sprintf("runners refuse this pod's calls: its service account %q is not in the policy's serviceAccountNames", account))
	}
	if pin := policy.Spec.PinnedRevision; pin != "" {
		warnings = append(warnings, fmt.Sprintf("the policy is pinned to revision %s, and the latest is %d", pin, policy.Status.LatestRevision))
	}
	return warnings
}

// mountWarnings judges from the outside whether the kubelet has refreshed the mount.
func mountWarnings(pod *corev1.Pod, view *corev1.ConfigMap, manifest snapshot.Manifest) []string {
	written := owned.WrittenAt(view)
	if !owned.TouchedFor(pod).Before(written) || pod.CreationTimestamp.After(written) || time.Since(written) > kubeletRefresh {
		return nil
	}
	return []string{fmt.Sprintf("the mount may be stale for up to two minutes, as the operator has not touched the pod since it published revision %d: "+
		"/var/run/toolcrib/manifest.json in the pod names the revision that it has", manifest.Revision)}
}
