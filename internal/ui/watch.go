package ui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	kubecache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/internal/admin"
)

// watched is a namespace's objects of one kind, kept up to date. Each kind has
// its own, so that a missing right costs only the sections that need it.
type watched[T any] struct {
	kubecache.Store
	changed func()

	mu      sync.Mutex
	version int64
	listed  bool
	// listErr and watchErr are apart since someone who may only list gets one of each, in turns.
	listErr, watchErr error
}

func newWatched[T any](changed func()) *watched[T] {
	return &watched[T]{Store: kubecache.NewStore(kubecache.MetaNamespaceKeyFunc), changed: changed}
}

// listThenWatch keeps a reflector from streaming its list, so that a refusal names the verb that was refused.
type listThenWatch struct{ *kubecache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// run watches until ctx ends. emptyList is of the kind's list type.
func (w *watched[T]) run(ctx context.Context, namespace *admin.Namespace, kube client.WithWatch, emptyList client.ObjectList) {
	newList := func() client.ObjectList { return emptyList.DeepCopyObject().(client.ObjectList) }
	source := listThenWatch{&kubecache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list := newList()
			err := namespace.List(ctx, list, &client.ListOptions{Raw: &options})
			if err != nil {
				w.update(func() { w.listErr, w.watchErr = err, nil })
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := kube.Watch(ctx, newList(), &client.ListOptions{Namespace: namespace.Name, Raw: &options})
			w.update(func() { w.watchErr = err })
			return events, err
		},
	}}
	// The page shows what the reflector would log. Its usual backoff would leave the page stale for up to a minute.
	quiet := logr.Discard()
	options := kubecache.ReflectorOptions{Logger: &quiet, Backoff: &wait.Backoff{Duration: time.Second, Factor: 2, Steps: 3, Cap: retryAfter, Jitter: 0.5}}
	kubecache.NewReflectorWithOptions(source, new(T), w, options).RunWithContext(logr.NewContext(ctx, quiet))
}

func (w *watched[T]) update(change func()) {
	defer w.changed()
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// write changes the store, and then its version.
func (w *watched[T]) write(change func(any) error, object any) error {
	defer w.update(func() { w.version++ })
	return change(object)
}

func (w *watched[T]) Add(object any) error    { return w.write(w.Store.Add, object) }
func (w *watched[T]) Update(object any) error { return w.write(w.Store.Update, object) }
func (w *watched[T]) Delete(object any) error { return w.write(w.Store.Delete, object) }

func (w *watched[T]) Replace(objects []any, resourceVersion string) error {
	defer w.update(func() { w.version, w.listed, w.listErr = w.version+1, true, nil })
	return w.Store.Replace(objects, resourceVersion)
}

// state returns a number that grows with each change. A lost connection is left to lost.
func (w *watched[T]) state() result[int64] {
	w.mu.Lock()
	defer w.mu.Unlock()
	state := result[int64]{Value: w.version, Ready: w.listed && !apierrors.IsForbidden(w.listErr)}
	if err := cmp.Or(w.listErr, w.watchErr); !isConnectionError(err) {
		state.Err = err
	}
	return state
}

// lost returns why the watch has no connection, or nil.
func (w *watched[T]) lost() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := cmp.Or(w.listErr, w.watchErr); isConnectionError(err) {
		return err
	}
	return nil
}

// list returns the objects by name. They share memory with the store's.
func (w *watched[T]) list() result[[]T] {
	state := w.state()
	objects := result[[]T]{Ready: state.Ready, Err: state.Err}
	if !state.Ready {
		return objects
	}
	stored := w.List()
	slices.SortFunc(stored, func(a, b any) int { return cmp.Compare(a.(client.Object).GetName(), b.(client.Object).GetName()) })
	objects.Value = make([]T, len(stored))
	for i, object := range stored {
		objects.Value[i] = *object.(*T)
	}
	return objects
}

// isConnectionError reports whether the API server gave no answer, or no longer knows the person.
func isConnectionError(err error) bool {
	var status apierrors.APIStatus
	return apierrors.IsUnauthorized(err) || err != nil && !errors.As(err, &status) && !errors.Is(err, admin.ErrNotInstalled)
}
