// Package identity verifies the tokens of pods and of users, against the keys
// that the operator publishes.
package identity

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	// maxLifetime is twice the life of the token that the webhook asks for. The
	// API server will issue one for years, and offline nothing could revoke it.
	maxLifetime = 2 * time.Hour
	// clockSkew is how far this node's clock may be behind the API server's.
	clockSkew     = time.Minute
	maxTokenBytes = 16 << 10
	maxRemembered = 2048
)

// algorithms are the ones that kube-apiserver signs with.
var algorithms = []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.ES384, jose.ES512}

// Pod is a verified caller.
type Pod struct {
	Namespace, UID string
	// Name and ServiceAccount are qualified for the policy's namespace.
	Name, ServiceAccount string
	// Policy and PolicyNamespace are those that the token's audience names.
	Policy, PolicyNamespace string
	// User is the person for whom the pod makes a request, once a UserVerifier has said so.
	User call.User

	expires time.Time
}

// Qualify returns the name by which the namespace home knows an object. One of another
// namespace is NAMESPACE/NAME, so that it can never pass for one of home's own.
func Qualify(home, namespace, name string) string {
	if namespace == home {
		return name
	}
	return namespace + "/" + name
}

// Caller returns the pod as a policy's access sees it.
func (p Pod) Caller() call.Caller {
	return call.Caller{
		Policy: p.Policy, Namespace: p.Namespace, IsGuest: p.Namespace != p.PolicyNamespace, Pod: p.UID, PodName: p.Name, ServiceAccount: p.ServiceAccount,
		User: p.User,
	}
}

// Verifier checks tokens against one version of the keys. It is safe for
// concurrent use. What it remembers goes with it when the keys change.
type Verifier struct {
	issuer string
	keys   []jose.JSONWebKey

	mu       sync.RWMutex
	verified map[string]Pod
}

// NewVerifier returns a Verifier for the cluster with that issuer and JWK set.
func NewVerifier(issuer string, keys json.RawMessage) (*Verifier, error) {
	if issuer == "" {
		return nil, errors.New("the cluster's tokens have no issuer")
	}
	parsed, err := SigningKeys(keys)
	if err != nil {
		return nil, fmt.Errorf("the cluster's keys: %w", err)
	}
	return &Verifier{issuer: issuer, keys: parsed, verified: map[string]Pod{}}, nil
}

// SigningKeys returns the public keys in a JWK set that may verify a signature.
func SigningKeys(data []byte) (keys []jose.JSONWebKey, err error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	err = json.Unmarshal(data, &set)
	for _, data := range set.Keys {
		// A key of a kind that we do not know must not keep the others from loading.
		if key := new(jose.JSONWebKey); key.UnmarshalJSON(data) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, *key)
		}
	}
	return keys, err
}

// Verify returns the pod that holds the token, or a *call.Error.
func (v *Verifier) Verify(token string, now time.Time) (Pod, error) {
	v.mu.RLock()
	pod, known := v.verified[token]
	v.mu.RUnlock()
	if !known {
		claims, err := v.signedClaims(token)
		if err != nil {
			return Pod{}, err
		}
		if pod, err = v.podOf(claims, now); err != nil {
			return Pod{}, err
		}
	}
	if !now.Before(pod.expires) {
		return Pod{}, refuse("expired at %s", pod.expires.UTC().Format(time.RFC3339))
	}
	if !known {
		v.remember(token, pod)
	}
	return pod, nil
}

func (v *Verifier) remember(token string, pod Pod) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.verified) >= maxRemembered {
		clear(v.verified)
	}
	v.verified[token] = pod
}

type claims struct {
	jwt.Claims
	Kubernetes struct {
		Namespace      string `json:"namespace"`
		Pod            object `json:"pod"`
		ServiceAccount object `json:"serviceaccount"`
	} `json:"kubernetes.io"`
}

type object struct {
	Name string `json:"name"`
	UID  string `json:"uid"`
}

func (v *Verifier) signedClaims(token string) (c claims, err error) {
	if token == "" {
		return c, refuse("is missing")
	}
	if len(token) > maxTokenBytes {
		return c, refuse("is too long")
	}
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return c, refuse("is not a JWT signed with RS256 or ECDSA")
	}
	keyID := signed.Signatures[0].Header.KeyID
	for _, key := range v.keys {
		if keyID != "" && key.KeyID != keyID {
			continue
		}
		if payload, err := signed.Verify(key); err == nil {
			if json.Unmarshal(payload, &c) != nil {
				return c, refuse("has malformed claims")
			}
			return c, nil
		}
	}
	return c, refuse("is not signed by any of the cluster's keys")
}

func (v *Verifier) podOf(c claims, now time.Time) (Pod, error) {
	switch {
	case c.Issuer != v.issuer:
		return Pod{}, refuse("was issued by %.200q, not %q", c.Issuer, v.issuer)
	case c.IssuedAt == nil || c.Expiry == nil || c.Expiry.Time().Sub(c.IssuedAt.Time()) > maxLifetime:
		return Pod{}, refuse("lives longer than %s: lower its expirationSeconds", maxLifetime)
	case now.Add(clockSkew).Before(c.IssuedAt.Time()) || now.Add(clockSkew).Before(c.NotBefore.Time()):
		return Pod{}, refuse("is not valid yet: check the node's clock")
	}
	return c.pod()
}

func (c claims) pod() (Pod, error) {
	policies := slices.DeleteFunc(c.Audience, func(audience string) bool { return !strings.HasPrefix(audience, call.AudiencePrefix) })
	switch {
	case len(policies) != 1:
		return Pod{}, refuse("must have exactly one audience that starts with %s", call.AudiencePrefix)
	case c.Kubernetes.Pod.UID == "":
		return Pod{}, refuse("is not bound to a pod")
	}
	pod := Pod{Namespace: c.Kubernetes.Namespace, UID: c.Kubernetes.Pod.UID, expires: c.Expiry.Time()}
	pod.PolicyNamespace, pod.Policy = pod.Namespace, strings.TrimPrefix(policies[0], call.AudiencePrefix)
	if namespace, name, isElsewhere := strings.Cut(pod.Policy, "/"); isElsewhere {
		pod.PolicyNamespace, pod.Policy = namespace, name
	}
	pod.Name = Qualify(pod.PolicyNamespace, pod.Namespace, c.Kubernetes.Pod.Name)
	pod.ServiceAccount = Qualify(pod.PolicyNamespace, pod.Namespace, c.Kubernetes.ServiceAccount.Name)
	return pod, nil
}

// Describe returns the pod that a token names, without verifying it. It is for a gateway's own token.
func Describe(token string) (Pod, error) {
	var c claims
	parsed, err := jwt.ParseSigned(token, algorithms)
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&c) != nil {
		return Pod{}, refuse("is not a JWT signed with RS256 or ECDSA")
	}
	return c.pod()
}

// FromRequest verifies the bearer token of a request.
func (v *Verifier) FromRequest(r *http.Request) (Pod, error) {
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer {
		token = ""
	}
	return v.Verify(token, time.Now())
}

func refuse(format string, args ...any) error {
	return call.Errorf(call.Unauthenticated, "the identity token "+format, args...)
}
