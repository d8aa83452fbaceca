package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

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
func (p *pass) report(ctx context.Context, failure error) error {
	after := p.policy.DeepCopy()
	s := &after.Status
	s.LatestRevision = max(s.LatestRevision, p.standing.Latest.Number)
	p.outcome(failure).Record(&s.CommonStatus, after.Generation)
	if b := p.published; b != nil {
		s.Revision, s.Digest, s.Tools = p.standing.Served.Number, p.standing.Served.Digest, int32(b.tools)
		s.Views = nil
		for _, view := range b.views {
			s.Views = append(s.Views, view.Status)
		}
		s.Warnings = p.warnings(b)
		b.embedding.report(after, b.unshipped)
	}
	p.reportPin(after)
	if err := status.Write(ctx, p.client, p.policy, after); err != nil {
		return err
	}
	measure(p.policy, after)
	p.announce(after)
	return nil
}

func (p *pass) outcome(failure error) status.Outcome {
	v, served := p.memo.verdict, p.standing.Served
	still := "Nothing is served yet"
	if p.published != nil {
		still = fmt.Sprintf("Revision %d is still served, with the %d tools that are still selected", served.Number, p.published.tools)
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
	case v.generation != p.policy.Generation:
		return status.Waiting("Settling", "Waiting for a burst of edits to end.")
	case v.invalid != nil:
		return stalled("Invalid", v.invalid)
	case p.standing.PinError != nil:
		return stalled("PinNotFound", p.standing.PinError)
	case v.tooLarge != nil:
		return stalled("TooLarge", fmt.Errorf("%w: select fewer Tools", v.tooLarge))
	case served.Content == nil:
		return status.Waiting("Settling", "Waiting for the next revision.")
	case p.memo.built.err != nil:
		return status.Stalled("ViewFailed", p.memo.built.err.Error())
	}
	return status.Ready("Published", fmt.Sprintf("Revision %d is served.", served.Number))
}

func (p *pass) reportPin(policy *v1alpha1.ToolTierPolicy) {
	s := &policy.Status
	switch {
	case policy.Spec.PinnedRevision == "":
		meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionPinned)
	case p.standing.PinError != nil:
		status.SetCondition(&s.CommonStatus, v1alpha1.ConditionPinned, false, "PinNotFound", p.standing.PinError.Error())
	case p.published != nil:
		status.SetCondition(&s.CommonStatus, v1alpha1.ConditionPinned, true, "Pinned", fmt.Sprintf(
			"Held at revision %d, and the latest is %d. Remove spec.pinnedRevision to follow edits.", s.Revision, s.LatestRevision))
	}
}

func (p *pass) warnings(b *built) []string {
	warnings := slices.Concat(p.plan.warnings(), b.warnings)
	for _, problem := range p.memo.verdict.problems {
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

// announce compares with the last status, so that no pass and no restart repeats an Event.
func (p *pass) announce(after *v1alpha1.ToolTierPolicy) {
	was, is := &p.policy.Status, &after.Status
	emit := func(related runtime.Object, kind, reason, note string) {
		p.events.Eventf(after, related, kind, reason, "Publish", "%s", status.Clip(note))
	}
	if is.Revision != was.Revision {
		emit(nil, corev1.EventTypeNormal, "Published", fmt.Sprintf("Serving revision %d, with %d tools.", is.Revision, is.Tools))
	}
	if stalled := meta.FindStatusCondition(is.Conditions, v1alpha1.ConditionStalled); stalled != nil {
		if earlier := meta.FindStatusCondition(was.Conditions, v1alpha1.ConditionStalled); earlier == nil || earlier.Reason != stalled.Reason {
			emit(nil, corev1.EventTypeWarning, stalled.Reason, stalled.Message)
		}
	}
	if p.published == nil {
		return
	}
	if len(p.plan.waiting) > 0 && !slices.ContainsFunc(was.Warnings, isTooManyViews) {
		emit(nil, corev1.EventTypeWarning, "TooManyViews", is.Warnings[0])
	}
	for _, view := range p.published.views {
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
