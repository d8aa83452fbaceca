package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ToolTierPolicy grants a set of Tools to the pods labelled
// toolcrib.dev/policy=<its name>, and says how much of each a model is shown.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=toolcrib,shortName=ttp
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Revision",type=integer,JSONPath=`.status.revision`
// +kubebuilder:printcolumn:name="Tools",type=integer,JSONPath=`.status.tools`
// +kubebuilder:printcolumn:name="Pinned",type=string,JSONPath=`.spec.pinnedRevision`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Digest",type=string,JSONPath=`.status.digest`,priority=1
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",message="name a policy with at most 40 characters and no dot"
type ToolTierPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec selects the tools and sets the tiers.
	Spec ToolTierPolicySpec `json:"spec"`

	// status names the revision being served, and its views.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status ToolTierPolicyStatus `json:"status,omitzero"`
}

// ToolTierPolicySpec selects tools and fits them to models.
//
// +kubebuilder:validation:XValidation:rule="!has(self.gateway) || !has(self.gateway.shared) || has(self.users)",message="gateway.shared needs users, or anyone who reached it could run tools"
type ToolTierPolicySpec struct {
	// selector picks the Tools, in this namespace, by their labels. {} picks them all.
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in (has(e.values) && size(e.values) > 0 ? ['In', 'NotIn'] : ['Exists', 'DoesNotExist']))",message="write the operator In or NotIn with values, or Exists or DoesNotExist without"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchLabels) || self.matchLabels.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && self.matchLabels[k].matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))",message="write matchLabels as a Tool's labels are written: a key such as team or example.com/team, and a value of at most 63 letters, digits, dashes, dots and underscores"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && (!has(e.values) || e.values.all(v, v.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))))",message="write the key and values of matchExpressions as a Tool's labels are written, with one value for each item of the list"
	// +kubebuilder:validation:XValidation:rule="(!has(self.matchLabels) || self.matchLabels.all(k, k.indexOf('/') <= 253)) && (!has(self.matchExpressions) || self.matchExpressions.all(e, e.key.indexOf('/') <= 253))",message="write at most 253 characters before the slash of a label's key"
	Selector metav1.LabelSelector `json:"selector"`

	// readOnly grants only the read-only tools among those selected.
	// +optional
	ReadOnly bool `json:"readOnly,omitempty"`

	// serviceAccountNames limits calls to pods that run under these accounts.
	// One of another namespace is written NAMESPACE/NAME. Without it, any pod of
	// this namespace or of an allowed one may call.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=317
	ServiceAccountNames []string `json:"serviceAccountNames,omitempty"`

	// allowedNamespaces picks, by their labels, the other namespaces whose pods may use the policy. {} picks them all.
	// +optional
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in (has(e.values) && size(e.values) > 0 ? ['In', 'NotIn'] : ['Exists', 'DoesNotExist']))",message="write the operator In or NotIn with values, or Exists or DoesNotExist without"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchLabels) || self.matchLabels.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && self.matchLabels[k].matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))",message="write matchLabels as a namespace's labels are written: a key such as team or example.com/team, and a value of at most 63 letters, digits, dashes, dots and underscores"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && (!has(e.values) || e.values.all(v, v.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))))",message="write the key and values of matchExpressions as a namespace's labels are written, with one value for each item of the list"
	// +kubebuilder:validation:XValidation:rule="(!has(self.matchLabels) || self.matchLabels.all(k, k.indexOf('/') <= 253)) && (!has(self.matchExpressions) || self.matchExpressions.all(e, e.key.indexOf('/') <= 253))",message="write at most 253 characters before the slash of a label's key"
	AllowedNamespaces *metav1.LabelSelector `json:"allowedNamespaces,omitempty"`

	// rules decide each call by its arguments. The first that matches decides, and with
	// none the call runs. They apply as they are now, even under a pin.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Rules []Rule `json:"rules,omitempty"`

	// rateLimits bound how often tools run, across all pods. A call must be within all that cover it.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	RateLimits []RateLimit `json:"rateLimits,omitempty"`

	// approvals configure the rules whose action is Ask.
	// +optional
	Approvals Approvals `json:"approvals,omitzero"`

	// audit configures the runners' audit log.
	// +optional
	Audit Audit `json:"audit,omitzero"`

	// users lets a call be made for a person, whose token the agent passes on.
	// +optional
	Users *Users `json:"users,omitempty"`

	// budgetPercent is the share of a model's context window that tool definitions may take.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +kubebuilder:default=25
	BudgetPercent int32 `json:"budgetPercent,omitempty"`

	// reservedTokens is taken off the budget, for tool guidance in the system prompt.
	// +optional
	// +kubebuilder:validation:Minimum=0
	ReservedTokens int32 `json:"reservedTokens,omitempty"`

	// maxTools limits how many tools are advertised, the gateway's own included.
	// The provider's limit applies in any case.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MaxTools int32 `json:"maxTools,omitempty"`

	// defaultContextWindow is the window of a model for which nobody stated one.
	// +optional
	// +kubebuilder:validation:Minimum=256
	// +kubebuilder:default=8192
	DefaultContextWindow int32 `json:"defaultContextWindow,omitempty"`

	// tiers give each tool's level by context window. A model gets the tier with
	// the highest minContextWindow that it reaches, or else the lowest. Without
	// tiers, levels follow priorities in three tiers: edge, standard (from
	// 16,384) and large (from 128,000).
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a.minContextWindow == b.minContextWindow))",message="give each tier its own minContextWindow"
	Tiers []Tier `json:"tiers,omitempty"`

	// models add to or override the built-in table. Each gets a view, whether or not a pod asks for it.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Models []Model `json:"models,omitempty"`

	// gateway configures the sidecar, for the pods that are made from now on, and any shared gateway.
	// +optional
	Gateway *Gateway `json:"gateway,omitempty"`

	// discovery adds models to the built-in keyword ranking.
	// +optional
	Discovery *Discovery `json:"discovery,omitempty"`

	// pinnedRevision pins the policy to an old revision, commands included: a
	// number in quotes, such as "7", or a digest. A tool is still offered only
	// while its Tool exists and is selected.
	// +optional
	// +kubebuilder:validation:MaxLength=71
	// +kubebuilder:validation:XValidation:rule="self.matches('^([1-9][0-9]{0,17}|sha256:[0-9a-f]{12,64})$')",message="write a revision's number in quotes, or sha256: and at least 12 digits of its digest"
	PinnedRevision string `json:"pinnedRevision,omitempty"`

	// revisionHistoryLimit is how many revisions are kept. A pinned one is kept besides.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +kubebuilder:default=20
	RevisionHistoryLimit int32 `json:"revisionHistoryLimit,omitempty"`
}

