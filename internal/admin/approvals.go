package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// Approvals returns the namespace's approvals, the oldest first.
func (n *Namespace) Approvals(ctx context.Context) ([]v1alpha1.ToolApproval, error) {
	var list v1alpha1.ToolApprovalList
	err := n.List(ctx, &list)
	SortApprovals(list.Items)
	return list.Items, WithApproverRole(err)
}

// SortApprovals puts the oldest first.
func SortApprovals(approvals []v1alpha1.ToolApproval) {
	slices.SortStableFunc(approvals, func(a, b v1alpha1.ToolApproval) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
}

// Approval returns one approval. The UID may be empty.
func (n *Namespace) Approval(ctx context.Context, name string, uid types.UID) (*v1alpha1.ToolApproval, error) {
	a := &v1alpha1.ToolApproval{}
	return a, WithApproverRole(n.get(ctx, name, uid, a))
}

// WithApproverRole adds to a refusal the role that would have been allowed.
func WithApproverRole(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w (approvers need the role toolcrib-approver)", err)
	}
	return err
}

// User returns the name by which the cluster knows the person.
func (n *Namespace) User(ctx context.Context) (string, error) {
	var self authenticationv1.SelfSubjectReview
	if err := n.Client.Create(ctx, &self); err != nil {
		return "", fmt.Errorf("ask the cluster who you are: %w", err)
	}
	return self.Status.UserInfo.Username, nil
}

// Decide records a decision under the person's own name, and returns the approval as it then is. The UID may be empty.
func (n *Namespace) Decide(ctx context.Context, name string, uid types.UID, decision v1alpha1.Decision) (*v1alpha1.ToolApproval, error) {
	a, err := n.Approval(ctx, name, uid)
	if err != nil {
		return nil, err
	}
	if !IsPending(a) {
		return nil, fmt.Errorf("%s can no longer be decided: it is %s", name, DescribePhase(a))
	}
	if decision.By, err = n.User(ctx); err != nil {
		return nil, err
	}
	var change decisionPatch
	change.Metadata.UID, change.Spec.Decision = a.UID, decision
	patch, _ := json.Marshal(change) // Strings always encode.
	return a, WithApproverRole(n.Client.Patch(ctx, a, client.RawPatch(types.MergePatchType, patch)))
}

// decisionPatch is a merge patch. Its UID makes it fail if the name has gone to another approval.
type decisionPatch struct {
	Metadata struct {
		UID types.UID `json:"uid"`
	} `json:"metadata"`
	Spec struct {
		Decision v1alpha1.Decision `json:"decision"`
	} `json:"spec"`
}

// IsPending reports whether an approval can still be decided.
func IsPending(a *v1alpha1.ToolApproval) bool {
	return a.PhaseAt(time.Now()) == v1alpha1.ApprovalPending
}

// DescribePhase says what has come of an approval, and who decided it.
func DescribePhase(a *v1alpha1.ToolApproval) string {
	phase, decision := a.PhaseAt(time.Now()), a.Spec.Decision
	switch {
	case phase == v1alpha1.ApprovalPending:
		return fmt.Sprintf("%s, for %s more", phase, duration.HumanDuration(time.Until(a.Spec.ExpiresAt.Time)))
	case decision == nil:
		return string(phase)
	case phase == v1alpha1.ApprovalUsed || phase == v1alpha1.ApprovalExpired:
		return fmt.Sprintf("%s, after approval by %s", phase, decision.By)
	}
	return fmt.Sprintf("%s by %s", phase, decision.By)
}
