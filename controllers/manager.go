// Package controllers assembles the operator: one manager, its caches, the
// reconcilers and the pod webhook.
package controllers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/runnerpod"
)

// +kubebuilder:rbac:groups=toolcrib.dev,resources=tools;tooltierpolicies;toolrunners,verbs=get;list;watch
// +kubebuilder:rbac:groups=toolcrib.dev,resources=tools/status;tooltierpolicies/status;toolrunners/status,verbs=update
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
// +kubebuilder:rbac:roleName=provider-keys,groups="",resources=secrets,verbs=get

// Leader election. A creation cannot be limited to a name.
// +kubebuilder:rbac:roleName=home,groups=coordination.k8s.io,resources=leases,verbs=create
// +kubebuilder:rbac:roleName=home,groups=coordination.k8s.io,resources=leases,resourceNames=FULLNAME,verbs=get;update
// +kubebuilder:rbac:roleName=home,groups="",resources=events,verbs=create;patch

// ManagerOptions say what the manager watches and serves.
type ManagerOptions struct {
	// Namespaces are the ones to watch; none means all.
	Namespaces []string
	// Lease is the Lease that replicas compete for. Without a name, there is no election.
	Lease client.ObjectKey
	// MetricsAddress and HealthAddress are not served when empty.
	MetricsAddress string
	HealthAddress  string
}

// Manager is a controller manager whose caches hold only Toolcrib's objects.
// The pods in its own cache are the agents'.
type Manager struct {
	ctrl.Manager
	// RunnerPods is a separate cache, because one label selector cannot say "this label or that".
	RunnerPods cache.Cache
}

// shutdownTimeout is below the operator pod's grace period, so that the lease is released in time.
const shutdownTimeout = 15 * time.Second

// NewManager returns a manager that has no reconciler yet.
func NewManager(cfg *rest.Config, o ManagerOptions) (*Manager, error) {
	scheme, err := NewScheme()
	if err != nil {
		return nil, err
	}
	if o.MetricsAddress == "" {
		o.MetricsAddress = "0"
	}
	mgr, err := ctrl.NewManager(cfg, ctrl.Options{
		Scheme:                        scheme,
		Cache:                         mainCache(o.Namespaces),
		Client:                        client.Options{FieldOwner: v1alpha1.OperatorName},
		Metrics:                       metrics.Options{BindAddress: o.MetricsAddress},
		HealthProbeBindAddress:        o.HealthAddress,
		LeaderElection:                o.Lease.Name != "",
		LeaderElectionID:              o.Lease.Name,
		LeaderElectionNamespace:       o.Lease.Namespace,
		LeaderElectionReleaseOnCancel: true,
		GracefulShutdownTimeout:       new(shutdownTimeout),
		// Names only need to be unique within a manager, and one process may run several in turn.
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return nil, fmt.Errorf("make the manager: %w", err)
	}
	runnerPods, err := addCache(mgr, runnerPodCache(o.Namespaces))
	if err != nil {
		return nil, err
	}
	// Indexing starts the watch with the manager, as event handlers read these pods before any reconciler has asked for them.
	return &Manager{Manager: mgr, RunnerPods: runnerPods}, runnerpod.AddIndexes(context.Background(), runnerPods)
}

// NewScheme returns the built-in types and Toolcrib's.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme))
}
