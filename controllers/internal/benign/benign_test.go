package benign_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

func TestAConflictHidesNoOtherError(t *testing.T) {
	conflict, other := apierrors.NewConflict(corev1.Resource("configmaps"), "a", errors.New("stale")), errors.New("over quota")
	for failure, isBenign := range map[error]bool{
		fmt.Errorf("write: %w", conflict):                     true,
		errors.Join(conflict, conflict):                       true,
		errors.Join(conflict, other):                          false,
		errors.Join(other, conflict):                          false,
		fmt.Errorf("write: %w", errors.Join(conflict, other)): false,
	} {
		r := benign.Reconciler(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, failure
		}))
		result, err := r.Reconcile(t.Context(), reconcile.Request{})
		if benign.Error(failure) != isBenign || errors.Is(err, other) == isBenign || (result.RequeueAfter > 0) != isBenign {
			t.Errorf("%q: got %+v and %v", failure, result, err)
		}
	}
}