// Tier gives the tools' levels for a range of context windows.
//
// +kubebuilder:validation:XValidation:rule="!has(self.full) || !has(self.compact) || !self.full.exists(t, t in self.compact)",message="list a tool under full or compact, not both"
type Tier struct {
	// name is shown in manifests and by `toolcrib explain`.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=40
	Name string `json:"name"`

	// minContextWindow is the smallest window, in tokens, that gets this tier.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:default=0
	MinContextWindow int32 `json:"minContextWindow"`

	// full names the tools shown with their whole definition. A name that
	// matches no Tool is reported in status and otherwise ignored.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=128
	Full []ToolName `json:"full,omitempty"`

	// compact names the tools shown with shortened prose.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=128
	Compact []ToolName `json:"compact,omitempty"`

	// others is the level of every other tool. A Listed tool is only named, in discover_tools' description.
	// Listed and Hidden tools stay reachable through discovery.
	// ByPriority gives each the level that it has in the default tier for minContextWindow.
	// +optional
	// +kubebuilder:validation:Enum=Full;Compact;Stub;Listed;Hidden;ByPriority
	// +kubebuilder:default=Stub
	Others string `json:"others,omitempty"`
}

// Model states what the built-in table does not know of a model.
type Model struct {
	// name is what pods write in their toolcrib.dev/model annotation.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// contextWindow is the window, in tokens, with which the model is really served.
	// +optional
	// +kubebuilder:validation:Minimum=256
	ContextWindow int32 `json:"contextWindow,omitempty"`

	// format is the shape of tools.json. It defaults to the model's provider's, or else to openai.
	// +optional
	// +kubebuilder:validation:Enum=openai;openai-responses;azure;anthropic;gemini;bedrock;ollama;mcp
	Format string `json:"format,omitempty"`
}

// Gateway configures the sidecar in agent pods.
type Gateway struct {
	// enabled defaults to true. Without the gateway, pods get the files only.
	// +optional
	Enabled *bool `json:"enabled,omitempty"`

	// resources replaces the sidecar's requests and limits.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`

	// shared also runs the gateway as a Deployment, for clients outside the cluster. It needs users.
	// +optional
	Shared *SharedGateway `json:"shared,omitempty"`
}

// ToolTierPolicyStatus is what the policy serves.
type ToolTierPolicyStatus struct {
	CommonStatus `json:",inline"`

	// userKeys verify users' tokens, even while their provider is down.
	// +optional
	UserKeys *UserKeys `json:"userKeys,omitempty"`

	// revision is the number of the revision being served.
	// +optional
	Revision int64 `json:"revision,omitempty"`

	// digest identifies that revision's content, the same from files and from a cluster.
	// +optional
	// +kubebuilder:validation:MaxLength=71
	Digest string `json:"digest,omitempty"`

	// latestRevision differs from revision while the policy is pinned.
	// +optional
	LatestRevision int64 `json:"latestRevision,omitempty"`

	// tools is how many tools are granted.
	// +optional
	Tools int32 `json:"tools"`

	// views are those of spec.models and of running pods.
	// +optional
	// +listType=map
	// +listMapKey=configMap
	// +kubebuilder:validation:MaxItems=64
	Views []ViewStatus `json:"views,omitempty"`

	// warnings are problems that do not stop publishing, such as a tier that names no Tool.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=1024
	Warnings []string `json:"warnings,omitempty"`
}

// ViewStatus is what one model gets.
type ViewStatus struct {
	// configMap holds the view's tools.json and manifest.json, and can be mounted by hand.
	// +kubebuilder:validation:MaxLength=253
	ConfigMap string `json:"configMap"`
	// model is empty for pods that name none.
	// +optional
	Model string `json:"model,omitempty"`
	// contextWindow is the window that the view was fitted to.
	ContextWindow int32 `json:"contextWindow"`
	// format is the shape of tools.json.
	Format string `json:"format"`
	// tier is the tier that the window reaches.
	Tier string `json:"tier"`
	// budget is the most tokens that the view may cost.
	Budget int32 `json:"budget"`
	// tokens is what the view costs.
	Tokens int32 `json:"tokens"`
	// advertised is how many tools are in tools.json.
	Advertised int32 `json:"advertised"`
	// hidden is how many tools can be reached only through discovery.
	// +optional
	Hidden int32 `json:"hidden,omitempty"`
	// listed is how many of the hidden tools the model sees by name.
	// +optional
	Listed int32 `json:"listed,omitempty"`
	// demoted is how many tools the budget took below their tier's level.
	// +optional
	Demoted int32 `json:"demoted,omitempty"`
	// message says what was demoted or hidden.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
}

// ToolTierPolicyList is a list of ToolTierPolicies.
// +kubebuilder:object:root=true
type ToolTierPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ToolTierPolicy `json:"items"`
}
