package identity

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/sync/singleflight"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	// fetchEvery is the least time between two fetches of the keys, however many tokens no key verifies.
	fetchEvery   = time.Second
	fetchTimeout = 10 * time.Second
	// Verified tokens are forgotten together after rememberFor, so that users who have left hold no memory.
	rememberFor        = time.Minute
	maxRememberedUsers = 50_000
	maxNameBytes       = 256
	// maxUserTokenBytes has room for the 200 groups that Entra ID puts in a token.
	maxUserTokenBytes = 32 << 10
)

// userAlgorithms leave out HMAC, with which a public key could sign.
var userAlgorithms = []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA}

// UserVerifier checks the tokens of one policy's users. It is safe for concurrent use, and a nil one refuses every token.
type UserVerifier struct {
	config snapshot.Users
	keys   atomic.Pointer[oidc.StaticKeySet]

	fetch    func(context.Context) (keys string, err error)
	fetching singleflight.Group
	// fetched belongs to the fetch that is under way.
	fetched time.Time

	mu       sync.RWMutex
	verified map[string]verifiedUser
}

type verifiedUser struct {
	call.User
	expires time.Time
}

// NewUserVerifier starts with the configuration's keys. It calls fetch for a newer JWK set when none of them verifies a token.
func NewUserVerifier(config snapshot.Users, fetch func(context.Context) (string, error)) *UserVerifier {
	v := &UserVerifier{config: config, fetch: fetch}
	v.setKeys(config.Keys)
	return v
}

// Serves reports whether the verifier was made for that configuration.
func (v *UserVerifier) Serves(config *snapshot.Users) bool {
	return v != nil && reflect.DeepEqual(&v.config, config)
}

func (v *UserVerifier) setKeys(set string) {
	keys := &oidc.StaticKeySet{}
	parsed, _ := SigningKeys([]byte(set)) // With no keys, each token is refused for that reason.
	for _, key := range parsed {
		keys.PublicKeys = append(keys.PublicKeys, key.Key)
	}
	v.keys.Store(keys)
}

// Refresh fetches the keys, together with whoever else wants them now. After a failure the known ones stay.
func (v *UserVerifier) Refresh(ctx context.Context) (keys string, err error) {
	fetch := v.fetching.DoChan("", func() (any, error) {
		time.Sleep(time.Until(v.fetched.Add(fetchEvery)))
		v.fetched = time.Now()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
		defer cancel()
		keys, err := v.fetch(ctx)
		if err == nil {
			v.setKeys(keys)
		}
		return keys, err
	})
	select {
	case result := <-fetch:
		return result.Val.(string), result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// Verify returns the user who holds the token, or a *call.Error, which never quotes it.
func (v *UserVerifier) Verify(ctx context.Context, token string) (call.User, error) {
	if v == nil {
		return call.User{}, snapshot.ErrNoUsers
	}
	v.mu.RLock()
	user, known := v.verified[token]
	v.mu.RUnlock()
	if known && time.Now().Before(user.expires) {
		return user.User, nil
	}
	signed, err := v.verify(ctx, token)
	if err != nil {
		return call.User{}, err
	}
	if user.User, err = v.userOf(signed); err != nil {
		return call.User{}, err
	}
	user.Token, user.expires = token, signed.Expiry
	v.remember(user)
	return user.User, nil
}

func (v *UserVerifier) remember(user verifiedUser) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.verified == nil {
		v.verified = map[string]verifiedUser{}
		time.AfterFunc(rememberFor, func() {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.verified = nil
		})
	}
	if len(v.verified) < maxRememberedUsers {
		v.verified[user.Token] = user
	}
}

func (v *UserVerifier) verify(ctx context.Context, token string) (*oidc.IDToken, error) {
	if token == "" || len(token) > maxUserTokenBytes {
		return nil, refuseUser("is missing, or over %d KiB", maxUserTokenBytes>>10)
	}
	// These come before the signature, so that a token meant for somebody else causes no fetch.
	var claimed jwt.Claims
	parsed, err := jwt.ParseSigned(token, userAlgorithms)
	switch {
	case err != nil || parsed.UnsafeClaimsWithoutVerification(&claimed) != nil:
		return nil, refuseUser("is not a JWT signed with a public key")
	case claimed.Issuer != v.config.Issuer:
		return nil, refuseUser("was not issued by %q", v.config.Issuer)
	case !slices.ContainsFunc(v.config.Audiences, claimed.Audience.Contains):
		return nil, refuseUser("is not meant for the audience %q", v.config.Audiences[0])
	}
	keys, err := v.keysFor(ctx, token)
	if err != nil {
		return nil, err
	}
	config := &oidc.Config{SkipClientIDCheck: true, SupportedSigningAlgs: []string{parsed.Headers[0].Algorithm}}
	signed, err := oidc.NewVerifier(v.config.Issuer, keys, config).Verify(ctx, token)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return nil, refuseUser("has expired, or does not say when it does")
	} else if err != nil {
		return nil, refuseUser("is not valid yet, or has malformed claims")
	}
	return signed, nil
}

