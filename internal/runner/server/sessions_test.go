package server

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func (p *pod) address() string { return strings.TrimPrefix(p.url, "https://") }

func TestAPodRefusesEveryCallerButItsSessionsOwner(t *testing.T) {
	p := startReady(t)
	tokenOf := func(policy, account, uid string) string {
		claims := identitytest.ClaimsFor(policy, uid)
		claims.ServiceAccount = account
		return p.issuer.Sign(claims)
	}
	own, named, elsewhere := p.ticketFor(p.token, ""), p.ticketFor(p.token, "chat"), p.ticketFor(p.token, "")
	elsewhere.PodKey = session.PublicKeyOf(sessiontest.NewKey())
	forged, _ := own.Sign(p.key)
	touch := shell(`touch "$OUTSIDE/ran"`)
	for name, c := range map[string]struct{ ticket, token string }{
		"no ticket":                  {"", p.token},
		"a ticket that a pod signed": {forged, p.token},
		"a ticket for another pod":   {p.operator.Sign(elsewhere), p.token},
		"another pod's own session":  {p.operator.Sign(own), tokenOf("coding", "default", "uid-2")},
		"another account":            {p.operator.Sign(named), tokenOf("coding", "other", "uid-2")},
		"another policy":             {p.operator.Sign(named), tokenOf("other", "default", "uid-2")},
	} {
		if got := p.postWith(t.Context(), c.ticket, c.token, touch); got.Error == nil || got.Error.Code == call.UnknownTool {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	encrypted := p.url
	p.url = "http://" + p.address()
	if got := p.post(t.Context(), p.token, touch); got.httpStatus != http.StatusForbidden {
		t.Errorf("over plain HTTP: got %+v", got)
	}
	if _, err := os.Stat(filepath.Join(p.outside, "ran")); err == nil {
		t.Fatal("a refused call ran")
	}
	p.url = encrypted
	if got := p.postWith(t.Context(), p.operator.Sign(named), tokenOf("coding", "default", "uid-2"), touch); got.Status != call.OK {
		t.Errorf("another replica of the agent got %+v", got)
	}
}

func TestAPodReportsItsSessionAndEndsItOnlyAtTheOperatorsOrder(t *testing.T) {
	p := startReady(t)
	ticket := p.ticketFor(p.token, "")
	if _, err := session.FetchState(t.Context(), p.address(), ticket.Key); !errors.Is(err, session.ErrUnknown) {
		t.Errorf("before any call: got %v", err)
	}
	_, done := p.begin(t.Context())
	state, err := session.FetchState(t.Context(), p.address(), ticket.Key)
	if err != nil || state.Ticket != p.operator.Sign(ticket) || state.Idle > time.Second {
		t.Errorf("got %+v, %v", state, err)
	}
	if session.SendEnd(t.Context(), p.address(), ticket.Key, state.Ticket) == nil {
		t.Error("an ordinary ticket ended the session")
	}

	ticket.Ended, ticket.Directory = true, "sessions/a"
	for range 2 {
		check(t, session.SendEnd(t.Context(), p.address(), ticket.Key, p.operator.Sign(ticket)))
	}
	if got := <-done; got.Status != call.Cancelled || len(p.removed) != 1 || p.statusFor(p.token) != http.StatusServiceUnavailable {
		t.Errorf("the running call got %+v, and %d directories were removed", got, len(p.removed))
	}
}

func TestLimitsFollowTheMount(t *testing.T) {
	p := startReady(t)
	callers := p.issuer.Callers()
	callers.Limits = &snapshot.Limits{KillAfterOutput: 1000}
	p.publish(callers)
	eventually(t, "the new limit", func() bool {
		return p.post(t.Context(), p.token, shell("seq 5000; sleep 0.1")).Status == call.OutputLimit
	})
}
