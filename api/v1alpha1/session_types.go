package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ToolSession is one conversation's or task's use of a ToolRunner. The operator
// makes it at the session's first call. Deleting it ends the session.
//
// Its status is not a subresource, so that one write can make a session and name its pod.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=toolcrib
// +kubebuilder:printcolumn:name="Runner",type=string,JSONPath=`.spec.runner`
// +kubebuilder:printcolumn:name="Session",type=string,JSONPath=`.spec.name`
// +kubebuilder:printcolumn:name="Owner",type=string,JSONPath=`.status.owner`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Pod",type=string,JSONPath=`.status.podName`
// +kubebuilder:printcolumn:name="Last used",type=date,JSONPath=`.status.lastUsed`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.message`,priority=1
type ToolSession struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec says whose session it is.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a session cannot change hands: delete it instead"
	Spec ToolSessionSpec `json:"spec"`

	// status says where the session is.
	// +optional
	Status ToolSessionStatus `json:"status,omitzero"`
}

// ToolSessionSpec identifies a session.
type ToolSessionSpec struct {
	// runner is the ToolRunner.
	// +kubebuilder:validation:MaxLength=63
	Runner string `json:"runner"`

	// policy is the ToolTierPolicy of the pods that may use the session.
	// +kubebuilder:validation:MaxLength=63
	Policy string `json:"policy"`

	// serviceAccountName is the account of those pods, as NAMESPACE/NAME if they are in another namespace.
	// +kubebuilder:validation:MaxLength=317
	ServiceAccountName string `json:"serviceAccountName"`

	// user is the person whose session it is, if any, by the name that they had when it was made.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	User string `json:"user,omitempty"`

	// userID is a hash of that user's issuer and subject, which never change.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	UserID string `json:"userID,omitempty"`

	// name is what the agent calls the session. A pod's own session has none.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Name string `json:"name,omitempty"`

	// agentName is the pod whose own session this is, written in the same way.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	AgentName string `json:"agentName,omitempty"`

	// agentUID is that pod's UID.
	// +optional
	AgentUID types.UID `json:"agentUID,omitempty"`
}

// SessionPhase is the state of a session.
// +kubebuilder:validation:Enum=Pending;Active;Suspended;Ended
type SessionPhase string

// The phases of a session.
const (
	// SessionPending has a pod that is still being made.
	SessionPending SessionPhase = "Pending"
	SessionActive  SessionPhase = "Active"
	// SessionSuspended has files and no pod.
	SessionSuspended SessionPhase = "Suspended"
	// SessionEnded is kept for a while, to tell the model what it has lost.
	SessionEnded SessionPhase = "Ended"
)

// ToolSessionStatus is written by the operator alone.
type ToolSessionStatus struct {
	// phase is Pending while the pod starts, then Active. A Suspended session has
	// files and no pod, and an Ended one has neither. The next call makes either Active again.
	// +optional
	Phase SessionPhase `json:"phase,omitempty"`

	// owner is the agent's pod, or for a named session its policy and its user or service account.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Owner string `json:"owner,omitempty"`

	// podName is the runner pod that serves the session.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	PodName string `json:"podName,omitempty"`

	// starts counts the times that the session has been given a pod.
	// +optional
	Starts int32 `json:"starts,omitempty"`

	// shared is true if that pod serves other sessions too.
	// +optional
	Shared bool `json:"shared,omitempty"`

	// volume is the PersistentVolumeClaim that the session has to itself, with the runner's storage.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Volume string `json:"volume,omitempty"`

	// directory is the session's own on the runner's claim, with claimName.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Directory string `json:"directory,omitempty"`

	// lastUsed is when the session last had a call, to within a minute.
	// +optional
	LastUsed metav1.Time `json:"lastUsed,omitzero"`

	// notice tells the model, once, what the session has lost and why.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Notice string `json:"notice,omitempty"`

	// message says what the session is waiting for, or why it has no pod.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
}

// ToolSessionList is a list of ToolSessions.
// +kubebuilder:object:root=true
type ToolSessionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ToolSession `json:"items"`
}
