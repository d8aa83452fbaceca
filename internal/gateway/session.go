package gateway

import (
	"context"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/session"
)

// SessionHeader names a request's session, as the query parameter "session" also can.
const SessionHeader = "Toolcrib-Session"

type sessionKey struct{}

// withSession adds the session that a request names to its context.
func withSession(ctx context.Context, r *http.Request) (context.Context, error) {
	name, err := nameIn(r, SessionHeader, "session")
	if name == "" {
		return ctx, err
	}
	return context.WithValue(ctx, sessionKey{}, name), session.CheckName(name)
}

// sessionOf returns the name that a request gave, for the log.
func sessionOf(ctx context.Context) string {
	name, _ := ctx.Value(sessionKey{}).(string)
	return name
}

// runnerSession returns the name of the session in which a request's tools run.
func runnerSession(ctx context.Context) string {
	if name := sessionOf(ctx); name != call.ManualSession {
		return name
	}
	return ""
}

func (*Gateway) serveEndSession(v *view, w http.ResponseWriter, r *http.Request) error {
	var ending errgroup.Group
	for _, runner := range v.runners {
		ending.Go(func() error { return runner.EndSession(r.Context(), runnerSession(r.Context())) })
	}
	if err := ending.Wait(); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
