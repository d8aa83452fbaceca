package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/runnerpod"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/session"
)

const (
	// startTimeout is how long a claim waits for a pod that is starting, and
	// problemTimeout for one that has a problem, such as having no node yet.
	startTimeout   = 2 * time.Minute
	problemTimeout = 15 * time.Second
	// maxSteps ends a claim that keeps being undone, as when the agent's pod has gone.
	maxSteps = 100
)

// errAgain asks for another step, with the session as the last one left it.
var errAgain = errors.New("the session keeps changing: call again")

// busy is why a runner has no room for a session.
type busy string

func (b busy) Error() string { return string(b) }

// claim returns the ticket of a session, after giving it a pod if it has none.
// Each step makes one write or none, and any replica can carry on after any of them.
func (o *operator) claim(ctx context.Context, r request) (session.Claim, error) {
	s, err := o.readSession(ctx, o.client, r)
	for range maxSteps {
		var pod *corev1.Pod
		if err == nil {
			pod, err = o.step(ctx, r, s)
		}
		if reason, isBusy := errors.AsType[busy](err); isBusy {
			return session.Claim{Busy: string(reason)}, nil
		}
		switch {
		case err == nil:
			signed, err := ticketOf(s, pod).Sign(o.Key)
			return session.Claim{Ticket: signed, Starting: runnerpod.IsStarting(pod)}, err
		case errors.Is(err, errAgain):
			err = nil
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
			s, err = o.readSession(ctx, o.live, r)
		default:
			return session.Claim{}, err
		}
	}
	return session.Claim{}, errAgain
}

// readSession returns a session that is not stored yet if there is none.
func (o *operator) readSession(ctx context.Context, reader client.Reader, r request) (*v1alpha1.ToolSession, error) {
	s := &v1alpha1.ToolSession{}
	err := reader.Get(ctx, r.key(), s)
	// The cache may still hold a session that the gateway has just been refused.
	if err == nil && r.Known && reader != o.live {
		return o.readSession(ctx, o.live, r)
	}
	if !apierrors.IsNotFound(err) {
		return s, err
	}
	s = &v1alpha1.ToolSession{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.key().Namespace, Name: r.key().Name, Labels: map[string]string{v1alpha1.RunnerLabel: r.Runner}},
		Spec:       v1alpha1.ToolSessionSpec{Runner: r.Runner, Policy: r.pod.Policy, ServiceAccountName: r.pod.ServiceAccount, Name: r.Name},
		Status:     v1alpha1.ToolSessionStatus{Owner: r.pod.Policy + "/" + r.pod.ServiceAccount},
	}
	s.OwnerReferences = []metav1.OwnerReference{reference("ToolRunner", r.runner)}
	if user := r.pod.User; user.ID != "" {
		s.Spec.User, s.Spec.UserID, s.Status.Owner = user.Name, user.ID, r.pod.Policy+"/user:"+user.Name
	}
	if r.Name == "" {
		s.Spec.AgentName, s.Spec.AgentUID, s.Status.Owner = r.pod.Name, types.UID(r.pod.UID), "pod/"+r.pod.Name
	}
	if r.Name == "" && r.pod.Namespace == r.pod.PolicyNamespace {
		// The garbage collector ends a pod's own session with the pod. It cannot for one of another namespace, so the reconciler does.
		s.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: r.pod.Name, UID: s.Spec.AgentUID}}
	}
	if earlier, deleted := o.index.deleted.Get(r.key()); deleted || r.Known {
		s.Status.Notice = cmp.Or(earlier, endNotice(r.runner, "the session was ended"))
	}
	return s, nil
}

func reference(kind string, owner client.Object) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID()}
}

