package identity

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func newProvider(t testing.TB) *identitytest.Provider {
	p := identitytest.NewProvider(t, "127.0.0.1")
	t.Cleanup(p.Close)
	return p
}

func userVerifier(p *identitytest.Provider, config snapshot.Users) *UserVerifier {
	return NewUserVerifier(config, func(context.Context) (string, error) {
		if p.Fetches.Add(1); p.Down.Load() {
			return "", errors.New("down")
		}
		return p.Keys(), nil
	})
}

func wantRefusal(t *testing.T, v *UserVerifier, token string, code call.Code, text string) {
	t.Helper()
	_, err := v.Verify(t.Context(), token)
	if refusal, ok := errors.AsType[*call.Error](err); !ok || refusal.Code != code || !strings.Contains(refusal.Message, text) || len(token) > 20 && strings.Contains(refusal.Message, token) {
		t.Errorf("got %v, want %s with %q", err, code, text)
	}
}

type userClaims = map[string]any

func TestAUserIsNamedByTheChosenClaims(t *testing.T) {
	p := newProvider(t)
	claims := userClaims{
		"sub": "u1", "email": "ada@example.com", "email_verified": true, "groups": []string{"a", "b"}, "role": "c", "none": nil,
		"realm_access": userClaims{"roles": []string{"d"}}, "https://example.com/groups": []string{"e"}, "aud": []string{"other", identitytest.UserAudience},
	}
	ids := map[string]bool{}
	for _, c := range []struct {
		name, groups, wantName string
		wantGroups             []string
	}{
		{"sub", "groups", "u1", []string{"a", "b"}},
		{"email", "role", "ada@example.com", []string{"c"}},
		{"sub", "realm_access.roles", "u1", []string{"d"}},
		{"sub", "https://example.com/groups", "u1", []string{"e"}},
		{"sub", "absent.too", "u1", nil},
		{"sub", "none", "u1", nil},
	} {
		config, token := p.Users(), p.TokenWith(claims)
		config.UsernameClaim, config.GroupsClaim = c.name, c.groups
		user, err := userVerifier(p, config).Verify(t.Context(), token)
		if err != nil || user.Name != c.wantName || !slices.Equal(user.Groups, c.wantGroups) || strings.Contains(fmt.Sprintf("%+v", call.Caller{User: user}), token) {
			t.Errorf("%+v: got %#v and %v", c, user, err)
		}
		ids[user.ID] = true
	}

	// Somebody who is later given Ada's address is not Ada.
	config := p.Users()
	config.UsernameClaim, claims["sub"] = "email", "u2"
	if heir, err := userVerifier(p, config).Verify(t.Context(), p.TokenWith(claims)); err != nil || len(ids) != 1 || ids[heir.ID] {
		t.Errorf("one subject has the IDs %v, and another %q (%v)", ids, heir.ID, err)
	}
}

func TestBadUserTokens(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	config := p.Users()
	config.UsernameClaim = "email"
	v := userVerifier(p, config)
	with := func(name string, value any) string {
		return p.TokenWith(userClaims{"email": "ada@example.com", name: value})
	}
	good, other := strings.Split(with("sub", "ada"), "."), strings.Split(with("sub", "bob"), ".")
	header := func(algorithm string) string {
		return base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"` + algorithm + `"}`))
	}
	for name, c := range map[string]struct{ token, want string }{
		"none":               {"", "is missing"},
		"too long":           {strings.Repeat("a", 1<<20), "KiB"},
		"opaque":             {"letmein", "not a JWT"},
		"unsigned":           {header("none") + "." + good[1] + ".", "not a JWT"},
		"symmetric":          {header("HS256") + "." + good[1] + "." + good[2], "not a JWT"},
		"another issuer":     {with("iss", "https://example.com"), "not issued by"},
		"another audience":   {with("aud", "mail"), "audience"},
		"expired":            {with("exp", time.Now().Add(-time.Second).Unix()), "expired"},
		"everlasting":        {with("exp", nil), "malformed"},
		"from the future":    {with("nbf", time.Now().Add(time.Hour).Unix()), "not valid yet"},
		"no subject":         {with("sub", ""), "no subject"},
		"no name":            {with("email", nil), "lacks the claim"},
		"two lines":          {with("email", "ada\nadmin"), "lacks the claim"},
		"unverified address": {with("email_verified", false), "not verified"},
		"odd groups":         {with("groups", 7), "not a list"},
		"groups elsewhere": {p.TokenWith(userClaims{
			"email": "ada@example.com", "_claim_names": userClaims{"groups": "src1"}, "_claim_sources": userClaims{"src1": userClaims{"endpoint": "https://example.com"}},
		}), "fewer groups"},
	} {
		t.Run(name, func(t *testing.T) {
			// The second try would show a refused token that had been remembered.
			wantRefusal(t, v, c.token, call.Unauthenticated, c.want)
			wantRefusal(t, v, c.token, call.Unauthenticated, c.want)
		})
	}
	if fetches := p.Fetches.Load(); fetches != 0 {
		t.Errorf("tokens that no new key could help caused %d fetches", fetches)
	}

	started := time.Now()
	var flood sync.WaitGroup
	for range 200 {
		flood.Go(func() { wantRefusal(t, v, good[0]+"."+other[1]+"."+good[2], call.Unauthenticated, "not signed") })
	}
	flood.Wait()
	if fetches, most := p.Fetches.Load(), 1+int32(time.Since(started)/fetchEvery); fetches > most {
		t.Errorf("altered tokens caused %d fetches, want at most %d", fetches, most)
	}
}

func TestARememberedUserTokenStillExpires(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	v, token := userVerifier(p, p.Users()), p.TokenWith(userClaims{"exp": time.Now().Add(-time.Second).Unix()})
	v.remember(verifiedUser{call.User{ID: "1", Token: token}, time.Now().Add(-time.Second)})
	wantRefusal(t, v, token, call.Unauthenticated, "expired")
}

func TestKeysRotateAndOutlastAnOutage(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	v, old := userVerifier(p, p.Users()), p.Token("ada")
	p.Rotate()
	if _, err := v.Verify(t.Context(), p.Token("ada")); err != nil {
		t.Fatalf("the first token of a new key: %v", err)
	}
	p.Down.Store(true)
	wantRefusal(t, v, old, call.Unauthenticated, "not signed")
	if _, err := v.Verify(t.Context(), p.Token("bob")); err != nil {
		t.Errorf("a new user, while the provider is down: %v", err)
	}

	config := p.Users()
	config.Keys = ""
	wantRefusal(t, userVerifier(p, config), p.Token("ada"), call.Unavailable, "not known yet")
}
