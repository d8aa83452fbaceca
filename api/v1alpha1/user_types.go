package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Users says whose tokens a policy takes. They are JWTs from an OpenID Connect provider.
type Users struct {
	// issuer is the provider's URL, exactly as its tokens give it. The operator
	// fetches its keys, so the operator's installer must allow its host.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@?# ]+(/[^?# ]*)?$')",message="write an http or https URL with no user, password or query"
	Issuer string `json:"issuer"`

	// audience must be among a token's audiences.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	Audience string `json:"audience"`

	// groups admits only the members of any of these. Without it, every user of the provider is admitted.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	Groups []string `json:"groups,omitzero"`

	// required refuses a call that is made for no user.
	// +optional
	Required bool `json:"required,omitempty"`

	// usernameClaim names a user in rules, logs and commands. It defaults to sub.
	// Choose only a claim that users cannot set for themselves.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	UsernameClaim string `json:"usernameClaim,omitempty"`

	// groupsClaim lists a user's groups. It defaults to groups, and may be a path, such as realm_access.roles.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	GroupsClaim string `json:"groupsClaim,omitempty"`

	// maxSessions is how many sessions with a pod one user may have on each runner.
	// It defaults to a quarter of the runner's workspace.maxSessions.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MaxSessions int32 `json:"maxSessions,omitempty"`

	// keysURL is the provider's JWK set. It defaults to the one in the issuer's discovery document.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@]+(/.*)?$')",message="write an http or https URL with no user or password"
	KeysURL string `json:"keysURL,omitempty"`

	// caBundle is the PEM of authorities that are trusted besides the public ones.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	CABundle string `json:"caBundle,omitempty"`
}

// UserKeys are the public keys of a provider, as the operator last fetched them.
type UserKeys struct {
	// issuer is the provider whose keys they are.
	// +kubebuilder:validation:MaxLength=2048
	Issuer string `json:"issuer"`

	// keys is a JWK set.
	// +kubebuilder:validation:MaxLength=65536
	Keys string `json:"keys"`
}

// ConditionUserKeys is present on a policy with users, and says whether the last fetch of their provider's keys worked.
const ConditionUserKeys = "UserKeys"

// KnownUserKeys returns the keys of the provider that the policy names now, or "".
func (p *ToolTierPolicy) KnownUserKeys() string {
	if users, known := p.Spec.Users, p.Status.UserKeys; users != nil && known != nil && known.Issuer == users.Issuer {
		return known.Keys
	}
	return ""
}

// SharedGateway is a gateway of its own, for clients outside the cluster. Each of its requests needs a user's token.
type SharedGateway struct {
	// url is where clients reach it, through your Ingress or HTTPRoute. It has no path, and they connect to URL/mcp.
	// +kubebuilder:validation:MaxLength=300
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://([a-z0-9.-]+|[[][0-9a-f:]+[]])(:[0-9]+)?/?$')",message="write a URL in lower case with no path, such as https://tools.example.com"
	URL string `json:"url"`

	// replicas is the number of its pods. Between edits of this, an autoscaler may set the Deployment's.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:default=2
	Replicas *int32 `json:"replicas,omitempty"`

	// scopes are those that clients are told to ask the provider for.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:Pattern=`^[!#-\[\]-~]+$`
	Scopes []string `json:"scopes,omitempty"`

	// resources replaces each pod's requests and limits.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
}

// ConditionSharedGateway is present on a policy with a shared gateway, and says whether that serves.
const ConditionSharedGateway = "SharedGateway"

// SharedGatewayLabel marks the pods of a shared gateway, which the webhook leaves alone, and names their policy.
const SharedGatewayLabel = "toolcrib.dev/shared-gateway"

// SharedGatewayName names the Deployment, the Service and the service account of a policy's shared gateway.
func SharedGatewayName(policy string) string { return "toolcrib-gateway-" + policy }

// SharedGateway returns nil for a policy that has none, or that lacks the users without whom it must not run.
func (p *ToolTierPolicy) SharedGateway() *SharedGateway {
	if p.Spec.Gateway == nil || p.Spec.Users == nil {
		return nil
	}
	return p.Spec.Gateway.Shared
}
