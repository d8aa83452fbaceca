package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// maxWarnings is the most that a policy's status holds.
const maxWarnings = 32

// report writes the policy's status, and then the Events for what changed in it.
func (r *reconciliation) report(ctx context.Context, failure error) error {
	after := r.policy.DeepCopy()
	s := &after.Status
	s.LatestRevision = max(s.LatestRevision, r.revisions.Latest.Number)
	r.outcome(failure).Record(&s.CommonStatus, after.Generation)
	if files := &r.state.files; r.published {
		s.Revision, s.Digest, s.Tools = r.revisions.Served.Number, r.revisions.Served.Digest, int32(files.tools)
		s.Views = nil
		for _, view := range files.views {
			s.Views = append(s.Views, view.Status)
		}
		s.Warnings = r.warnings()
		files.embeddings.report(after, files.vectorsError)
	}
	r.reportPin(after)
	if err := status.Write(ctx, r.client, r.policy, after); err != nil {
		return err
	}
	setGauges(r.policy, after)
	r.recordEvents(after)
	return nil
}

func (r *reconciliation) outcome(failure error) status.Outcome {
	state, served := r.state, r.revisions.Served
	still := "Nothing is served yet"
	if r.published {
		still = fmt.Sprintf("Revision %d is still served, with the %d tools that are still selected", served.Number, state.files.tools)
	}
	stalled := func(reason string, err error) status.Outcome {
		return status.Stalled(reason, fmt.Sprintf("%v. %s.", err, still))
	}
	switch {
	case failure != nil && !needsAnEdit(failure):
		return status.Waiting("Retrying", failure.Error())
	case errors.Is(failure, snapshot.ErrTooLarge):
		return status.Stalled("TooLarge", failure.Error()+": spread the tools over more runners")
	case failure != nil:
		return status.Stalled("NameTaken", failure.Error())
	case state.revised != r.policy.Generation:
		return status.Waiting("Settling", "Waiting for a burst of edits to end.")
	case state.rejected != nil && !errors.Is(state.rejected, snapshot.ErrTooLarge):
		return stalled("Invalid", state.rejected)
	case r.revisions.PinError != nil:
		return stalled("PinNotFound", r.revisions.PinError)
	case state.rejected != nil:
		return stalled("TooLarge", state.rejected)
	case served.Content == nil:
		return status.Waiting("Settling", "Waiting for the next revision.")
	case state.files.err != nil:
		return status.Stalled("ViewFailed", state.files.err.Error())
	case r.policy.Spec.Users != nil && r.policy.KnownUserKeys() == "":
		message := "Waiting for the keys of the users' issuer."
		if fetch := meta.FindStatusCondition(r.policy.Status.Conditions, v1alpha1.ConditionUserKeys); fetch != nil && fetch.Status == metav1.ConditionFalse {
			message = fetch.Message
		}
		return status.Waiting("NoUserKeys", message)
	}
	return status.Ready("Published", fmt.Sprintf("Revision %d is served.", served.Number))
}

func (r *reconciliation) reportPin(policy *v1alpha1.ToolTierPolicy) {
	s := &policy.Status
	switch {
	case policy.Spec.PinnedRevision == "":
		meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionPinned)
	case r.revisions.PinError != nil:
		status.SetCondition(&s.CommonStatus, v1alpha1.ConditionPinned, false, "PinNotFound", r.revisions.PinError.Error())
	case r.published:
		status.SetCondition(&s.CommonStatus, v1alpha1.ConditionPinned, true, "Pinned", fmt.Sprintf(
			"Held at revision %d, and the latest is %d. Remove spec.pinnedRevision to follow edits.", s.Revision, s.LatestRevision))
	}
}

func (r *reconciliation) warnings() []string {
	warnings := r.plan.warnings()
	if err := r.state.files.vectorsError; err != nil {
		warnings = append(warnings, err.Error())
	}
	for _, notice := range r.state.files.notices {
		warnings = append(warnings, notice.Message)
	}
	for _, problem := range r.state.problems {
		warnings = append(warnings, fmt.Sprintf("Tool %s: %s", problem.Resource, problem.Message))
	}
	if len(warnings) > maxWarnings {
		more := len(warnings) - (maxWarnings - 1)
		warnings = append(warnings[:maxWarnings-1], fmt.Sprintf("and %d more: run toolcrib lint to see them all", more))
	}
	for i, warning := range warnings {
		warnings[i] = status.Clip(warning)
	}
	return warnings
}

// recordEvents compares with the last status, so that neither a reconcile nor a restart repeats an Event.
func (r *reconciliation) recordEvents(after *v1alpha1.ToolTierPolicy) {
	was, is := &r.policy.Status, &after.Status
	emit := func(related runtime.Object, kind, reason, note string) {
		r.events.Eventf(after, related, kind, reason, "Publish", "%s", status.Clip(note))
	}
	if is.Revision != was.Revision {
		emit(nil, corev1.EventTypeNormal, "Published", fmt.Sprintf("Serving revision %d, with %d tools.", is.Revision, is.Tools))
	}
	if stalled := meta.FindStatusCondition(is.Conditions, v1alpha1.ConditionStalled); stalled != nil {
		if earlier := meta.FindStatusCondition(was.Conditions, v1alpha1.ConditionStalled); earlier == nil || earlier.Reason != stalled.Reason {
			emit(nil, corev1.EventTypeWarning, stalled.Reason, stalled.Message)
		}
	}
	if !r.published {
		return
	}
	if len(r.plan.waiting) > 0 && !slices.Contains(was.Warnings, tooManyViews) {
		emit(nil, corev1.EventTypeWarning, "TooManyViews", strings.Join(r.plan.warnings(), ". "))
	}
	for _, view := range r.state.files.views {
		v := view.Status
		if earlier, _ := findView(was.Views, v.ConfigMap); v.Message == "" || v.Message == earlier.Message {
			continue
		}
		kind, reason := corev1.EventTypeNormal, "ToolsDemoted"
		if len(view.CriticalDemoted) > 0 {
			kind, reason = corev1.EventTypeWarning, "CriticalToolDemoted"
		}
		// Without a related object, the recorder would merge the views' Events into one.
		related := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: after.Namespace, Name: v.ConfigMap}}
		emit(related, kind, reason, fmt.Sprintf("To fit %d tokens for %s (window %d): %s",
			v.Budget, cmp.Or(v.Model, "pods that name no model"), v.ContextWindow, v.Message))
	}
}

func findView(views []v1alpha1.ViewStatus, configMap string) (v1alpha1.ViewStatus, bool) {
	index := slices.IndexFunc(views, func(v v1alpha1.ViewStatus) bool { return v.ConfigMap == configMap })
	if index < 0 {
		return v1alpha1.ViewStatus{}, false
	}
	return views[index], true
}
