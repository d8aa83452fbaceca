package policy

import (
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/toolcrib/toolcrib/controllers/internal/benign"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// workers is how many objects each controller works on at once, so that a large policy holds up no other.
const workers = 4

const (
	firstRetryDelay = 20 * time.Millisecond
	// maxRetryDelay is also how often an object that has taken one of our names is checked, as no watch shows its deletion.
	maxRetryDelay = 10 * time.Second
)

func controllerOptions(firstRetry, lastRetry time.Duration) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](firstRetry, lastRetry),
	}
}

// retry says when to reconcile again, given an error and the next thing that is due, if any.
func retry(err error, due time.Duration) (ctrl.Result, error) {
	switch {
	case err == nil:
		return ctrl.Result{RequeueAfter: due}, nil
	case needsAnEdit(err):
		return ctrl.Result{RequeueAfter: soonest(due, maxRetryDelay)}, nil
	}
	return ctrl.Result{}, err
}

// needsAnEdit reports whether a retry would fix none of the failures in err.
func needsAnEdit(err error) bool {
	return benign.All(err, func(cause error) bool {
		return errors.Is(cause, owned.ErrNotOurs) || errors.Is(cause, snapshot.ErrTooLarge)
	})
}

// soonest returns the shorter of two delays, where zero means never.
func soonest(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