// step returns the session's pod once it can be called, or else brings it one write nearer to that.
func (o *operator) step(ctx context.Context, r request, s *v1alpha1.ToolSession) (*corev1.Pod, error) {
	runner := r.runner
	if s.Status.PodName == "" {
		if r.ForLink {
			return nil, call.ErrNotLinked
		}
		if err := o.index.admit(s, runner.Spec.MaxSessions(), r.userSessions()); err != nil {
			return nil, err
		}
		return o.assign(ctx, runner, s)
	}
	pod, err := o.podOf(ctx, s)
	switch {
	case err != nil:
		return nil, err
	case pod == nil && s.Status.Phase == v1alpha1.SessionPending:
		return o.createPod(ctx, runner, s)
	case pod != nil && !s.Status.Shared && !belongsTo(pod, s):
		return o.adopt(ctx, s, pod)
	case pod == nil || runnerpod.IsLeaving(pod):
		return nil, cmp.Or(o.releaseLost(ctx, runner, s, pod), errAgain)
	case runnerpod.CannotStart(pod) && pod.Labels[runnerpod.TemplateLabel] != runnerpod.Digest(runner):
		// The runner has been edited since, which may be the fix. The pod has no files to lose.
		return nil, cmp.Or(o.release(ctx, s, hasFiles(s), s.Status.Notice), errAgain)
	case s.Status.Shared && !runnerpod.IsReady(pod):
		if others, _ := o.unclaimed(ctx, runner, s); len(others) > 0 && runnerpod.IsReady(&others[0]) {
			return nil, cmp.Or(o.releaseLost(ctx, runner, s, pod), errAgain)
		}
	}
	return o.await(ctx, s, pod)
}

// assign names the pod that an admitted session means to have, and then gets it.
func (o *operator) assign(ctx context.Context, runner *v1alpha1.ToolRunner, s *v1alpha1.ToolSession) (*corev1.Pod, error) {
	pod, err := o.choose(ctx, runner, s)
	if err == nil {
		s.Status.LastUsed, s.Status.Message = metav1.Now(), ""
		if s.UID == "" {
			err = o.client.Create(ctx, s)
		} else {
			err = o.client.Update(ctx, s)
		}
	}
	switch {
	case err != nil:
		o.index.withdraw(s)
		if pod != nil {
			o.index.reserved.Remove(pod.UID)
		}
		return nil, err
	case pod == nil:
		return o.createPod(ctx, runner, s)
	case s.Status.Shared:
		return pod, nil
	}
	return o.adopt(ctx, s, pod)
}

// await waits until the pod has an address and a key. The gateway then waits
// for it to listen, which the kubelet would take a second or two longer to report.
func (o *operator) await(ctx context.Context, s *v1alpha1.ToolSession, pod *corev1.Pod) (*corev1.Pod, error) {
	started := time.Now()
	for healthy, seen := started, false; ; {
		reason, cause := runnerpod.Problem(pod.Status)
		if reason == "" || reason == runnerpod.Starting {
			if address, _ := runnerpod.Address(pod); address != "" {
				return pod, o.recordStarted(ctx, s, pod)
			}
			healthy = time.Now()
		}
		if time.Since(healthy) > problemTimeout || time.Since(started) > startTimeout {
			return nil, call.Errorf(call.Unavailable, "the call did not run, because the session's pod %s %s", pod.Name, cmp.Or(cause, "has not started"))
		}
		if err := pause(ctx, started); err != nil {
			return nil, err
		}
		var cached corev1.Pod
		// A pod that was just made is not in the cache yet. Its status is only read, so it is not copied.
		if err := o.RunnerPods.Get(ctx, client.ObjectKeyFromObject(pod), &cached, client.UnsafeDisableDeepCopy); err == nil && !runnerpod.IsLeaving(&cached) {
			pod, seen = &cached, true
		} else if err == nil || seen {
			return nil, errAgain
		}
	}
}

// pause spaces a waiting claim's looks at the cache. They grow rarer, since pods start slowly when many claims are waiting.
func pause(ctx context.Context, started time.Time) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(max(10*time.Millisecond, time.Since(started)/50)):
		return nil
	}
}

func ticketOf(s *v1alpha1.ToolSession, pod *corev1.Pod) session.Ticket {
	address, key := runnerpod.Address(pod)
	return session.Ticket{
		Key: s.Name, Name: s.Spec.Name, ID: fmt.Sprintf("%s/%d", s.UID, s.Status.Starts), Address: address, PodKey: key, Notice: s.Status.Notice,
		Owner:    session.Owner{Policy: s.Spec.Policy, ServiceAccount: s.Spec.ServiceAccountName, Pod: string(s.Spec.AgentUID), User: s.Spec.UserID},
		UserName: s.Spec.User,
	}
}