// keysFor returns keys of which one has signed the token.
func (v *UserVerifier) keysFor(ctx context.Context, token string) (*oidc.StaticKeySet, error) {
	keys := v.keys.Load()
	if _, err := keys.VerifySignature(ctx, token); err == nil {
		return keys, nil
	}
	// The policy's status says why a fetch failed, which is not for a stranger to read.
	_, _ = v.Refresh(ctx)
	if keys = v.keys.Load(); len(keys.PublicKeys) == 0 {
		return nil, call.Errorf(call.Unavailable, "no user's token can be verified, because the issuer's keys are not known yet: the policy's status says why")
	}
	if _, err := keys.VerifySignature(ctx, token); err != nil {
		return nil, refuseUser("is not signed by any known key of its issuer")
	}
	return keys, nil
}

func (v *UserVerifier) userOf(token *oidc.IDToken) (user call.User, err error) {
	var claims claimSet
	if token.Claims(&claims) != nil || token.Subject == "" {
		return user, refuseUser("names no subject")
	}
	if name := v.config.UsernameClaim; json.Unmarshal(claims.find(name), &user.Name) != nil ||
		user.Name == "" || len(user.Name) > maxNameBytes || strings.ContainsFunc(user.Name, unicode.IsControl) {
		return call.User{}, refuseUser("lacks the claim %q, as one line of at most %d bytes", name, maxNameBytes)
	}
	// Many providers let a person type any address.
	if verified := string(claims["email_verified"]); v.config.UsernameClaim == "email" && verified != "" && strings.Trim(verified, `"`) != "true" {
		return call.User{}, refuseUser("has an email address that is not verified")
	}
	// A rule that denies a group must not be passed by a token whose groups are kept elsewhere, as Entra ID does past 200.
	var elsewhere claimSet
	if json.Unmarshal(claims["_claim_names"], &elsewhere) == nil && elsewhere[v.config.GroupsClaim] != nil {
		return call.User{}, refuseUser("refers to another service for its claim %q: have the provider put fewer groups in it", v.config.GroupsClaim)
	}
	// Like an audience, groups are a list or a single string.
	var groups jwt.Audience
	if listed := claims.find(v.config.GroupsClaim); listed != nil && string(listed) != "null" && json.Unmarshal(listed, &groups) != nil {
		return call.User{}, refuseUser("has a claim %q that is not a list of groups", v.config.GroupsClaim)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", token.Issuer, token.Subject))
	user.ID, user.Groups = fmt.Sprintf("%x", sum[:16]), groups
	return user, nil
}

type claimSet map[string]json.RawMessage

// find returns a claim, or nil. A name may hold dots, as a URL does, and otherwise they make a path.
func (c claimSet) find(name string) json.RawMessage {
	first, rest, isPath := strings.Cut(name, ".")
	var inner claimSet
	if c[name] != nil || !isPath || json.Unmarshal(c[first], &inner) != nil {
		return c[name]
	}
	return inner.find(rest)
}

func refuseUser(format string, args ...any) error {
	return call.Errorf(call.Unauthenticated, "the user's token "+format, args...)
}
