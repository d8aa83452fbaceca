// Package policy publishes what each ToolTierPolicy selects: its revisions,
// its views and the runners' grants. It also keeps the status of Tools.
//
// Five controllers share the work, so that urgent work never waits for slow work.
// "grants" revokes tools from runners, "policy" makes revisions and publishes them,
// "tool" writes the status of Tools, "embeddings" calls embedding providers,
// and "mirror" copies views to the other namespaces whose pods use them.
package policy

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/keymutex"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/touch"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store"
)

// Options configure the controllers.
type Options struct {
	// RunnerPods is a cache of the runners' pods. The manager's own has the agents'.
	RunnerPods cache.Cache
	// Endpoint is where gateways ask the operator for sessions.
	Endpoint snapshot.Operator
	// EmbeddingsServer may be empty.
	EmbeddingsServer EmbeddingsServer
	// EmbeddingHosts are the only other providers that may be called: "host", "host:port" or "*.suffix".
	EmbeddingHosts []string
	// UnusedViewLifetime is how long a view outlives its last pod. It defaults to 10 minutes.
	UnusedViewLifetime time.Duration
}

// operator is what the controllers share.
type operator struct {
	client             client.Client
	store              store.Store
	events             events.EventRecorder
	compiler           *compile.Compiler
	endpoint           snapshot.Operator
	embeddingHosts     []string
	embeddingsServer   EmbeddingsServer
	unusedViewLifetime time.Duration

	policies perObject[policyState]
	grants   perObject[runnerGrants]
	// grantLocks is by namespace. It has a fixed size, as namespaces come and go.
	grantLocks keymutex.KeyMutex
	// vectorsWanted wakes the embeddings controller, and vectorsReady the policy controller.
	vectorsWanted, vectorsReady chan event.GenericEvent
	// grantsTooLarge wakes the policy controller too.
	grantsTooLarge chan event.GenericEvent
}

// Setup adds the controllers to a manager.
func Setup(mgr ctrl.Manager, options Options) error {
	o := &operator{
		client:             mgr.GetClient(),
		store:              store.New(mgr.GetClient(), mgr.GetAPIReader()),
		events:             mgr.GetEventRecorder(v1alpha1.OperatorName),
		compiler:           compile.New(),
		endpoint:           options.Endpoint,
		embeddingHosts:     options.EmbeddingHosts,
		embeddingsServer:   options.EmbeddingsServer,
		unusedViewLifetime: cmp.Or(options.UnusedViewLifetime, 10*time.Minute),
		grantLocks:         keymutex.NewHashed(4096),
		vectorsWanted:      make(chan event.GenericEvent),
		vectorsReady:       make(chan event.GenericEvent),
		grantsTooLarge:     make(chan event.GenericEvent),
	}
	if err := mgr.GetCache().IndexField(context.Background(), &corev1.Pod{}, policyIndex, indexByPolicy); err != nil {
		return err
	}
	return errors.Join(o.watchPolicies(mgr), o.watchMirrors(mgr), o.watchGrants(mgr), o.watchTools(mgr), o.watchEmbeddings(mgr), touch.Setup(mgr, options.RunnerPods))
}
