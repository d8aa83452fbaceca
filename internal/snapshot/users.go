package snapshot

import (
	"slices"

	"github.com/toolcrib/toolcrib/internal/call"
)

// Users says whose tokens a policy takes. It holds no secret.
type Users struct {
	Issuer string `json:"issuer"`
	// A token must have one of the Audiences, and unless Groups is empty, one of those.
	Audiences     []string `json:"audiences"`
	Groups        []string `json:"groups,omitempty"`
	Required      bool     `json:"required,omitempty"`
	UsernameClaim string   `json:"usernameClaim"`
	GroupsClaim   string   `json:"groupsClaim"`
	// Keys is the issuer's JWK set, or empty if the operator has yet to get it.
	Keys string `json:"keys,omitempty"`
	// Operator has newer keys for the Policy, which is NAMESPACE/NAME, when the issuer has just changed them.
	Operator Operator `json:"operator"`
	Policy   string   `json:"policy"`
	// SharedURL is the origin at which clients reach the policy's shared gateway, and Scopes are what they should ask the issuer for.
	SharedURL string   `json:"sharedURL,omitempty"`
	Scopes    []string `json:"scopes,omitempty"`
}

// Resource is the name by which clients ask the issuer for a token for the shared gateway.
func (u *Users) Resource() string { return u.SharedURL + "/mcp" }

// ErrNoUsers refuses a user's token under a policy that cannot verify it. It is stale, since the policy may just have been edited.
var ErrNoUsers = &call.Error{Code: call.Forbidden, Message: "the policy has no users, so it takes no user's token", Stale: true}

// Admit returns a *call.Error unless a call may be made for the user, who may be nobody. u may be nil.
func (u *Users) Admit(user call.User) error {
	switch {
	case user.ID == "" && (u == nil || !u.Required):
		return nil
	case user.ID == "":
		return call.Errorf(call.Unauthenticated, "the policy requires a user: send their token as %s", call.UserTokenHeader)
	case u == nil:
		return ErrNoUsers
	case len(u.Groups) > 0 && !slices.ContainsFunc(u.Groups, func(group string) bool { return slices.Contains(user.Groups, group) }):
		return call.Errorf(call.Forbidden, "the user %q is in none of the policy's users.groups, by the token's claim %q", user.Name, u.GroupsClaim)
	}
	return nil
}
