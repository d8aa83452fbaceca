package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ToolName is what the model, tiers and folds call a tool. Every provider accepts such a name.
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`
type ToolName string

// SecretKey selects one key of a Secret in the same namespace.
type SecretKey struct {
	// name is the Secret's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// key is the key within the Secret.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key"`
}

// CommonStatus follows the kstatus conventions.
type CommonStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// It is -1 until the operator has seen the resource, which kstatus would otherwise take for ready.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions always include Ready, whose message says what to fix when it is false.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// The types of conditions.
const (
	// ConditionReady is true when the resource's latest spec is in force.
	ConditionReady = "Ready"
	// ConditionReconciling is present while the operator waits for something that should come by itself.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present when only an edit can help.
	ConditionStalled = "Stalled"
	// ConditionPinned is present on a policy that is held at an old revision.
	ConditionPinned = "Pinned"
	// ConditionLandlock says whether the kernels of a runner's pods confine its commands.
	ConditionLandlock = "Landlock"
	// ConditionRestartNeeded is present on a runner while it, or an agent of its namespace, has pods that cannot talk to this release's.
	ConditionRestartNeeded = "RestartNeeded"
	// ConditionEmbedded is present on a policy with embeddings, and true when every tool has its own.
	ConditionEmbedded = "Embedded"
)
