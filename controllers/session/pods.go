package session

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/runnerpod"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// sessionUIDLabel tells a session's pod from that of an earlier session of the same name.
const sessionUIDLabel = "toolcrib.dev/session-uid"

func belongsTo(pod *corev1.Pod, s *v1alpha1.ToolSession) bool {
	return pod.Labels[sessionUIDLabel] == string(s.UID)
}

func controlledBy(s *v1alpha1.ToolSession) []metav1.OwnerReference {
	owner := reference("ToolSession", s)
	owner.Controller = new(true)
	return []metav1.OwnerReference{owner}
}

// podOf returns the pod that a session names, or nil. It asks the API server
// unless the cache shows the pod serving, since any other answer leads to a write.
func (o *operator) podOf(ctx context.Context, s *v1alpha1.ToolSession) (*corev1.Pod, error) {
	if s.Status.PodName == "" {
		return nil, nil
	}
	key, pod := client.ObjectKey{Namespace: s.Namespace, Name: s.Status.PodName}, &corev1.Pod{}
	if o.RunnerPods.Get(ctx, key, pod) == nil && (s.Status.Shared || belongsTo(pod, s)) {
		return pod, nil
	}
	pod = &corev1.Pod{}
	if err := o.live.Get(ctx, key, pod); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return pod, nil
}

// choose sets the pod in a session's status. It returns that pod, or nil if it has to be made.
func (o *operator) choose(ctx context.Context, runner *v1alpha1.ToolRunner, s *v1alpha1.ToolSession) (pod *corev1.Pod, err error) {
	state := &s.Status
	state.Starts, state.Shared = state.Starts+1, runner.Spec.SharesPods()
	switch {
	case runner.Spec.Workspace.ClaimName == "" || state.Shared:
		state.Directory = ""
	case s.Spec.Name == "":
		state.Directory = "pods/" + string(s.Spec.AgentUID)
	default:
		state.Directory = cmp.Or(state.Directory, "sessions/"+s.Name+"-"+utilrand.String(8))
	}
	switch {
	case state.Shared:
		pod, err = o.sharedPod(ctx, runner, s)
	case state.Volume != "" || state.Directory != "":
		err = o.prepareResume(ctx, s)
	default:
		pod, err = o.sparePod(ctx, runner, s)
	}
	state.Phase, state.PodName = v1alpha1.SessionPending, v1alpha1.RunnerWorkloadName(runner.Name)+"-"+utilrand.String(6)
	if pod != nil {
		state.Phase, state.PodName = v1alpha1.SessionActive, pod.Name
	}
	return pod, err
}

// unclaimed lists a runner's pods that no session has to itself, ready ones first.
func (o *operator) unclaimed(ctx context.Context, runner client.Object, s *v1alpha1.ToolSession) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := o.RunnerPods.List(ctx, &list, runnerpod.Unclaimed(runner)...)
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return runnerpod.IsLeaving(&pod) })
	// Each session has an order of its own. Two then seldom want the same spare, and one that comes back finds the same shared pod.
	rank := func(pod corev1.Pod) string { return catalog.Digest([]byte(s.Name + pod.Name)) }
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return cmp.Compare(rank(a), rank(b)) })
	ready := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !runnerpod.IsReady(&pod) })
	return append(ready, slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return runnerpod.IsReady(&pod) })...), err
}

// sparePod returns one that was made from the runner's present spec, or nil. Even one that is still starting serves sooner than a new pod.
func (o *operator) sparePod(ctx context.Context, runner *v1alpha1.ToolRunner, s *v1alpha1.ToolSession) (*corev1.Pod, error) {
	pods, err := o.unclaimed(ctx, runner, s)
	digest := runnerpod.Digest(runner)
	for _, pod := range pods {
		if pod.Labels[runnerpod.TemplateLabel] == digest && o.index.reserve(pod.UID) {
			return &pod, nil
		}
	}
	return nil, err
}

// sharedPod waits for one of the runner's pods to be ready, and prefers one that was made from its present spec.
func (o *operator) sharedPod(ctx context.Context, runner *v1alpha1.ToolRunner, s *v1alpha1.ToolSession) (*corev1.Pod, error) {
	digest := runnerpod.Digest(runner)
	for started := time.Now(); time.Since(started) < problemTimeout; {
		pods, err := o.unclaimed(ctx, runner, s)
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
			address, _ := runnerpod.Address(&pod)
			return address == "" || !runnerpod.IsReady(&pod)
		})
		if len(pods) > 0 {
			return &pods[max(slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Labels[runnerpod.TemplateLabel] == digest }), 0)], nil
		}
		if err = cmp.Or(err, pause(ctx, started)); err != nil {
			return nil, err
		}
	}
	return nil, call.Errorf(call.Unavailable, "the call did not run, because runner %q has no pod that can serve it: its status says why. After an upgrade, restart its Deployment", runner.Name)
}

