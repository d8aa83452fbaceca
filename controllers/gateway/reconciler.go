// Package gateway runs a policy's shared gateway: the sidecar's program as a Deployment, for clients outside the cluster.
package gateway

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/benign"
	"github.com/toolcrib/toolcrib/controllers/internal/enqueue"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=get;list;watch;create;update;delete

type reconciler struct {
	client   client.Client
	live     client.Reader
	settings workload.Settings
}

// Setup adds the reconciler to mgr.
func Setup(mgr ctrl.Manager, settings workload.Settings) error {
	toOwner := enqueue.Named(0, enqueue.Owner(owned.PolicyKind))
	return ctrl.NewControllerManagedBy(mgr).Named("shared-gateway").
		For(&v1alpha1.ToolTierPolicy{}).
		Watches(&appsv1.Deployment{}, toOwner).
		Watches(&corev1.Service{}, toOwner).
		Watches(&corev1.ServiceAccount{}, toOwner).
		Complete(benign.Reconciler(&reconciler{mgr.GetClient(), mgr.GetAPIReader(), settings}))
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var policy v1alpha1.ToolTierPolicy
	if err := r.client.Get(ctx, request.NamespacedName, &policy); err != nil || policy.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	after := policy.DeepCopy()
	if policy.SharedGateway() == nil {
		meta.RemoveStatusCondition(&after.Status.Conditions, v1alpha1.ConditionSharedGateway)
		return ctrl.Result{}, errors.Join(r.remove(ctx, &policy), status.Write(ctx, r.client, &policy, after))
	}
	deployment, err := r.ensure(ctx, &policy)
	if benign.Error(err) {
		return ctrl.Result{}, err
	}
	serves, reason, message := describe(deployment, err)
	status.Observe(&after.Status.CommonStatus, policy.Generation, v1alpha1.ConditionSharedGateway, serves, reason, message)
	return ctrl.Result{}, errors.Join(err, status.Write(ctx, r.client, &policy, after))
}

func (r *reconciler) ensure(ctx context.Context, policy *v1alpha1.ToolTierPolicy) (*appsv1.Deployment, error) {
	name := v1alpha1.SharedGatewayName(policy.Name)
	_, accountErr := workload.Ensure(ctx, r.client, r.live, policy, name, func(*corev1.ServiceAccount) error { return nil })
	_, serviceErr := workload.Ensure(ctx, r.client, r.live, policy, name, func(s *corev1.Service) error {
		shapeService(s, policy, 80)
		return nil
	})
	_, replicasErr := workload.Ensure(ctx, r.client, r.live, policy, replicasName(policy.Name), func(s *corev1.Service) error {
		shapeService(s, policy, podspec.GatewayPort)
		// A replica that is stopping still has calls.
		s.Spec.ClusterIP, s.Spec.PublishNotReadyAddresses = corev1.ClusterIPNone, true
		return nil
	})
	limits, limitsErr := workload.ReadLimits(ctx, r.live, policy.Namespace)
	if err := errors.Join(accountErr, serviceErr, replicasErr, limitsErr); err != nil {
		return nil, err
	}
	return workload.Ensure(ctx, r.client, r.live, policy, name, func(d *appsv1.Deployment) error {
		shapeDeployment(d, policy, podTemplate(policy, r.settings, limits))
		return nil
	})
}

func (r *reconciler) remove(ctx context.Context, policy *v1alpha1.ToolTierPolicy) error {
	remove := func(object client.Object, name string) error {
		err := r.client.Get(ctx, client.ObjectKey{Namespace: policy.Namespace, Name: name}, object)
		if err == nil && owned.BelongsTo(policy, object) {
			err = r.client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
		}
		return client.IgnoreNotFound(err)
	}
	name := v1alpha1.SharedGatewayName(policy.Name)
	return errors.Join(remove(&appsv1.Deployment{}, name), remove(&corev1.Service{}, name),
		remove(&corev1.Service{}, replicasName(policy.Name)), remove(&corev1.ServiceAccount{}, name))
}

func describe(d *appsv1.Deployment, failure error) (serves bool, reason, message string) {
	if failure != nil {
		return false, "Failed", failure.Error()
	}
	message = fmt.Sprintf("%d of %d replicas of the Deployment %s are ready.", d.Status.ReadyReplicas, *d.Spec.Replicas, d.Name)
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure {
			message += " " + condition.Message
		}
	}
	if d.Status.ReadyReplicas == 0 {
		return false, "NoReplica", message
	}
	return true, "Serving", message
}
