package runner_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/testenv"
)

// verifiesAFreshToken checks a token of the API server's against the published file alone.
func (f *fixture) verifiesAFreshToken(account *corev1.ServiceAccount) error {
	var request authenticationv1.TokenRequest
	var keys jose.JSONWebKeySet
	var claims jwt.Claims
	callers, err := f.callers()
	if err = errors.Join(err, f.Client.SubResource("token").Create(f.t.Context(), account, &request)); err != nil {
		return err
	}
	token, err := jwt.ParseSigned(request.Status.Token, []jose.SignatureAlgorithm{jose.RS256, jose.ES256})
	if err = errors.Join(err, json.Unmarshal(callers.Keys, &keys)); err != nil {
		return err
	}
	if err := token.Claims(keys, &claims); err != nil {
		return err
	}
	if claims.Issuer != callers.Issuer || callers.Namespace != f.Namespace {
		return fmt.Errorf("the file has %q and %q, want %q and %q", callers.Issuer, callers.Namespace, claims.Issuer, f.Namespace)
	}
	return nil
}

func TestPublishedKeysFollowARotation(t *testing.T) {
	f := newFixture(t, plain)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "agent"}}
	f.Create(account)
	f.start()
	old := f.waitForCallers()
	f.Must(f.verifiesAFreshToken(account))

	testenv.RotateSigningKey(t)
	f.Eventually(func() error { return f.verifiesAFreshToken(account) })
	if slices.Equal(f.waitForCallers().Keys, old.Keys) {
		t.Error("the keys are the same, so nothing was rotated")
	}
}

func TestAClusterThatPublishesNoKeysIsToldWhy(t *testing.T) {
	f := newFixture(t, plain)
	testenv.UseIssuer(t, "kubernetes/serviceaccount")
	f.Eventually(func() error { return f.Get(f.runner) })
	f.start()
	f.waitForCondition(v1alpha1.ConditionReady, "WriteFailed", "--service-account-issuer")
}

func TestUnreadableKeysAreReportedAndKnownOnesKept(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain)
	noKeys := func(r *http.Request) error {
		if r.URL.Path == "/openid/v1/jwks" {
			return errors.New("injected fault")
		}
		return nil
	}
	f.Intercept(noKeys)
	f.start()
	f.waitForCondition(v1alpha1.ConditionReady, "WriteFailed", "service-account keys")

	f.Intercept(nil)
	known := f.waitForCallers()
	f.Intercept(noKeys)
	f.Edit(f.runner, func() { f.runner.Spec.Limits.Concurrency = 3 })
	f.until(f.callersMap, "the new limit", func() bool { return f.waitForCallers().Limits.Concurrency == 3 })
	expect(t, "the keys", f.waitForCallers().Keys, known.Keys)
}
