package gateway

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// One user may hold only a part of what all share.
const (
	maxUserRequests  = 256
	maxUserHeldBytes = maxHeldBytes / 4
)

var errTooManyRequests = call.Errorf(call.Code(call.RateLimited), "you have %d requests and streams open at this gateway, which is one user's limit", maxUserRequests)

// verifierFor returns the verifier of a snapshot's users, or nil.
func (g *Gateway) verifierFor(s *snapshot.Snapshot) *identity.UserVerifier {
	if !g.options.VerifyUsers && !g.options.Shared {
		return nil
	}
	var last *identity.UserVerifier
	if v := g.view.Load(); v != nil {
		last = v.users
	}
	return session.UserVerifier(s.Catalogue.Settings.Users, last)
}

// authenticate returns the user for whom a request is made, if any. The runner does not take the gateway's word for it.
func (g *Gateway) authenticate(r *http.Request) (call.User, error) {
	if err := g.authorize(r); err != nil {
		return call.User{}, err
	} else if g.options.Shared {
		return g.sharedUser(r)
	}
	// An empty header is refused as a bad token is, so that a variable that was not set cannot put users together.
	switch tokens := r.Header.Values(call.UserTokenHeader); len(tokens) {
	case 0:
		return call.User{}, nil
	case 1:
		return g.verifyUser(r.Context(), strings.TrimPrefix(tokens[0], "Bearer "))
	}
	return call.User{}, call.Errorf(call.BadRequest, "the request has two users' tokens")
}

func (g *Gateway) verifyUser(ctx context.Context, token string) (call.User, error) {
	v, err := g.current("")
	if err != nil {
		return call.User{}, err
	} else if v.users == nil {
		return call.User{}, call.Errorf(call.BadRequest, "this gateway takes no user's token: that needs a cluster, and a policy with users")
	}
	user, err := v.users.Verify(ctx, token)
	if err != nil {
		return user, err
	}
	return user, v.Catalogue.Settings.Users.Admit(user)
}

// shares counts how much of something each user holds. The zero value is ready.
type shares struct {
	mu   sync.Mutex
	held map[string]int64
}

// take reports false if the user would hold more than limit. A request that is made for nobody has no limit.
func (s *shares) take(user string, amount, limit int64) bool {
	if user == "" {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[user]+amount > limit {
		return false
	}
	if s.held == nil {
		s.held = map[string]int64{}
	}
	s.held[user] += amount
	return true
}

func (s *shares) release(user string, amount int64) {
	if user == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[user] -= amount; s.held[user] == 0 {
		delete(s.held, user)
	}
}
