// Package users keeps the keys of each policy's OpenID Connect provider in the policy's status, from
// where they reach its gateways and runners. So a new pod can verify users while the provider is down.
package users

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/outbound"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	// refreshEvery bounds how long a key that the provider has withdrawn is trusted.
	refreshEvery = time.Minute
	retryEvery   = 5 * time.Second
	// workers keep one slow provider from holding up the others.
	workers     = 8
	maxPolicies = 4096
)

// Keys verifies users on every replica of the operator.
type Keys struct {
	client client.Client
	live   client.Reader
	hosts  outbound.Hosts

	mu        sync.Mutex
	verifiers *lru.Cache[version, *identity.UserVerifier]
}

// version is one spec of one policy.
type version struct {
	uid        string
	generation int64
}

// Setup adds the controller to mgr, and to routes the one that gateways and runners ask when no key of theirs verifies a token.
func Setup(mgr ctrl.Manager, allowedHosts []string, routes *http.ServeMux) (*Keys, error) {
	k := &Keys{client: mgr.GetClient(), live: mgr.GetAPIReader(), hosts: allowedHosts}
	k.verifiers, _ = lru.New[version, *identity.UserVerifier](maxPolicies) // Only a size below 1 fails.
	routes.HandleFunc("GET "+session.KeysPath+"{namespace}/{policy}", k.serve)
	return k, ctrl.NewControllerManagedBy(mgr).Named("user-keys").
		For(&v1alpha1.ToolTierPolicy{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(k)
}

// Verifier returns that of a policy's users, or nil if it has none.
func (k *Keys) Verifier(policy *v1alpha1.ToolTierPolicy) *identity.UserVerifier {
	config, id := compile.Users(policy, snapshot.Operator{}), version{string(policy.UID), policy.Generation}
	if config == nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	v, _ := k.verifiers.Get(id)
	if !v.Serves(config) {
		policy := policy.DeepCopy()
		v = identity.NewUserVerifier(*config, func(ctx context.Context) (string, error) {
			keys, err := fetchKeys(ctx, k.hosts, policy.Spec.Users)
			if failure := k.record(ctx, policy, keys, err); failure != nil {
				ctrl.LoggerFrom(ctx).Error(failure, "Cannot record the keys of a policy's users", "policy", config.Policy)
			}
			return keys, err
		})
		k.verifiers.Add(id, v)
	}
	return v
}

// Reconcile fetches a policy's keys, now and then regularly.
func (k *Keys) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var policy v1alpha1.ToolTierPolicy
	if err := k.client.Get(ctx, request.NamespacedName, &policy); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if policy.Spec.Users == nil {
		return ctrl.Result{}, k.record(ctx, &policy, "", nil)
	}
	if _, err := k.Verifier(&policy).Refresh(ctx); err != nil {
		return ctrl.Result{RequeueAfter: retryEvery}, nil //nolint:nilerr // The status has it.
	}
	// The cache may not show the keys yet, but if they could not be recorded, a minute is too long to wait.
	if policy.KnownUserKeys() == "" {
		return ctrl.Result{RequeueAfter: retryEvery}, nil
	}
	return ctrl.Result{RequeueAfter: refreshEvery}, nil
}

// record writes how a fetch ended, unless the policy has been edited since.
func (k *Keys) record(ctx context.Context, fetched *v1alpha1.ToolTierPolicy, keys string, failure error) error {
	reader := client.Reader(k.client)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var before v1alpha1.ToolTierPolicy
		err := reader.Get(ctx, client.ObjectKeyFromObject(fetched), &before)
		if reader = k.live; err != nil || before.UID != fetched.UID || before.Generation != fetched.Generation {
			return client.IgnoreNotFound(err)
		}
		after := before.DeepCopy()
		switch s := &after.Status; {
		case after.Spec.Users == nil:
			s.UserKeys = nil
			meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionUserKeys)
		case failure != nil:
			status.Observe(&s.CommonStatus, after.Generation, v1alpha1.ConditionUserKeys, false, "FetchFailed", "Cannot fetch the keys of the users' issuer: "+failure.Error())
		default:
			s.UserKeys = &v1alpha1.UserKeys{Issuer: after.Spec.Users.Issuer, Keys: keys}
			status.Observe(&s.CommonStatus, after.Generation, v1alpha1.ConditionUserKeys, true, "Fetched", "The issuer's keys are up to date.")
		}
		return status.Write(ctx, k.client, &before, after)
	})
}

// serve needs no token, since the keys are public, and the verifier paces the fetches.
func (k *Keys) serve(w http.ResponseWriter, r *http.Request) {
	var policy v1alpha1.ToolTierPolicy
	err := k.client.Get(r.Context(), client.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("policy")}, &policy, client.UnsafeDisableDeepCopy)
	if err != nil || policy.Spec.Users == nil {
		http.NotFound(w, r)
		return
	}
	keys, err := k.Verifier(&policy).Refresh(r.Context())
	if err != nil {
		// The keys from before the failure may still be newer than those that the caller has mounted.
		var known v1alpha1.ToolTierPolicy
		if k.client.Get(r.Context(), client.ObjectKeyFromObject(&policy), &known) != nil || known.KnownUserKeys() == "" {
			w.WriteHeader(http.StatusBadGateway)
		}
		keys = known.KnownUserKeys()
	}
	_, _ = io.WriteString(w, keys)
}
