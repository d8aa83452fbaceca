package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ToolPattern is a tool's name, in which * stands for any characters.
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_*-]+$`
type ToolPattern string

// Rule decides the calls that it matches.
type Rule struct {
	// name is shown to the model, to approvers and in the audit log.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][A-Za-z0-9_.-]*$`
	Name string `json:"name"`

	// tools are the names of the tools that the rule covers, in which * stands for any characters. Without them, it covers all.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Tools []ToolPattern `json:"tools,omitempty"`

	// when is a CEL condition over args, tool and caller. Without it, the rule
	// matches every call of its tools. A condition that fails denies the call.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	When string `json:"when,omitempty"`

	// action is Allow, Deny, or Ask, which waits for a person's approval.
	// +kubebuilder:validation:Enum=Allow;Deny;Ask
	Action string `json:"action"`

	// message tells the model why a call is denied, or an approver why they are asked.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Message string `json:"message,omitempty"`
}

// RateLimit bounds the calls of some tools, counted together.
type RateLimit struct {
	// tools are the names of the tools that count, in which * stands for any characters. Without them, all do.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Tools []ToolPattern `json:"tools,omitempty"`

	// calls is the most that may start in any period of the length per.
	// +kubebuilder:validation:Minimum=1
	Calls int32 `json:"calls"`

	// per is that period.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('744h')",message="write a duration from 1s to 744h, such as 1m"
	Per metav1.Duration `json:"per"`

	// by says who has a count of their own: each Session, each User (or for a call
	// with none, the agent's service account), or the whole Policy.
	// +optional
	// +kubebuilder:validation:Enum=Session;User;Policy
	// +kubebuilder:default=Policy
	By string `json:"by,omitempty"`
}

// Approvals configure the rules whose action is Ask.
type Approvals struct {
	// wait is how long a call waits for a decision before it answers pendingApproval. It defaults to 45s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s') && duration(self) <= duration('10m')",message="write a duration from 0s to 10m, such as 45s"
	Wait *metav1.Duration `json:"wait,omitempty"`

	// expires is how long after the first call an approval can be decided and used. It defaults to 1h.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1m') && duration(self) <= duration('168h')",message="write a duration from 1m to 168h, such as 1h"
	Expires *metav1.Duration `json:"expires,omitempty"`

	// notify names a webhook that is told of each new approval.
	// +optional
	Notify *Notify `json:"notify,omitempty"`
}

// WaitTime returns wait, or its default.
func (a Approvals) WaitTime() time.Duration {
	if a.Wait == nil {
		return 45 * time.Second
	}
	return a.Wait.Duration
}

// Lifetime returns expires, or its default.
func (a Approvals) Lifetime() time.Duration {
	if a.Expires == nil {
		return time.Hour
	}
	return a.Expires.Duration
}

// Notify is a webhook that takes messages as Slack's incoming webhooks do. The operator's installer must allow its host.
//
// +kubebuilder:validation:XValidation:rule="has(self.url) != has(self.secretKeyRef)",message="set url, or secretKeyRef for a URL that is a secret"
type Notify struct {
	// url can be read by whoever can read the policy.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https?://[^\s]+$`
	URL string `json:"url,omitempty"`

	// secretKeyRef holds the URL. The Secret needs the label toolcrib.dev/provider-key.
	// +optional
	SecretKeyRef *SecretKey `json:"secretKeyRef,omitempty"`
}

// Audit configures the runners' audit log.
type Audit struct {
	// arguments adds each call's arguments to its line.
	// +optional
	Arguments bool `json:"arguments,omitempty"`

	// redact adds to the usual names of credentials. It names arguments, at any depth and in any case,
	// whose values are left out of the log and of notifications.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=128
	Redact []string `json:"redact,omitempty"`
}
