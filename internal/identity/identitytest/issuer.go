// Package identitytest signs tokens as an API server does, for tests and benchmarks.
package identitytest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// The cluster that an Issuer plays.
const (
	Namespace = "agents"
	IssuerURL = "https://kubernetes.default.svc.cluster.local"
)

// Failer is a test, or a program's log.Logger.
type Failer interface{ Fatal(...any) }

// Issuer holds one signing key.
type Issuer struct {
	t   Failer
	key jose.JSONWebKey
}

// NewRSA returns an Issuer that signs with RS256, as most clusters do.
func NewRSA(t Failer) *Issuer {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	return newIssuer(t, jose.RS256, key, err)
}

// NewECDSA returns an Issuer that signs with ES256.
func NewECDSA(t Failer) *Issuer {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return newIssuer(t, jose.ES256, key, err)
}

func newIssuer(t Failer, algorithm jose.SignatureAlgorithm, key crypto.Signer, err error) *Issuer {
	if err != nil {
		t.Fatal(err)
	}
	return &Issuer{t: t, key: jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(algorithm), Use: "sig"}}
}

// Callers returns what the operator would publish now, with this key and the others.
func (i *Issuer) Callers(others ...*Issuer) snapshot.Callers {
	set := jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key.Public()}}
	for _, other := range others {
		set.Keys = append(set.Keys, other.key.Public())
	}
	keys, err := json.Marshal(set)
	if err != nil {
		i.t.Fatal(err)
	}
	return snapshot.Callers{Namespace: Namespace, Issuer: IssuerURL, Keys: keys}
}

// Claims are a token's. An empty PodUID leaves the pod out.
type Claims struct {
	Issuer, Namespace, ServiceAccount, PodUID string
	Audience                                  []string
	Issued                                    time.Time
	Lifetime                                  time.Duration
}

// ClaimsFor returns the claims that a gateway's token has.
func ClaimsFor(policy, podUID string) Claims {
	return Claims{
		Issuer: IssuerURL, Namespace: Namespace, ServiceAccount: "default", PodUID: podUID,
		Audience: []string{call.AudiencePrefix + policy}, Issued: time.Now(), Lifetime: time.Hour,
	}
}

// Sign returns a token.
func (i *Issuer) Sign(c Claims) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(i.key.Algorithm), Key: i.key}, nil)
	if err != nil {
		i.t.Fatal(err)
	}
	private := map[string]any{"namespace": c.Namespace, "serviceaccount": map[string]string{"name": c.ServiceAccount}}
	if c.PodUID != "" {
		private["pod"] = map[string]string{"name": "agent", "uid": c.PodUID}
	}
	token, err := jwt.Signed(signer).Claims(jwt.Claims{
		Issuer:    c.Issuer,
		Subject:   "system:serviceaccount:" + c.Namespace + ":" + c.ServiceAccount,
		Audience:  c.Audience,
		IssuedAt:  jwt.NewNumericDate(c.Issued),
		NotBefore: jwt.NewNumericDate(c.Issued),
		Expiry:    jwt.NewNumericDate(c.Issued.Add(c.Lifetime)),
	}).Claims(map[string]any{"kubernetes.io": private}).Serialize()
	if err != nil {
		i.t.Fatal(err)
	}
	return token
}
