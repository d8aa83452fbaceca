package server

import (
	"encoding/json"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/session"
)

// MaxSessions is the most sessions that one pod keeps state for.
const MaxSessions = 10_000

// tickets are those that callers have shown. Each is verified only once.
type tickets struct {
	podKey session.PublicKey
	// verified is by the signed text, and latest by the session's key.
	verified *lru.Cache[string, session.Ticket]
	latest   *lru.Cache[string, string]
}

func newTickets(podKey session.PublicKey) *tickets {
	// Only a size below 1 fails.
	verified, _ := lru.New[string, session.Ticket](MaxSessions)
	latest, _ := lru.New[string, string](MaxSessions)
	return &tickets{podKey: podKey, verified: verified, latest: latest}
}

func (t *tickets) verify(signed string, operator session.PublicKey) (ticket session.Ticket, err error) {
	ticket, known := t.verified.Get(signed)
	if known {
		return ticket, nil
	}
	if ticket, err = session.Verify(signed, operator); err != nil {
		return ticket, call.Errorf(call.Forbidden, "%v", err)
	}
	if ticket.PodKey != t.podKey {
		// With a certificate that all of a runner's pods have, a gateway cannot tell that an address has changed hands.
		return ticket, call.Errorf(call.Unavailable, "the session's ticket is for another pod")
	}
	t.verified.Add(signed, ticket)
	return ticket, nil
}

// admit returns the ticket, if it lets the pod call.
func (t *tickets) admit(signed string, operator session.PublicKey, pod identity.Pod) (session.Ticket, error) {
	ticket, err := t.verify(signed, operator)
	if err != nil {
		return session.Ticket{}, err
	}
	if ticket.Ended || !ticket.Owner.Includes(pod) {
		return session.Ticket{}, call.Errorf(call.Forbidden, "the session belongs to another caller")
	}
	t.latest.Add(ticket.Key, signed)
	return ticket, nil
}

// serveState tells the operator whether a session is idle, and a gateway that this is its pod.
func (s *server) serveState(w http.ResponseWriter, r *http.Request) {
	signed, _ := s.tickets.latest.Peek(r.PathValue("key"))
	ticket, verified := s.tickets.verified.Peek(signed)
	lastUsed, known := s.runner.LastUse(ticket.ID)
	if !verified || !known || s.stopping.Load() {
		http.NotFound(w, r)
		return
	}
	_ = json.NewEncoder(w).Encode(session.State{Ticket: signed, LastUsed: lastUsed, Idle: time.Since(lastUsed)})
}

// serveEnd obeys the operator's order to end a session.
func (s *server) serveEnd(w http.ResponseWriter, r *http.Request) {
	callers := s.callers.Load()
	signed, err := call.ReadBody(w, r, 1<<20)
	if err != nil || callers == nil {
		http.Error(w, "cannot take the order", http.StatusServiceUnavailable)
		return
	}
	ticket, err := s.tickets.verify(string(signed), callers.operator)
	if err != nil || !ticket.Ended {
		http.Error(w, "that is not an order from the operator to this pod", http.StatusForbidden)
		return
	}
	// An order that is replayed must not remove the directory of a later session.
	if !s.runner.EndSession(ticket.ID) || ticket.Directory == "" {
		return
	}
	if err := s.options.Remove(ticket.Directory); err != nil {
		s.log.Error("cannot remove the directory of a session that has ended", "directory", ticket.Directory, "error", err)
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
