package call

import (
	"cmp"
	"context"
)

// UserTokenHeader carries a user's token from an agent to its gateway, and on to the operator and the runner.
const UserTokenHeader = "Toolcrib-User-Token"

// UserVariable gives a command the name of the user for whom it runs.
const UserVariable = "TOOLCRIB_USER"

// User is a person whose token has been verified. The zero value is nobody.
type User struct {
	// ID never changes, and is never another person's, as Name may be.
	ID, Name string
	Groups   []string
	Token    string `json:"-"`
}

// String keeps the token out of anything that is printed.
func (u User) String() string { return u.Name }

type userKey struct{}

// WithUser returns the context of a request that a gateway serves for a user.
func WithUser(ctx context.Context, user User) context.Context {
	return context.WithValue(ctx, userKey{}, user)
}

// UserOf returns the user for whom a gateway serves a request.
func UserOf(ctx context.Context) User {
	user, _ := ctx.Value(userKey{}).(User)
	return user
}

// Party is who gets one share of a runner. A user gets no more by opening more sessions.
func (c Caller) Party() string { return cmp.Or(c.User.ID, c.Session) }
