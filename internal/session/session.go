// Package session is what gateways, runners and the operator agree on about a
// session: whose it is, the ticket that leads to its pod, and the keys that
// let each of them trust the others.
package session

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity"
)

// The operator's routes. Each takes a Request, the token of an agent's pod, and any user's.
const (
	// ClaimPath answers with a Claim.
	ClaimPath = "/v1/claim"
	EndPath   = "/v1/end"
)

// StatePath and a session's key make the runner's route for a State.
// Posting a ticket there that says Ended ends the session.
const StatePath = "/v2/sessions/"

// TicketHeader carries the signed ticket of a call to a runner.
const TicketHeader = "Toolcrib-Ticket"

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9._:@=+-]{0,127}$`)

// CheckName returns a *call.Error for a bad name. The empty name is a pod's own session.
func CheckName(name string) error {
	if name == "" || namePattern.MatchString(name) {
		return nil
	}
	return call.Errorf(call.BadRequest, "%.140q cannot name a session: use up to 128 letters, digits and _ - . : @ = +, and start with a letter, a digit, _ or -", name)
}

// Owner is who may use a session.
type Owner struct {
	Policy         string `json:"policy"`
	ServiceAccount string `json:"serviceAccount"`
	// Pod is the UID of the agent's pod whose own session it is. A named session has none.
	Pod string `json:"pod,omitempty"`
	// User is a user's ID. Without one, the session takes only calls that are made for nobody.
	User string `json:"user,omitempty"`
}

// OwnerOf returns the owner of the session that a pod asks for by that name.
func OwnerOf(pod identity.Pod, name string) Owner {
	owner := Owner{Policy: pod.Policy, ServiceAccount: pod.ServiceAccount, User: pod.User.ID}
	if name == "" {
		owner.Pod = pod.UID
	}
	return owner
}

// Includes reports whether the pod may use the owner's sessions.
func (o Owner) Includes(pod identity.Pod) bool {
	return o.Policy == pod.Policy && o.ServiceAccount == pod.ServiceAccount && o.User == pod.User.ID && (o.Pod == "" || o.Pod == pod.UID)
}

// Key names a session's ToolSession, so that racing claims make only one.
func Key(runner string, owner Owner, name string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q%s", owner.Policy, owner.ServiceAccount, owner.Pod, name, owner.User))
	return fmt.Sprintf("%s-%x", runner, sum[:11])
}

// Request is a gateway's, to the operator.
type Request struct {
	Runner string `json:"runner"`
	Name   string `json:"name,omitempty"`
	// Known says that the gateway has called this session before, so that if it no longer exists, it was ended.
	Known bool `json:"known,omitempty"`
	// ForLink says that the gateway only wants to read a link. A session with no pod has none, and gets no pod for it.
	ForLink bool `json:"forLink,omitempty"`
}

// Claim is the operator's answer: a signed ticket, or else why the runner is busy.
type Claim struct {
	Ticket string `json:"ticket,omitempty"`
	// Starting says that the pod is worth waiting for, although it may not listen yet.
	Starting bool   `json:"starting,omitempty"`
	Busy     string `json:"busy,omitempty"`
}

// State is what a runner's pod knows of a session. It holds no secret, since a ticket is of no use without its owner's token.
type State struct {
	// Ticket lets a gateway find the pod while the operator is down.
	Ticket   string    `json:"ticket"`
	LastUsed time.Time `json:"lastUsed"`
	// Idle is by the pod's own clock, and zero while a call is running.
	Idle time.Duration `json:"idle"`
}

// Report is what a runner's pod tells the operator as it starts, in its init container's termination message.
type Report struct {
	LandlockABI int       `json:"landlockABI"`
	Key         PublicKey `json:"key"`
	Port        int       `json:"port"`
}
