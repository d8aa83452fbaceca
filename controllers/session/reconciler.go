package session

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/runnerpod"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

const (
	// checkEvery is how often a session's pod is asked for its last use.
	checkEvery = time.Minute
	// claimGrace is how long a session is left alone after a claim. One of its seconds is lost when the time is stored.
	claimGrace = 2 * time.Second
	// An ended session is kept for keepEnded, so that a model that comes back is told what it has lost.
	// While its runner has more than maxEnded of them, it is kept only for keepEndedInCrowd.
	keepEnded        = 7 * 24 * time.Hour
	keepEndedInCrowd = time.Hour
	maxEnded         = 1000
)

// Reconcile ends a session whose time has come, and deletes the pods that it no longer has.
func (o *operator) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	s, runner := &v1alpha1.ToolSession{}, &v1alpha1.ToolRunner{}
	if err := o.deleteFormerPods(ctx, request.NamespacedName); err != nil {
		return ctrl.Result{}, err
	}
	if err := o.client.Get(ctx, request.NamespacedName, s); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := o.client.Get(ctx, runnerOf(s), runner); apierrors.IsNotFound(err) || o.agentHasFinished(ctx, s) {
		return ctrl.Result{}, o.delete(ctx, s)
	} else if err != nil {
		return ctrl.Result{}, err
	}
	review := o.reviewWithPod
	if s.Status.PodName == "" {
		review = o.reviewWithoutPod
	}
	wait, err := review(ctx, runner, s)
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: max(wait, 100*time.Millisecond)}, nil
}

func (o *operator) delete(ctx context.Context, s *v1alpha1.ToolSession) error {
	return client.IgnoreNotFound(o.client.Delete(ctx, s, client.Preconditions{UID: &s.UID, ResourceVersion: &s.ResourceVersion}))
}

// agentHasFinished recognizes the pod of a Job, which stays long after its last call, and a pod of another namespace that has gone.
func (o *operator) agentHasFinished(ctx context.Context, s *v1alpha1.ToolSession) bool {
	key := client.ObjectKey{Namespace: s.Namespace, Name: s.Spec.AgentName}
	namespace, name, isGuest := strings.Cut(s.Spec.AgentName, "/")
	if isGuest {
		key = client.ObjectKey{Namespace: namespace, Name: name}
	}
	var agent corev1.Pod
	if key.Name != "" && o.client.Get(ctx, key, &agent) == nil && agent.UID == s.Spec.AgentUID {
		return owned.Finished(&agent)
	} else if !isGuest {
		return false
	}
	// The cache may not have a new pod yet.
	err := o.live.Get(ctx, key, &agent)
	return apierrors.IsNotFound(err) || err == nil && agent.UID != s.Spec.AgentUID
}

// deleteFormerPods asks the API server before it deletes any, since the cache may not show the latest claim yet.
func (o *operator) deleteFormerPods(ctx context.Context, key client.ObjectKey) error {
	var pods corev1.PodList
	if err := o.RunnerPods.List(ctx, &pods, runnerpod.OfSession(key)...); err != nil {
		return err
	}
	isFormer := func(reader client.Reader, pod *corev1.Pod) bool {
		var s v1alpha1.ToolSession
		err := reader.Get(ctx, key, &s)
		return apierrors.IsNotFound(err) || err == nil && (s.Status.PodName != pod.Name || !belongsTo(pod, &s))
	}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil && isFormer(o.client, &pod) && isFormer(o.live, &pod) {
			if err := o.client.Delete(ctx, &pod, client.Preconditions{UID: &pod.UID}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

// reviewWithPod returns when the session should be looked at again.
func (o *operator) reviewWithPod(ctx context.Context, runner *v1alpha1.ToolRunner, s *v1alpha1.ToolSession) (time.Duration, error) {
	// A claim may still be under way, and would only be slowed by the requests of a review.
	if age := time.Since(s.Status.LastUsed.Time); age < claimGrace {
		return claimGrace - age, nil
	}
	pod, err := o.podOf(ctx, s)
	if err != nil {
		return 0, err
	}
	if pod != nil && !s.Status.Shared && !belongsTo(pod, s) {
		pod = nil // A claim was cut off before it took its spare. The next one carries on.
	} else if pod == nil && s.Status.Phase == v1alpha1.SessionActive || pod != nil && runnerpod.IsLeaving(pod) {
		return 0, o.releaseLost(ctx, runner, s, pod)
	}

	before, timeout := s.DeepCopy(), runner.Spec.IdleTimeout()
	idle := observe(ctx, s, pod)
	if s.Spec.Name != "" && idle >= timeout {
		reason := fmt.Sprintf("the session was idle for %s", timeout)
		s.Status.Message = reason
		if s.Status.Volume != "" {
			return 0, o.release(ctx, s, true, filesKept(reason))
		}
		return 0, o.release(ctx, s, false, endNotice(runner, reason))
	}
	if s.Status.Message != before.Status.Message || !s.Status.LastUsed.Equal(&before.Status.LastUsed) {
		err = o.client.Update(ctx, s)
	}
	if s.Spec.Name == "" {
		return checkEvery, err
	}
	return min(checkEvery, timeout-idle), err
}

// observe brings a session's status up to date, and returns how long it has been idle.
func observe(ctx context.Context, s *v1alpha1.ToolSession, pod *corev1.Pod) time.Duration {
	idle := time.Since(s.Status.LastUsed.Time)
	if pod == nil {
		return idle
	}
	s.Status.Message = ""
	if _, cause := runnerpod.Problem(pod.Status); cause != "" && !runnerpod.IsReady(pod) && !runnerpod.IsStartingNormally(pod) {
		s.Status.Message = status.Clip("its pod " + cause)
	}
	address, _ := runnerpod.Address(pod)
	if address == "" {
		return idle
	}
	switch state, err := session.FetchState(ctx, address, s.Name); {
	case err == nil:
		// A status that changed with every look would wake the reconciler for another.
		if used := state.LastUsed.Truncate(time.Second); used.Sub(s.Status.LastUsed.Time) >= checkEvery/2 {
			s.Status.LastUsed = metav1.NewTime(used)
		}
		return state.Idle
	case !errors.Is(err, session.ErrUnknown) && runnerpod.IsReady(pod):
		// The session may be in use, and ending it would lose its files.
		s.Status.Message = "the operator cannot reach its pod, so the session is not ended when it is idle"
		return 0
	}
	return idle
}

func (o *operator) reviewWithoutPod(ctx context.Context, runner *v1alpha1.ToolRunner, s *v1alpha1.ToolSession) (time.Duration, error) {
	unused := time.Since(s.Status.LastUsed.Time)
	switch {
	case s.Spec.Name == "":
		return checkEvery, nil
	case s.Status.Phase == v1alpha1.SessionSuspended:
		retain := runner.Spec.Retain()
		if unused < retain {
			return retain - unused, nil
		}
		s.Status.Message = fmt.Sprintf("the session was not used for %s", retain)
		return 0, o.release(ctx, s, false, filesLost(s.Status.Message))
	}
	sinceEnd := unused - runner.Spec.IdleTimeout()
	if runner.Spec.Workspace.Storage != nil {
		sinceEnd = max(unused-runner.Spec.Retain(), min(sinceEnd, 0))
	}
	if s.Status.Notice == "" && sinceEnd >= 0 || sinceEnd >= keepEnded || sinceEnd >= keepEndedInCrowd && o.index.endedCount(s) > maxEnded {
		return 0, o.delete(ctx, s)
	}
	return keepEndedInCrowd, nil
}
