package benign_test

import (
	"context"
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/toolcrib/toolcrib/controllers/internal/benign"
)

func TestACancelledRequestIsAFaultUnlessTheOperatorIsStopping(t *testing.T) {
	r := benign.Reconciler(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, fmt.Errorf("write status: %w", context.Canceled)
	}))
	ctx, stop := context.WithCancel(t.Context())
	_, running := r.Reconcile(ctx, reconcile.Request{})
	stop()
	if _, stopping := r.Reconcile(ctx, reconcile.Request{}); running == nil || stopping != nil {
		t.Errorf("got %v while running and %v while stopping, want only the first", running, stopping)
	}
}
