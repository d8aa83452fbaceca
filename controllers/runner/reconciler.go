// Package runner gives each ToolRunner its pods, its Service, its NetworkPolicy
// and the file that tells those pods who their callers are.
package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/benign"
	"github.com/toolcrib/toolcrib/controllers/internal/runnerpod"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

type reconciler struct {
	Options
	client client.Client
	live   client.Reader
}

// leastDelay is the shortest wait before another pass.
const leastDelay = 100 * time.Millisecond

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var runner v1alpha1.ToolRunner
	if err := r.client.Get(ctx, request.NamespacedName, &runner); err != nil || runner.DeletionTimestamp != nil {
		// The garbage collector takes the rest, and must not be raced.
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	outdated, err := r.findOutdated(ctx, &runner)
	if err != nil {
		return ctrl.Result{}, err
	}
	// Callers come first, so that a new pod finds them mounted.
	issuer, callersErr := r.publishCallers(ctx, &runner)
	deployment, workloadErr := r.ensureWorkload(ctx, &runner, issuer, outdated)
	err = errors.Join(callersErr, workloadErr)
	if !benign.Error(err) {
		err = r.report(ctx, &runner, deployment, outdated, err)
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	// No event tells of new keys, or that a stranger's object has left our name free.
	return ctrl.Result{RequeueAfter: r.Signer.Period}, nil
}

// publishCallers writes callers.json if it changed, and returns the cluster's issuer.
func (r *reconciler) publishCallers(ctx context.Context, runner *v1alpha1.ToolRunner) (string, error) {
	signer, err := r.Signer.Get(ctx)
	if err != nil {
		return "", err
	}
	files, err := snapshot.EncodeCallers(snapshot.Callers{
		Namespace: runner.Namespace, Issuer: signer.Issuer, Keys: signer.Keys,
		OperatorKey: r.OperatorKey, OperatorURL: r.OperatorURL, Limits: new(compile.RunnerConfig(&runner.Spec).Limits),
	})
	if err != nil {
		return "", err
	}
	return signer.Issuer, owned.ConfigMaps{Client: r.client, Live: r.live}.Write(ctx, runner, v1alpha1.SlotConfigMapName(runner.Name, snapshot.CallersSlot), files)
}

func (r *reconciler) ensureWorkload(ctx context.Context, runner *v1alpha1.ToolRunner, issuer string, outdated outdatedPods) (*appsv1.Deployment, error) {
	name := v1alpha1.RunnerWorkloadName(runner.Name)
	// No pod may start unfenced.
	if _, err := workload.Ensure(ctx, r.client, r.live, runner, name, func(p *networkingv1.NetworkPolicy) error {
		shapeNetworkPolicy(p, runner, r.Settings.MetricsPort, r.OperatorNamespace, issuer)
		var policies v1alpha1.ToolTierPolicyList
		err := r.client.List(ctx, &policies, client.InNamespace(runner.Namespace))
		admitGuests(p, policies.Items)
		return err
	}); err != nil {
		return nil, err
	}
	_, serviceErr := workload.Ensure(ctx, r.client, r.live, runner, name, func(s *corev1.Service) error {
		if s.Spec.ClusterIP != "" && s.Spec.ClusterIP != corev1.ClusterIPNone {
			// A Service can give up its address only by being made anew, which waits while any pod may be using it.
			if outdated.exist() {
				return nil
			}
			if err := r.client.Delete(ctx, s, client.Preconditions{UID: &s.UID}); client.IgnoreNotFound(err) != nil {
				return err
			}
			s.ResourceVersion, s.UID = "", ""
		}
		shapeService(s, runner)
		return nil
	})
	deployment, err := workload.Ensure(ctx, r.client, r.live, runner, name, func(d *appsv1.Deployment) error {
		return shapeDeployment(d, runner, func() (corev1.PodTemplateSpec, error) {
			namespace, err := workload.ReadNamespace(ctx, r.live, runner.Namespace)
			if err != nil {
				return corev1.PodTemplateSpec{}, err
			}
			return runnerpod.Template(runner, r.Settings, namespace)
		})
	})
	return deployment, errors.Join(serviceErr, err)
}

// report writes the status, and returns the errors that are worth a retry.
// deployment may be nil only if problem is not.
func (r *reconciler) report(ctx context.Context, runner *v1alpha1.ToolRunner, deployment *appsv1.Deployment, outdated outdatedPods, problem error) error {
	var list corev1.PodList
	if err := r.RunnerPods.List(ctx, &list, runnerpod.Unclaimed(runner)...); err != nil {
		return fmt.Errorf("list the runner's pods: %w", err)
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return runnerpod.IsLeaving(&pod)
	})
	before, s := runner.DeepCopy(), &runner.Status
	if problem == nil {
		withServer(rollout(deployment, pods, runner.Spec.SharesPods()), runner, *deployment.Spec.Replicas, outdated).Record(&s.CommonStatus, runner.Generation)
	} else {
		outcome, retry := failure(problem)
		outcome.Record(&s.CommonStatus, runner.Generation)
		if !retry {
			problem = nil
		}
	}
	recordLandlock(&s.CommonStatus, pods)
	outdated.record(&s.CommonStatus, runner.Name)
	if deployment != nil {
		s.Replicas, s.ReadyReplicas = deployment.Status.Replicas, deployment.Status.ReadyReplicas
	}
	s.Selector = labels.FormatLabels(runnerpod.Selector(runner)) + ",!" + v1alpha1.SessionLabel
	s.Tools = r.grantedTools(ctx, runner)
	return errors.Join(problem, status.Write(ctx, r.client, before, runner))
}

// grantedTools is 0 until the grants have been published.
func (r *reconciler) grantedTools(ctx context.Context, runner *v1alpha1.ToolRunner) int32 {
	var grants corev1.ConfigMap
	name := v1alpha1.SlotConfigMapName(runner.Name, snapshot.GrantsSlot)
	_ = r.client.Get(ctx, client.ObjectKey{Namespace: runner.Namespace, Name: name}, &grants)
	count, _ := strconv.ParseInt(grants.Annotations[v1alpha1.ToolsAnnotation], 10, 32)
	return int32(count)
}
