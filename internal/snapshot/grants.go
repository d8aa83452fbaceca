package snapshot

import (
	"encoding/json"
	"time"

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

// Access limits who may call under a policy.
type Access struct {
	// ServiceAccountNames is empty when any pod of the namespace may call.
	ServiceAccountNames []string `json:"serviceAccountNames,omitempty"`
}

// Grant is a tool and the policies that offer it.
type Grant struct {
	Policies   []string           `json:"policies"`
	Definition catalog.Definition `json:"definition"`
	// Encoded is Definition's JSON, if that is at hand. It saves encoding every grant at each edit.
	Encoded json.RawMessage `json:"-"`
}

// Callers is what a runner needs to know of the cluster, having no credentials to ask it.
type Callers struct {
	FormatVersion int    `json:"formatVersion"`
	Namespace     string `json:"namespace"`
	// Issuer and Keys, a JWK set, verify service-account tokens.
	Issuer string          `json:"issuer"`
	Keys   json.RawMessage `json:"keys"`
	// Pods are the UIDs of the namespace's agent pods at AsOf. A pod that is
	// younger than AsOf, or nearly so, may be missing although it lives.
	Pods []string  `json:"pods"`
	AsOf time.Time `json:"asOf"`
}
