// Package runner gives each ToolRunner its pods, its Service, its NetworkPolicy
// and the file that tells those pods who their callers are.
package runner

import (
	"context"
	"encoding/json"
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
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

type reconciler struct {
	client   client.Client
	live     client.Reader
	pods     client.Reader
	settings workload.Settings
	signer   *signerSource
	census   *census
}

// leastDelay is the shortest wait before another pass.
const leastDelay = 100 * time.Millisecond

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var runner v1alpha1.ToolRunner
	if err := r.client.Get(ctx, request.NamespacedName, &runner); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	} else if err != nil || runner.DeletionTimestamp != nil {
		// The garbage collector takes the rest, and must not be raced.
		if len(r.runnersIn(ctx, request.Namespace)) == 0 {
			r.census.forget(request.Namespace)
		}
		return ctrl.Result{}, nil
	}
	// Callers come first, so that a new pod finds them mounted.
	next, callersErr := r.publishCallers(ctx, &runner)
	deployment, workloadErr := r.ensureWorkload(ctx, &runner)
	err := errors.Join(callersErr, workloadErr)
	if !benign.Error(err) {
		err = r.report(ctx, &runner, deployment, err)
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	// No event tells of new keys, or that a stranger's object has left our name free.
	wait := r.signer.period
	if callersErr == nil {
		wait = max(min(wait, time.Until(next)), leastDelay)
	}
	return ctrl.Result{RequeueAfter: wait}, nil
}

// publishCallers writes callers.json if it changed, and returns when it may next.
func (r *reconciler) publishCallers(ctx context.Context, runner *v1alpha1.ToolRunner) (time.Time, error) {
	configMaps := owned.ConfigMaps{Client: r.client, Live: r.live}
	name := v1alpha1.SlotConfigMapName(runner.Name, snapshot.CallersSlot)
	signer, err := r.signer.get(ctx)
	if err != nil {
		return time.Time{}, err
	}
	current, next, err := r.census.take(ctx, runner.Namespace, func() roll {
		// Without a readable file, the only loss is one write.
		files, _ := configMaps.Read(ctx, runner.Namespace, name)
		var published snapshot.Callers
		_ = json.Unmarshal(files[snapshot.CallersFile], &published)
		return roll{pods: published.Pods, asOf: published.AsOf}
	})
	if err != nil {
		return time.Time{}, err
	}
	files, err := snapshot.EncodeCallers(snapshot.Callers{
		Namespace: runner.Namespace, Issuer: signer.issuer, Keys: signer.keys, Pods: current.pods, AsOf: current.asOf.UTC(),
	})
	if err != nil {
		return time.Time{}, err
	}
	return next, configMaps.Write(ctx, runner, name, files)
}

func (r *reconciler) ensureWorkload(ctx context.Context, runner *v1alpha1.ToolRunner) (*appsv1.Deployment, error) {
	// No pod may start unfenced.
	if _, err := ensure(ctx, r, runner, func(p *networkingv1.NetworkPolicy) error {
		shapeNetworkPolicy(p, runner, r.settings.MetricsPort)
		return nil
	}); err != nil {
		return nil, err
	}
	_, serviceErr := ensure(ctx, r, runner, func(s *corev1.Service) error {
		shapeService(s, runner)
		return nil
	})
	deployment, err := ensure(ctx, r, runner, func(d *appsv1.Deployment) error { return shapeDeployment(d, runner, r.settings) })
	return deployment, errors.Join(serviceErr, err)
}

// report writes the status, and returns the errors that are worth a retry.
// deployment may be nil only if problem is not.
func (r *reconciler) report(ctx context.Context, runner *v1alpha1.ToolRunner, deployment *appsv1.Deployment, problem error) error {
	var list corev1.PodList
	if err := r.pods.List(ctx, &list, client.InNamespace(runner.Namespace), client.MatchingLabels(selectorOf(runner))); err != nil {
		return fmt.Errorf("list the runner's pods: %w", err)
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || owned.Finished(&pod)
	})
	before, s := runner.DeepCopy(), &runner.Status
	if problem == nil {
		rollout(deployment, pods).Record(&s.CommonStatus, runner.Generation)
	} else {
		outcome, retry := failure(problem)
		outcome.Record(&s.CommonStatus, runner.Generation)
		if !retry {
			problem = nil
		}
	}
	recordLandlock(&s.CommonStatus, pods)
	if deployment != nil {
		s.Replicas, s.ReadyReplicas = deployment.Status.Replicas, deployment.Status.ReadyReplicas
	}
	s.Selector = labels.FormatLabels(selectorOf(runner))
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
