package compile

import (
	"cmp"
	"strings"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Users returns what verifies the tokens of a policy's users, or nil if it has none.
func Users(p *v1alpha1.ToolTierPolicy, operator snapshot.Operator) *snapshot.Users {
	spec := p.Spec.Users
	if spec == nil {
		return nil
	}
	users := &snapshot.Users{
		Issuer: spec.Issuer, Audiences: []string{spec.Audience}, Groups: sortedSet(spec.Groups), Required: spec.Required,
		UsernameClaim: cmp.Or(spec.UsernameClaim, "sub"), GroupsClaim: cmp.Or(spec.GroupsClaim, "groups"),
		Keys: p.KnownUserKeys(), Operator: operator, Policy: p.Namespace + "/" + p.Name,
	}
	if shared := p.SharedGateway(); shared != nil {
		users.SharedURL, users.Scopes = strings.TrimSuffix(shared.URL, "/"), shared.Scopes
		// A provider that follows RFC 8707 makes the resource that a client asks for the audience.
		users.Audiences = append(users.Audiences, users.Resource())
	}
	return users
}
