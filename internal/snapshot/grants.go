package snapshot

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

// The files of a runner's mount, beside the parts that GrantsFile names.
const (
	GrantsFile  = "grants.json"
	CallersFile = "callers.json"
)

// The slots that hold those files.
const (
	GrantsSlot  = "grants"
	CallersSlot = "callers"
)

// Grants say what one runner may run, and for whom.
type Grants struct {
	Policies map[string]Access
	// Tools may hold two definitions of one name, when a policy is pinned.
	Tools []Grant
}

// Access limits who may call under a policy, and with what.
type Access struct {
	// ServiceAccountNames is empty when any account may call.
	ServiceAccountNames []string `json:"serviceAccountNames,omitempty"`
	// Namespaces are the others whose pods may call.
	Namespaces []string    `json:"namespaces,omitempty"`
	Users      *Users      `json:"users,omitempty"`
	Rules      []Rule      `json:"rules,omitempty"`
	RateLimits []RateLimit `json:"rateLimits,omitempty"`
	// ApprovalWait is how long a call waits for a person's decision.
	ApprovalWait time.Duration `json:"approvalWait,omitempty"`
	Audit        Audit         `json:"audit,omitzero"`
}

// Admit returns a *call.Error for a caller that the policy does not take.
func (a Access) Admit(c call.Caller) error {
	switch {
	case c.IsGuest && !slices.Contains(a.Namespaces, c.Namespace):
		return call.Errorf(call.Forbidden, "the namespace %q is not among the allowedNamespaces of the policy %q", c.Namespace, c.Policy)
	case len(a.ServiceAccountNames) > 0 && !slices.Contains(a.ServiceAccountNames, c.ServiceAccount):
		return call.Errorf(call.Forbidden, "the service account %q is not in the serviceAccountNames of the policy %q", c.ServiceAccount, c.Policy)
	}
	return a.Users.Admit(c.User)
}

// Grant is a tool and the policies that offer it.
type Grant struct {
	Policies []string `json:"policies"`
	// Needs names what a runner must understand to run the tool safely. One that lacks any of it refuses.
	Needs []string `json:"needs,omitempty"`
	// Definition is a catalog.Definition's JSON. Most tools of a large
	// catalogue are never called, so it is decoded at the first call.
	Definition json.RawMessage `json:"definition,omitempty"`
	// Name and Digest are the definition's.
	Name   string `json:"-"`
	Digest string `json:"-"`
}

// NewGrant offers a tool under some policies.
func NewGrant(d catalog.Definition, policies ...string) (Grant, error) {
	encoded, digest, err := d.Encode()
	return Grant{Policies: policies, Needs: d.Needs(), Definition: encoded, Name: d.Name, Digest: digest}, err
}

// Decode returns the definition. It refuses a field that this program does
// not know, since ignoring one could drop a restriction.
func (g *Grant) Decode() (d catalog.Definition, err error) {
	decoder := json.NewDecoder(bytes.NewReader(g.Definition))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&d)
	return d, err
}

// Callers is what a runner needs to know of the cluster, having no credentials to ask it.
type Callers struct {
	FormatVersion int    `json:"formatVersion"`
	Namespace     string `json:"namespace"`
	// Issuer and Keys, a JWK set, verify service-account tokens.
	Issuer string          `json:"issuer"`
	Keys   json.RawMessage `json:"keys"`
	// OperatorKey verifies sessions' tickets.
	OperatorKey string `json:"operatorKey,omitempty"`
	// OperatorURL is where a runner asks for approvals, and has calls counted.
	OperatorURL string `json:"operatorURL,omitempty"`
	// Limits replace those that the pod started with, so that an edit reaches the pods that sessions have.
	Limits *Limits `json:"limits,omitempty"`
}