// prepareResume waits for a session's last pod to go, since two must never write to its files together.
func (o *operator) prepareResume(ctx context.Context, s *v1alpha1.ToolSession) error {
	for started := time.Now(); ; {
		var list corev1.PodList
		if err := o.RunnerPods.List(ctx, &list, runnerpod.OfSession(client.ObjectKeyFromObject(s))...); err != nil {
			return err
		}
		i := slices.IndexFunc(list.Items, func(pod corev1.Pod) bool { return !owned.Finished(&pod) })
		if i < 0 {
			break
		}
		if last := &list.Items[i]; last.DeletionTimestamp == nil && time.Since(started) > time.Second {
			// This may be the pod that another claim has just made.
			return apierrors.NewConflict(corev1.Resource("pods"), last.Name, errAgain)
		} else if time.Since(started) > startTimeout {
			return call.Errorf(call.Unavailable, "the call did not run, because the session's last pod, %s, has not stopped yet", last.Name)
		}
		if err := pause(ctx, started); err != nil {
			return err
		}
	}
	if s.Status.Volume == "" {
		return nil
	}
	var volume corev1.PersistentVolumeClaim
	err := o.live.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: s.Status.Volume}, &volume)
	if apierrors.IsNotFound(err) || volume.DeletionTimestamp != nil {
		s.Status.Volume, s.Status.Notice = "", filesLost("its volume was deleted")
		return nil
	}
	return err
}

type patchStep struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// adopt takes a spare out of its ReplicaSet, which then makes another. If another session was first, this one chooses again.
func (o *operator) adopt(ctx context.Context, s *v1alpha1.ToolSession, pod *corev1.Pod) (*corev1.Pod, error) {
	label := func(key string) string { return "/metadata/labels/" + strings.ReplaceAll(key, "/", "~1") }
	patch, _ := json.Marshal([]patchStep{ // Strings always encode.
		// Removing a label fails if it is not there, so only one session can succeed.
		{Op: "remove", Path: label(appsv1.DefaultDeploymentUniqueLabelKey)},
		{Op: "add", Path: label(v1alpha1.SessionLabel), Value: s.Name},
		{Op: "add", Path: label(sessionUIDLabel), Value: s.UID},
		{Op: "add", Path: "/metadata/ownerReferences", Value: controlledBy(s)},
		// This turns off the API server's record of who set each field, which is two fifths of the cost of a write to a pod.
		{Op: "add", Path: "/metadata/managedFields", Value: []struct{}{{}}},
	})
	err := o.client.Patch(ctx, pod, client.RawPatch(types.JSONPatchType, patch))
	if apierrors.IsInvalid(err) || apierrors.IsNotFound(err) {
		// Another claim of this same session may have been the one that was first.
		if pod, err = o.podOf(ctx, s); err == nil && (pod == nil || !belongsTo(pod, s)) {
			s.Status.PodName = ""
			err = errAgain
		}
	}
	if err != nil {
		return nil, err
	}
	if runnerpod.IsLeaving(pod) {
		s.Status.PodName = ""
		return nil, errAgain
	}
	return o.await(ctx, s, pod)
}

func (o *operator) createPod(ctx context.Context, runner *v1alpha1.ToolRunner, s *v1alpha1.ToolSession) (*corev1.Pod, error) {
	namespace, err := workload.ReadNamespace(ctx, o.live, s.Namespace)
	if err != nil {
		return nil, err
	}
	pod, err := runnerpod.ForSession(runner, s, o.Settings, namespace)
	if err != nil {
		return nil, err
	}
	pod.Labels[v1alpha1.SessionLabel], pod.Labels[sessionUIDLabel], pod.OwnerReferences = s.Name, string(s.UID), controlledBy(s)
	switch err := o.client.Create(ctx, pod); {
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
		// This is a quota or an admission rule. The session must not hold a place while it has no pod.
		s.Status.Message = status.Clip(err.Error())
		return nil, cmp.Or(o.release(ctx, s, hasFiles(s), s.Status.Notice), error(call.Errorf(call.Unavailable,
			"the call did not run, because the cluster refused the session's pod: %v", err)))
	case err != nil:
		return nil, err
	}
	return o.await(ctx, s, pod)
}

// recordStarted notes that a pod which had to be made has started, after which its absence is a loss.
// It also makes the session a second owner of the pod's volume, which then outlives the pod.
func (o *operator) recordStarted(ctx context.Context, s *v1alpha1.ToolSession, pod *corev1.Pod) error {
	before := s.Status
	// The message is the reconciler's. Clearing it here would have the two undo each other for as long as the pod starts.
	s.Status.Phase = v1alpha1.SessionActive
	if name := runnerpod.OwnVolume(pod); name != "" && s.Status.Volume == "" && !s.Status.Shared {
		owner, _ := json.Marshal(reference("ToolSession", s)) // Strings always encode.
		volume := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name}}
		patch := fmt.Appendf(nil, `{"metadata":{"ownerReferences":[%s]}}`, owner)
		if err := o.client.Patch(ctx, volume, client.RawPatch(types.StrategicMergePatchType, patch)); err != nil {
			return err
		}
		s.Status.Volume = name
	}
	if s.Status == before {
		return nil
	}
	return o.client.Update(ctx, s)
}
