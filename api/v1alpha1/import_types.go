package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The ways in which an import takes its source's changes.
const (
	UpdatesReview    = "Review"
	UpdatesAutomatic = "Automatic"
)

// Import says which Tools the operator makes of a runner's source, and how they follow it.
type Import struct {
	// labels are put on every Tool, for policies to select.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Labels map[string]string `json:"labels,omitempty"`

	// prefix is put before every name, to keep two sources' tools apart: gh makes gh_create_issue of create_issue.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_-]*$`
	Prefix string `json:"prefix,omitempty"`

	// group is every tool's group. Without it a tool has the one that its source gives it, or else the prefix or the runner's name.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Group string `json:"group,omitempty"`

	// include has patterns of the source's names, such as get_*. Without it, every tool is included.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=256
	Include []string `json:"include,omitempty"`

	// exclude has patterns of the source's names to leave out, even if they are included.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=256
	Exclude []string `json:"exclude,omitempty"`

	// overrides set fields of the Tools that they match. All that match apply, in order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	Overrides []ImportOverride `json:"overrides,omitempty"`

	// updates is Review, which holds whatever is new or changed after the first
	// listing until accept names it, or Automatic. It defaults to Review.
	// +optional
	// +kubebuilder:validation:Enum=Review;Automatic
	Updates string `json:"updates,omitempty"`

	// accept is the digest of the listing that a person has reviewed, as `toolcrib review` prints it.
	// Setting it back to an earlier value brings back the definitions that were accepted then.
	// +optional
	// +kubebuilder:validation:MaxLength=71
	// +kubebuilder:validation:Pattern=`^sha256:[0-9a-f]{64}$`
	Accept string `json:"accept,omitempty"`

	// interval is how often the source is listed. It defaults to 1m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="write a duration of at least a second, such as 10m"
	Interval *metav1.Duration `json:"interval,omitempty"`
}

// ImportOverride sets fields of some imported Tools. Each is as in a Tool's spec, and one that is left out is not changed.
type ImportOverride struct {
	// match is a pattern of the source's names, such as delete_*.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Match string `json:"match"`

	// labels are added to the import's.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Labels map[string]string `json:"labels,omitempty"`

	// priority decides which tools a small model is shown.
	// +optional
	// +kubebuilder:validation:Enum=Critical;High;Medium;Low
	Priority string `json:"priority,omitempty"`

	// group replaces the tool's group.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Group string `json:"group,omitempty"`

	// description replaces the source's.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	Description string `json:"description,omitempty"`

	// summary is the description at the Compact and Stub levels.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Summary string `json:"summary,omitempty"`

	// readOnly replaces what the source claims.
	// +optional
	ReadOnly *bool `json:"readOnly,omitempty"`

	// keywords help discovery find the tool.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=128
	Keywords []string `json:"keywords,omitempty"`

	// arguments can fix a parameter's value, and say how strictly a call is checked.
	// +optional
	Arguments *Arguments `json:"arguments,omitempty"`

	// jq is a filter that trims each successful result.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	JQ string `json:"jq,omitempty"`
}

// ImportStatus is what came of a runner's import.
type ImportStatus struct {
	// accepted is the digest of the listing that the Tools are made of.
	// +optional
	Accepted string `json:"accepted,omitempty"`

	// listed is the digest of the source's latest listing.
	// +optional
	Listed string `json:"listed,omitempty"`

	// tools is how many Tools the import has made.
	// +optional
	Tools int32 `json:"tools"`

	// held is how many changes wait for review.
	// +optional
	Held int32 `json:"held"`

	// skipped names the first tools of which no Tool was made, each with the reason.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=33
	Skipped []string `json:"skipped,omitempty"`

	// instructions are the MCP server's, as they were accepted. Policies give them to agents.
	// +optional
	// +kubebuilder:validation:MaxLength=16384
	Instructions string `json:"instructions,omitempty"`
}

// The conditions of a runner that has a server.
const (
	// ConditionListed is true when the server last answered, and any import is in force.
	ConditionListed = "Listed"
	// ConditionHeld is present while changes wait for review.
	ConditionHeld = "Held"
)

// The reasons of ConditionListed that only an edit can help.
const (
	ReasonInvalidImport = "InvalidImport"
	ReasonNotAccepted   = "NotAccepted"
)

// HasServer reports whether the runner has a server for the operator to ask. One that is called
// only as a user is not asked unless an import needs it, since the runner may have no token of its own.
func (s *ToolRunnerSpec) HasServer() bool {
	canAsk := func(auth UpstreamAuth) bool { return s.Import != nil || !auth.OAuth.Exchanges() }
	return s.MCPServer != nil && canAsk(s.MCPServer.UpstreamAuth) || s.HTTP != nil && canAsk(s.HTTP.UpstreamAuth)
}

// ListingInterval returns how often the runner's server is listed.
func (s *ToolRunnerSpec) ListingInterval() time.Duration {
	if s.Import == nil || s.Import.Interval == nil {
		return time.Minute
	}
	return s.Import.Interval.Duration
}

// Instructions returns the accepted instructions of the runner's MCP server, if it has any.
func (r *ToolRunner) Instructions() string {
	if r.Spec.Import == nil || r.Status.Import == nil {
		return ""
	}
	return r.Status.Import.Instructions
}
