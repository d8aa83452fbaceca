package identity

import (
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func verifierFor(t *testing.T, callers snapshot.Callers) *Verifier {
	t.Helper()
	v, err := NewVerifier(callers.Issuer, callers.Keys)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestATokenOfEitherKindOfKeyNamesItsPod(t *testing.T) {
	first, second := identitytest.NewRSA(t), identitytest.NewECDSA(t)
	callers := first.Callers(second)
	callers.Keys = []byte(strings.Replace(string(callers.Keys), "[", `[{"kty":"new"},`, 1))
	v := verifierFor(t, callers)
	for _, issuer := range []*identitytest.Issuer{first, second} {
		pod, err := v.Verify(issuer.Sign(identitytest.ClaimsFor("coding", "uid-1")), time.Now())
		if err != nil || pod.UID != "uid-1" || pod.Namespace != identitytest.Namespace || pod.Policy != "coding" || pod.ServiceAccount != "default" {
			t.Errorf("got %+v and %v", pod, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	issuer := identitytest.NewECDSA(t)
	v := verifierFor(t, issuer.Callers())
	signed := func(edit func(*identitytest.Claims)) string {
		claims := identitytest.ClaimsFor("coding", "uid-1")
		edit(&claims)
		return issuer.Sign(claims)
	}
	good := strings.Split(signed(func(*identitytest.Claims) {}), ".")
	other := strings.Split(signed(func(c *identitytest.Claims) { c.PodUID = "uid-2" }), ".")
	header := func(algorithm string) string {
		return base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"` + algorithm + `"}`))
	}
	for name, c := range map[string]struct{ token, want string }{
		"no token":        {"", "is missing"},
		"not a JWT":       {"letmein", "not a JWT"},
		"unsigned":        {header("none") + "." + good[1] + ".", "not a JWT"},
		"symmetric":       {header("HS256") + "." + good[1] + "." + good[2], "not a JWT"},
		"altered":         {good[0] + "." + other[1] + "." + good[2], "not signed"},
		"another key":     {identitytest.NewECDSA(t).Sign(identitytest.ClaimsFor("coding", "uid-1")), "not signed"},
		"another issuer":  {signed(func(c *identitytest.Claims) { c.Issuer = "https://example.com" }), "was issued by"},
		"expired":         {signed(func(c *identitytest.Claims) { c.Issued = c.Issued.Add(-61 * time.Minute) }), "expired"},
		"from the future": {signed(func(c *identitytest.Claims) { c.Issued = c.Issued.Add(time.Hour) }), "not valid yet"},
		"long-lived":      {signed(func(c *identitytest.Claims) { c.Lifetime = 24 * time.Hour }), "lives longer"},
		"the API's":       {signed(func(c *identitytest.Claims) { c.Audience = []string{identitytest.IssuerURL} }), "exactly one audience"},
		"two policies":    {signed(func(c *identitytest.Claims) { c.Audience = append(c.Audience, call.AudiencePrefix+"b") }), "exactly one audience"},
		"no pod":          {signed(func(c *identitytest.Claims) { c.PodUID = "" }), "not bound to a pod"},
	} {
		// The second try would show a refused token that had been remembered.
		for range 2 {
			_, err := v.Verify(c.token, time.Now())
			if refusal, ok := errors.AsType[*call.Error](err); !ok || refusal.Code != call.Unauthenticated || !strings.Contains(refusal.Message, c.want) {
				t.Errorf("%s: got %v, want %q", name, err, c.want)
			}
		}
	}
}

func TestARememberedTokenStillExpires(t *testing.T) {
	issuer := identitytest.NewECDSA(t)
	v, token := verifierFor(t, issuer.Callers()), issuer.Sign(identitytest.ClaimsFor("coding", "uid-1"))
	if _, err := v.Verify(token, time.Now()); err != nil || len(v.verified) != 1 {
		t.Fatalf("got %v, with %d remembered", err, len(v.verified))
	}
	if _, err := v.Verify(token, time.Now().Add(time.Hour)); err == nil {
		t.Error("the token was taken after an hour")
	}
}

func TestRememberedTokensAreBounded(t *testing.T) {
	v := verifierFor(t, identitytest.NewECDSA(t).Callers())
	for i := range 3 * maxRemembered {
		v.remember(strconv.Itoa(i), Pod{})
	}
	if len(v.verified) > maxRemembered {
		t.Errorf("%d tokens are remembered", len(v.verified))
	}
}
