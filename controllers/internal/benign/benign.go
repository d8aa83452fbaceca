// Package benign knows the API errors that are part of normal life, and keeps them out of logs and status.
package benign

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// retryDelay gives a cache that was behind the time to catch up.
const retryDelay = 100 * time.Millisecond

// Error reports whether err only means that another writer came first, or that the namespace is being deleted.
func Error(err error) bool { return raced(err) || terminating(err) }

func raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func terminating(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// Reconciler tries r again soon after it has lost a race, and lets it rest
// in a namespace that is being deleted, and when the operator is stopping.
func Reconciler(r reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		result, err := r.Reconcile(ctx, request)
		switch {
		case terminating(err), ctx.Err() != nil && errors.Is(err, context.Canceled):
			return reconcile.Result{}, nil
		case raced(err):
			return reconcile.Result{RequeueAfter: retryDelay}, nil
		}
		return result, err
	})
}
