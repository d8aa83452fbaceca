package session

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"time"
)

// PublicKey is an Ed25519 key in base64. The operator and each runner pod have
// one, and a peer that knows it needs no certificate authority.
type PublicKey string

// PublicKeyOf returns the public half of a key.
func PublicKeyOf(key ed25519.PrivateKey) PublicKey {
	return PublicKey(base64.RawURLEncoding.EncodeToString(key.Public().(ed25519.PublicKey)))
}

// bytes returns a key that verifies nothing if k is malformed.
func (k PublicKey) bytes() ed25519.PublicKey {
	key, _ := base64.RawURLEncoding.DecodeString(string(k))
	if len(key) != ed25519.PublicKeySize {
		key, _, _ = ed25519.GenerateKey(nil)
	}
	return key
}

// IsPeer reports whether the other end of a connection has proved that it holds the key.
func (k PublicKey) IsPeer(state *tls.ConnectionState) bool {
	return state != nil && len(state.PeerCertificates) > 0 && k.bytes().Equal(state.PeerCertificates[0].PublicKey)
}

// NewSeed returns the bytes from which KeyFromSeed makes a new key.
func NewSeed() []byte {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // It never fails.
	return seed
}

// KeyFromSeed returns the key that a stored seed stands for.
func KeyFromSeed(seed []byte) (ed25519.PrivateKey, error) {
	if len(seed) != ed25519.SeedSize {
		return nil, errors.New("the key is not 32 bytes long")
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

// ServerTLS serves TLS with a key, for clients that use ClientTLS.
func ServerTLS(key ed25519.PrivateKey) (*tls.Config, error) {
	template := &x509.Certificate{NotAfter: time.Now().AddDate(100, 0, 0)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}, err
}

// OwnKeyName is the server name by which a client asks a pod for its own key, even if it has been given a certificate.
const OwnKeyName = "own-key.toolcrib.invalid"

// ErrWrongKey means that another server has taken the address.
var ErrWrongKey = errors.New("another server answers at its address")

// ClientTLS trusts only the server that holds the key.
func ClientTLS(server PublicKey) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		// This skips only names and authorities. The handshake still proves that the server holds the key.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if !server.IsPeer(&state) {
				return ErrWrongKey
			}
			return nil
		},
	}
}
