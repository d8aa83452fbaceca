package approval

import (
	"context"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
)

const (
	// keepFor is how long after its expiry an approval can still be looked at.
	keepFor = time.Hour
	// notifyAgain is the wait after a webhook has failed.
	notifyAgain = 30 * time.Second
)

// Reconcile records an approval's phase, tells the approvers of it, and deletes it once it is old.
func (o *operator) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var a v1alpha1.ToolApproval
	if err := o.client.Get(ctx, request.NamespacedName, &a); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	now, before := time.Now(), a.Status
	wait := a.Spec.ExpiresAt.Sub(now)
	if wait <= -keepFor {
		return ctrl.Result{}, client.IgnoreNotFound(o.client.Delete(ctx, &a, client.Preconditions{UID: &a.UID}))
	} else if wait <= 0 {
		wait += keepFor
	}
	if a.Status.Phase = a.PhaseAt(now); a.Status.Phase == v1alpha1.ApprovalPending && !a.Status.Notified {
		wait = min(wait, o.notifyOnce(ctx, &a))
	}
	if a.Status != before {
		if err := o.client.Status().Update(ctx, &a); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
	}
	return ctrl.Result{RequeueAfter: wait}, nil
}

// notifyOnce records the outcome in the status, and returns when to look again.
func (o *operator) notifyOnce(ctx context.Context, a *v1alpha1.ToolApproval) time.Duration {
	var policy v1alpha1.ToolTierPolicy
	if o.client.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: a.Spec.Call.Policy}, &policy) != nil || policy.Spec.Approvals.Notify == nil {
		return notifyAgain
	}
	if !o.stateOf(&policy).notices.Allow() {
		return time.Second
	}
	err := o.notify(ctx, &policy, a)
	if a.Status.Notified, a.Status.Message = err == nil, ""; err != nil {
		a.Status.Message = status.Clip("the approvers have not been notified: " + err.Error())
		ctrl.LoggerFrom(ctx).Error(err, "Cannot notify the approvers")
	}
	return notifyAgain
}
