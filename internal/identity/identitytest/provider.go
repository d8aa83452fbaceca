package identitytest

import (
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// UserAudience is that of a Provider's tokens.
const UserAudience = "toolcrib"

// Provider is a small OpenID Connect provider, which serves its discovery document and its keys.
type Provider struct {
	*httptest.Server
	// Down makes it answer every request with an error, and Fetches counts the requests for its keys.
	Down    atomic.Bool
	Fetches atomic.Int32

	t      Failer
	signer atomic.Pointer[Issuer]
}

// NewProvider starts one on a port of that host. Close it when done.
func NewProvider(t Failer, host string) *Provider {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Fatal(err)
	}
	p := &Provider{t: t}
	p.Rotate()
	p.Server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(p.serve)}}
	p.Start()
	return p
}

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch {
	case p.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/keys":
		p.Fetches.Add(1)
		_, _ = w.Write([]byte(p.Keys()))
	default:
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": "http://" + r.Host, "jwks_uri": "http://" + r.Host + "/keys"})
	}
}

// Rotate replaces the signing key.
func (p *Provider) Rotate() { p.signer.Store(NewRSA(p.t)) }

// Keys returns the JWK set.
func (p *Provider) Keys() string { return string(p.signer.Load().Callers().Keys) }

// Users returns what a policy that names the provider would publish now.
func (p *Provider) Users() snapshot.Users {
	return snapshot.Users{Issuer: p.URL, Audiences: []string{UserAudience}, UsernameClaim: "sub", GroupsClaim: "groups", Keys: p.Keys()}
}

// Token returns a user's token, which lasts an hour.
func (p *Provider) Token(user string, groups ...string) string {
	return p.TokenWith(map[string]any{"sub": user, "groups": groups})
}

// TokenWith returns a token with those claims in place of the usual ones.
func (p *Provider) TokenWith(own map[string]any) string {
	claims := map[string]any{"iss": p.URL, "aud": UserAudience, "sub": "ada", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, own)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: p.signer.Load().key}, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	if err != nil {
		p.t.Fatal(err)
	}
	return token
}
