// Package enqueue turns the events of watched objects into requests to reconcile.
package enqueue

import (
	"context"
	"maps"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// Queue is a controller's.
type Queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// IsEdit reports whether more than status and annotations changed. The UID
// counts because a watch that was broken may show a replacement as an update.
func IsEdit(e event.UpdateEvent) bool {
	return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() || e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() ||
		!maps.Equal(e.ObjectOld.GetLabels(), e.ObjectNew.GetLabels())
}

// Each calls wake with the object of every event, and with both versions of an updated one.
func Each[T client.Object](wake func(context.Context, T, Queue) error) handler.EventHandler {
	handle := func(ctx context.Context, q Queue, objects ...client.Object) {
		for _, object := range objects {
			// Handlers read only caches, and the periodic resync makes up for a failure.
			if err := wake(ctx, object.(T), q); err != nil {
				ctrl.LoggerFrom(ctx).Error(err, "Cannot tell what an event affects")
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q Queue) { handle(ctx, q, e.Object) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q Queue) { handle(ctx, q, e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q Queue) { handle(ctx, q, e.Object) },
	}
}

// Target returns the name to reconcile, in the object's namespace, if there is one.
type Target func(client.Object) (name string, ok bool)

// Owner is the target of an object that is labelled as belonging to a resource of that kind.
func Owner(kind string) Target {
	return func(object client.Object) (string, bool) { return owned.OwnerName(object, kind) }
}

// Named enqueues an object's targets after a delay, which lets one reconcile handle several events.
func Named(delay time.Duration, targets ...Target) handler.EventHandler {
	return Each(func(_ context.Context, object client.Object, q Queue) error {
		for _, target := range targets {
			if name, ok := target(object); ok {
				q.AddAfter(ctrl.Request{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}, delay)
			}
		}
		return nil
	})
}
