package gateway

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/session"
)

// SessionHeader names a request's session, as the query parameter "session" also can.
const SessionHeader = "Toolcrib-Session"

type sessionKey struct{}

// withSession adds the session that a request names to its context.
func withSession(ctx context.Context, r *http.Request) (context.Context, error) {
	names := r.Header.Values(SessionHeader)
	if r.URL.RawQuery != "" {
		query, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			return ctx, call.Errorf(call.BadRequest, "cannot read the query: %.200v", err)
		}
		names = append(slices.Clip(names), query["session"]...)
	}
	switch names = slices.Compact(slices.Clone(names)); {
	case len(names) == 0:
		return ctx, nil
	case len(names) > 1:
		return ctx, call.Errorf(call.BadRequest, "the request names two sessions")
	case names[0] == "":
		// A variable that was not set must not put conversations together in the pod's own session.
		return ctx, call.Errorf(call.BadRequest, "the session's name is empty: give one, or leave out %s", SessionHeader)
	}
	return context.WithValue(ctx, sessionKey{}, names[0]), session.CheckName(names[0])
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
