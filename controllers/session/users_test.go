package session_test

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func (r replica) as(userToken string) replica {
	r.userToken = userToken
	return r
}

func (f *fixture) addUsers(users v1alpha1.Users) *identitytest.Provider {
	provider := identitytest.NewProvider(f.t, "127.0.0.1")
	f.t.Cleanup(provider.Close)
	users.Issuer, users.Audience = provider.URL, identitytest.UserAudience
	f.editPolicy(func(spec *v1alpha1.ToolTierPolicySpec) { spec.Users = &users })
	return provider
}

// awaitKeys returns the policy once the condition of its keys has that text.
func (f *fixture) awaitKeys(text string) *v1alpha1.ToolTierPolicy {
	f.t.Helper()
	policy := &v1alpha1.ToolTierPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "coding"}}
	f.Eventually(func() error {
		f.Must(f.Get(policy))
		return holds(meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.ConditionUserKeys), text)
	})
	return policy
}

func TestUsersHaveTheirOwnSessionsAndOnlyAShareOfThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t, v1alpha1.Workspace{MaxSessions: 8})
	provider := f.addUsers(v1alpha1.Users{Required: true, Groups: []string{"staff"}})
	f.runNewPods()
	r := f.start()
	for token, want := range map[string]string{
		"":                    "requires a user",
		"letmein":             "not a JWT",
		provider.Token("eve"): "users.groups",
		provider.TokenWith(map[string]any{"exp": time.Now().Add(-time.Minute).Unix(), "groups": "staff"}): "expired",
	} {
		_, err := r.as(token).try("chat")
		f.Must(holds(err, want))
	}
	ada, bob := r.as(provider.Token("ada", "staff")), r.as(provider.Token("bob", "staff"))
	_, err := ada.ask(t.Context(), session.ClaimPath, f.token, session.Request{Name: "chat", ForLink: true})
	f.Must(holds(err, "links to that resource"))
	f.awaitPods(0)

	chat, own := ada.claim("chat"), ada.claim("")
	if other := bob.claim("chat"); other.Key == chat.Key || other.PodKey == chat.PodKey || other.Owner.User == chat.Owner.User {
		t.Errorf("two users have the tickets %+v and %+v", chat, other)
	}
	_, otherPod := f.newAgent("default")
	if again, err := ada.ask(t.Context(), session.ClaimPath, otherPod, session.Request{}); err != nil || again.ID != own.ID {
		t.Errorf("through another pod, the user's own session is %+v (%v), want %+v", again, err, own)
	}
	f.Must(holds(f.await(own, v1alpha1.SessionActive).Status.Owner, "coding/user:ada"))

	_, err = ada.try("third")
	f.Must(holds(err, "users.maxSessions"))
	bob.claim("second")
	_, err = ada.ask(t.Context(), session.EndPath, f.token, session.Request{Name: "chat"})
	f.Must(err)
	f.Eventually(func() error { _, err := ada.try("third"); return err })
	if _, err := bob.try("chat"); err != nil {
		t.Errorf("the other user's session of the ended name: %v", err)
	}
}

func TestTheKeysFollowARotationAndOutlastTheProviderAndTheOperator(t *testing.T) {
	t.Parallel()
	f := newFixture(t, v1alpha1.Workspace{})
	provider := f.addUsers(v1alpha1.Users{})
	f.runNewPods()
	r := f.start()
	policy := f.awaitKeys("up to date")
	first := policy.KnownUserKeys()

	// A gateway or a runner that has the old keys asks the operator for the new ones.
	inPod := session.UserVerifier(compile.Users(policy, snapshot.Operator{URL: "https://" + r.address, Key: string(session.PublicKeyOf(f.key))}), nil)
	provider.Rotate()
	_, err := inPod.Verify(t.Context(), provider.Token("ada"))
	f.Must(err)
	if f.awaitKeys("up to date").KnownUserKeys() == first {
		t.Error("the status still has the old keys")
	}

	r.stop()
	provider.Down.Store(true)
	r = f.start()
	f.awaitKeys("503")
	r.as(provider.Token("bob")).claim("chat")
	// A pod whose mount still has the first keys gets the newer ones, although the provider is down.
	inPod = session.UserVerifier(compile.Users(policy, snapshot.Operator{URL: "https://" + r.address, Key: string(session.PublicKeyOf(f.key))}), nil)
	_, err = inPod.Verify(t.Context(), provider.Token("bob"))
	f.Must(err)

	// The keys of one issuer must not verify another's tokens, and no host is called unless the installer allowed it.
	f.editPolicy(func(spec *v1alpha1.ToolTierPolicySpec) { spec.Users.Issuer = "https://login.invalid" })
	if keys := f.awaitKeys("users.allowedHosts").KnownUserKeys(); keys != "" {
		t.Errorf("the new issuer has the keys %s", keys)
	}
}
