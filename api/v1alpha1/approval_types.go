package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ToolApproval is one call that waits for a person. The operator makes it when a rule's
// action is Ask, and a person sets spec.decision, as `toolcrib approve` does.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Tool",type=string,JSONPath=`.spec.call.tool`
// +kubebuilder:printcolumn:name="Rule",type=string,JSONPath=`.spec.call.rule`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Decided by",type=string,JSONPath=`.spec.decision.by`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.message`,priority=1
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.status) || !has(oldSelf.status.usedBy) || has(self.status) && has(self.status.usedBy) && self.status.usedBy == oldSelf.status.usedBy",message="an approval is used only once"
type ToolApproval struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec is the call, and the decision on it.
	Spec ToolApprovalSpec `json:"spec"`

	// status says what has come of it.
	// +optional
	Status ToolApprovalStatus `json:"status,omitzero"`
}

// ToolApprovalSpec is a call, and the decision on it.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.decision) || has(self.decision) && self.decision == oldSelf.decision",message="a decision is final"
type ToolApprovalSpec struct {
	// call is what is asked for.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the call cannot be edited: deny it instead"
	Call ApprovalCall `json:"call"`

	// expiresAt is when it can no longer be decided or used.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the expiry cannot be edited"
	ExpiresAt metav1.Time `json:"expiresAt"`

	// decision is absent until a person has made one.
	// +optional
	Decision *Decision `json:"decision,omitempty"`
}

// ApprovalCall is a call, as its runner and the operator have verified it.
type ApprovalCall struct {
	// policy is the caller's ToolTierPolicy.
	// +kubebuilder:validation:MaxLength=63
	Policy string `json:"policy"`

	// rule is the name of the rule that asks.
	// +kubebuilder:validation:MaxLength=63
	Rule string `json:"rule"`

	// message is that rule's.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Message string `json:"message,omitempty"`

	// serviceAccountName is the caller's account, as NAMESPACE/NAME if it is in another namespace.
	// +kubebuilder:validation:MaxLength=317
	ServiceAccountName string `json:"serviceAccountName"`

	// user is the person for whom the call is made, if any.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	User string `json:"user,omitempty"`

	// pod is the agent's pod that asked first, written in the same way.
	// +kubebuilder:validation:MaxLength=317
	Pod string `json:"pod"`

	// session is what the agent calls the session. A pod's own has no name.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Session string `json:"session,omitempty"`

	// sessionUID is the UID of the ToolSession, which alone can use the approval.
	// +kubebuilder:validation:MaxLength=128
	SessionUID string `json:"sessionUID"`

	// tool is the name by which the model calls it.
	// +kubebuilder:validation:MaxLength=64
	Tool string `json:"tool"`

	// digest identifies the tool's definition.
	// +kubebuilder:validation:MaxLength=71
	Digest string `json:"digest"`

	// arguments is the JSON that the tool will get, with sorted keys, and with an escape for each character that would not show.
	// +kubebuilder:validation:MaxLength=65536
	Arguments string `json:"arguments"`
}

// Decision is a person's answer.
type Decision struct {
	// approved is false to deny the call.
	Approved bool `json:"approved"`

	// by is the user who decides. The API server refuses any name but the user's own.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	By string `json:"by"`

	// reason is given to the model, if the call is denied.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Reason string `json:"reason,omitempty"`
}

// ApprovalPhase is the state of an approval.
// +kubebuilder:validation:Enum=Pending;Approved;Denied;Used;Expired
type ApprovalPhase string

// The phases of an approval.
const (
	ApprovalPending  ApprovalPhase = "Pending"
	ApprovalApproved ApprovalPhase = "Approved"
	ApprovalDenied   ApprovalPhase = "Denied"
	ApprovalUsed     ApprovalPhase = "Used"
	ApprovalExpired  ApprovalPhase = "Expired"
)

// PhaseAt returns the phase, without waiting for the operator to record it.
func (a *ToolApproval) PhaseAt(now time.Time) ApprovalPhase {
	switch decision := a.Spec.Decision; {
	case a.Status.UsedBy != "":
		return ApprovalUsed
	case decision != nil && !decision.Approved:
		return ApprovalDenied
	case !now.Before(a.Spec.ExpiresAt.Time):
		return ApprovalExpired
	case decision != nil:
		return ApprovalApproved
	}
	return ApprovalPending
}

// ToolApprovalStatus is written by the operator alone.
type ToolApprovalStatus struct {
	// phase is Pending, and then Approved or Denied. An approved call that has
	// been let through is Used. Expired says that time ran out before that.
	// +optional
	Phase ApprovalPhase `json:"phase,omitempty"`

	// usedBy identifies the one attempt that was let through.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	UsedBy string `json:"usedBy,omitempty"`

	// notified is true once the policy's webhook has taken the notification.
	// +optional
	Notified bool `json:"notified,omitempty"`

	// message says why it has not.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
}

// ToolApprovalList is a list of ToolApprovals.
// +kubebuilder:object:root=true
type ToolApprovalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ToolApproval `json:"items"`
}
