package source

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/benign"
	"github.com/toolcrib/toolcrib/internal/importer/review"
)

// runnerCache is what is kept of a runner between reconciles. Losing it only costs reading it all again.
type runnerCache struct {
	uid types.UID
	answers
	// state is nil until it has been read from the runner's ConfigMaps.
	state *review.State
}

// reconciliation is one reconcile of a runner. It has three steps: ask, syncImport and report.
type reconciliation struct {
	*reconciler
	*runnerCache
	runner *v1alpha1.ToolRunner
	// tools are the namespace's, and the cache's own.
	tools []v1alpha1.Tool
	// held is what waits for review.
	held review.Changes
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var before v1alpha1.ToolRunner
	if err := r.client.Get(ctx, request.NamespacedName, &before); err != nil || before.DeletionTimestamp != nil {
		r.caches.Delete(request.NamespacedName)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	p := &reconciliation{reconciler: r, runnerCache: r.cacheOf(&before), runner: before.DeepCopy()}
	if !before.Spec.HasServer() && before.Status.Import == nil && !hasReport(&before) {
		return ctrl.Result{}, nil
	}
	if err := p.ask(ctx); err != nil {
		return ctrl.Result{}, err
	}
	var tools v1alpha1.ToolList
	if err := r.client.List(ctx, &tools, client.InNamespace(request.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, err
	}
	p.tools = tools.Items
	problem := p.syncImport(ctx)
	if benign.Error(problem) {
		return ctrl.Result{}, problem
	}
	err := p.report(ctx, &before, problem)
	if _, needsEdit := errors.AsType[stalled](problem); !needsEdit {
		err = errors.Join(err, problem)
	}
	if err != nil || p.due.IsZero() {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: max(time.Until(p.due), gatherDelay)}, nil
}

func (r *reconciler) cacheOf(runner *v1alpha1.ToolRunner) *runnerCache {
	key := client.ObjectKeyFromObject(runner)
	if known, ok := r.caches.Load(key); ok && known.(*runnerCache).uid == runner.UID {
		return known.(*runnerCache)
	}
	fresh := &runnerCache{uid: runner.UID}
	r.caches.Store(key, fresh)
	return fresh
}
