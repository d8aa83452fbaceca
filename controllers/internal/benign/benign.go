// Package benign knows the API errors that are part of normal life, and keeps them out of logs and status.
package benign

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// retryDelay gives a cache that was behind the time to catch up.
const retryDelay = 100 * time.Millisecond

// Error reports whether every failure in err only means that another writer
// came first, or that the namespace is being deleted.
func Error(err error) bool {
	return All(err, func(cause error) bool { return raced(cause) || terminating(cause) })
}

// All reports whether err is not nil, and every one of its root causes passes a test.
// errors.Is and errors.As stop at the first match among joined errors, and so would hide the others.
func All(err error, test func(cause error) bool) bool {
	switch wrapper := err.(type) { //nolint:errorlint // This walks the tree itself.
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(wrapper.Unwrap(), func(inner error) bool { return !All(inner, test) })
	case interface{ Unwrap() error }:
		return All(wrapper.Unwrap(), test)
	}
	return err != nil && test(err)
}

func raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func terminating(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// Reconciler tries r again soon after it has lost a race, and does not retry
// in a namespace that is being deleted, or when the operator is stopping.
func Reconciler(r reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		result, err := r.Reconcile(ctx, request)
		switch {
		case All(err, terminating), ctx.Err() != nil && errors.Is(err, context.Canceled):
			return reconcile.Result{}, nil
		case Error(err):
			return reconcile.Result{RequeueAfter: retryDelay}, nil
		}
		return result, err
	})
}
