package session

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"

	"github.com/go-jose/go-jose/v4"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity"
)

// Ticket is the operator's word that a pod serves a session. It lets a spare
// pod take a session at once, without waiting for the kubelet to tell it.
type Ticket struct {
	Key string `json:"key"`
	// ID changes when the session starts afresh, or moves to another pod.
	ID    string `json:"id"`
	Owner Owner  `json:"owner"`
	// Name is what the agent calls the session.
	Name string `json:"name,omitempty"`
	// UserName is that of the owner's user, for the approvals that the session asks for.
	UserName string `json:"userName,omitempty"`
	// Address and PodKey say where the pod is, and how it proves who it is.
	Address string    `json:"address"`
	PodKey  PublicKey `json:"podKey"`
	// Notice tells the model what the session has lost. The pod gives it once.
	Notice string `json:"notice,omitempty"`
	// Ended makes the ticket an order to end the session, and to remove Directory if that is set.
	Ended     bool   `json:"ended,omitempty"`
	Directory string `json:"directory,omitempty"`
	// Listing makes the ticket the operator's own, for asking what the pod's server offers.
	Listing bool `json:"listing,omitempty"`
}

// Sign returns the ticket as a JWS.
func (t Ticket) Sign(key ed25519.PrivateKey) (string, error) {
	payload, _ := json.Marshal(t) // Strings always encode.
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: key}, nil)
	if err != nil {
		return "", err
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return "", err
	}
	return signed.CompactSerialize()
}

// Verify returns the ticket in a JWS that the operator signed.
func Verify(signed string, operator PublicKey) (t Ticket, err error) {
	parsed, err := jose.ParseSignedCompact(signed, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		return t, errors.New("the session's ticket is missing or malformed")
	}
	payload, err := parsed.Verify(operator.bytes())
	if err != nil {
		return t, errors.New("the session's ticket is not signed by the operator")
	}
	err = json.Unmarshal(payload, &t)
	return t, err
}

// Caller returns who calls with this ticket and that pod's token.
func (t Ticket) Caller(pod identity.Pod) call.Caller {
	caller := pod.Caller()
	caller.Session, caller.SessionName, caller.Notice = t.ID, t.Name, t.Notice
	return caller
}
