package server

import (
	"net/http"
	"sync/atomic"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// users holds a verifier for each policy that has users.
type users struct {
	byPolicy atomic.Pointer[map[string]*identity.UserVerifier]
}

func (u *users) of(policy string) *identity.UserVerifier {
	if verifiers := u.byPolicy.Load(); verifiers != nil {
		return (*verifiers)[policy]
	}
	return nil
}

func (u *users) load(grants *snapshot.Grants) {
	verifiers := map[string]*identity.UserVerifier{}
	for policy, access := range grants.Policies {
		verifiers[policy] = session.UserVerifier(access.Users, u.of(policy))
	}
	u.byPolicy.Store(&verifiers)
}

// fromRequest returns the user for whom a pod calls. Whether it may call for them, or for nobody, is the grant's to say.
func (u *users) fromRequest(r *http.Request, policy string) (call.User, error) {
	if token := r.Header.Get(call.UserTokenHeader); token != "" {
		return u.of(policy).Verify(r.Context(), token)
	}
	return call.User{}, nil
}
