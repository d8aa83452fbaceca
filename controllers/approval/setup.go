// Package approval is the runners' authority in a cluster: it keeps ToolApprovals,
// tells approvers of them, and counts calls against rate limits.
//
// Every replica of the operator answers runners. All that they must agree on is
// in the API server, and is changed only by a write that fails if another came first.
package approval

import (
	"context"
	"crypto/ed25519"
	"net/http"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/benign"
	"github.com/toolcrib/toolcrib/controllers/internal/outbound"
	"github.com/toolcrib/toolcrib/controllers/internal/signer"
	"github.com/toolcrib/toolcrib/internal/rules"
)

// The operator cannot update an approval's spec, so it cannot decide one.
// +kubebuilder:rbac:groups=toolcrib.dev,resources=toolapprovals,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups=toolcrib.dev,resources=toolapprovals/status,verbs=update

// Options configure approvals.
type Options struct {
	Signer *signer.Source
	// Key is the one that signs tickets.
	Key ed25519.PrivateKey
	// NotifyHosts are the only webhooks that may be called: "host", "host:port" or "*.suffix".
	NotifyHosts outbound.Hosts
	// Routes gets the runners' routes. Its server must ask for clients' certificates.
	Routes *http.ServeMux
}

type operator struct {
	Options
	client   client.Client
	live     client.Reader
	policies *lru.Cache[types.UID, *policyState]
}

// policyState is what one replica keeps for a policy. Losing it loses nothing that is not stored.
type policyState struct {
	// pace bounds the requests to the API server that the policy's callers can cause, and notices the notifications.
	pace, notices *rate.Limiter
	// creating is held from counting the pending approvals until the cache shows a new one.
	creating sync.Mutex
	counter  counter
}

const (
	maxPolicies       = 4096
	requestsPerSecond = 20
	policyIndex       = "policy"
)

func (o *operator) stateOf(policy *v1alpha1.ToolTierPolicy) *policyState {
	if known, found := o.policies.Get(policy.UID); found {
		return known
	}
	// Slack takes about one message a second for each channel.
	fresh := &policyState{pace: rate.NewLimiter(requestsPerSecond, requestsPerSecond), notices: rate.NewLimiter(rate.Every(time.Second), 1)}
	if known, found, _ := o.policies.PeekOrAdd(policy.UID, fresh); found {
		return known
	}
	return fresh
}

// Setup adds the reconciler to mgr, and the runners' routes to options.Routes.
func Setup(mgr ctrl.Manager, options Options) error {
	o := &operator{Options: options, client: mgr.GetClient(), live: mgr.GetAPIReader()}
	o.policies, _ = lru.New[types.UID, *policyState](maxPolicies) // Only a size below 1 fails.
	// Indexing also starts the watch on a replica that does not lead.
	err := mgr.GetFieldIndexer().IndexField(context.Background(), &v1alpha1.ToolApproval{}, policyIndex, func(a client.Object) []string {
		return []string{a.(*v1alpha1.ToolApproval).Spec.Call.Policy}
	})
	if err != nil {
		return err
	}
	o.Routes.HandleFunc("POST "+rules.AskPath, o.handle(o.ask))
	o.Routes.HandleFunc("POST "+rules.AwaitPath, o.handle(o.await))
	o.Routes.HandleFunc("POST "+rules.UsePath, o.handle(o.use))
	o.Routes.HandleFunc("POST "+rules.CountPath, o.handle(o.count))
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ToolApproval{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		// A slow webhook must not hold up other policies' approvals.
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		Complete(benign.Reconciler(o))
}
