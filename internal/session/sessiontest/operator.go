// Package sessiontest plays the operator, for tests and benchmarks that run gateways and runners without a cluster.
package sessiontest

import (
	"crypto/ed25519"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Operator sends every session of a runner to the pod that was last set for it.
type Operator struct {
	*httptest.Server
	// Starting is what it says of every pod.
	Starting atomic.Bool
	// Users verifies the tokens of users, if any come.
	Users *identity.UserVerifier

	key  ed25519.PrivateKey
	pods sync.Map
}

// NewKey returns a key for an operator or a pod.
func NewKey() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(session.NewSeed()) }

// NewOperator starts one on loopback. Close it when done.
func NewOperator() *Operator {
	o := &Operator{key: NewKey()}
	o.Server = httptest.NewUnstartedServer(http.HandlerFunc(o.claim))
	o.TLS, _ = session.ServerTLS(o.key) // An Ed25519 key always signs.
	o.StartTLS()
	return o
}

// Endpoint is how gateways and runners know the operator.
func (o *Operator) Endpoint() snapshot.Operator {
	return snapshot.Operator{URL: o.URL, Key: string(session.PublicKeyOf(o.key))}
}

// SetPod says where a runner's sessions are from now on.
func (o *Operator) SetPod(runner, address string, key session.PublicKey) {
	o.pods.Store(runner, session.Ticket{Address: address, PodKey: key})
}

// Ticket returns the ticket that a pod would get.
func (o *Operator) Ticket(runner string, pod identity.Pod, name string) session.Ticket {
	stored, _ := o.pods.Load(runner)
	ticket, _ := stored.(session.Ticket)
	ticket.Owner = session.OwnerOf(pod, name)
	ticket.Key = session.Key(runner, ticket.Owner, name)
	ticket.ID, ticket.Name = ticket.Key, name
	return ticket
}

// Sign signs a ticket.
func (o *Operator) Sign(ticket session.Ticket) string {
	signed, _ := ticket.Sign(o.key) // An Ed25519 key always signs.
	return signed
}

func (o *Operator) claim(w http.ResponseWriter, r *http.Request) {
	var request session.Request
	_ = json.NewDecoder(r.Body).Decode(&request) // A bad one gets a ticket that leads nowhere.
	pod, _ := identity.Describe(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	pod.User, _ = o.Users.Verify(r.Context(), r.Header.Get(call.UserTokenHeader))
	_ = json.NewEncoder(w).Encode(session.Claim{Ticket: o.Sign(o.Ticket(request.Runner, pod, request.Name)), Starting: o.Starting.Load()})
}
