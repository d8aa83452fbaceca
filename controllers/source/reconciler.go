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

// memory is what is kept of a runner between passes. Losing it only costs reading it all again.
type memory struct {
	uid types.UID
	asking
	// state is nil until it has been read from the runner's ConfigMaps.
	state *review.State
}

// pass is one reconcile of a runner. It has three steps: ask, follow and report.
type pass struct {
	*reconciler
	*memory
	runner *v1alpha1.ToolRunner
	// tools are the namespace's, and the cache's own.
	tools []v1alpha1.Tool
	// held is what waits for review.
	held review.Changes
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var before v1alpha1.ToolRunner
	if err := r.client.Get(ctx, request.NamespacedName, &before); err != nil || before.DeletionTimestamp != nil {
		r.memories.Delete(request.NamespacedName)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	p := &pass{reconciler: r, memory: r.memoryOf(&before), runner: before.DeepCopy()}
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
	problem := p.follow(ctx)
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

func (r *reconciler) memoryOf(runner *v1alpha1.ToolRunner) *memory {
	key := client.ObjectKeyFromObject(runner)
	if known, ok := r.memories.Load(key); ok && known.(*memory).uid == runner.UID {
		return known.(*memory)
	}
	m := &memory{uid: runner.UID}
	r.memories.Store(key, m)
	return m
}
