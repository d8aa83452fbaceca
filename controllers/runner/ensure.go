package runner

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=networking.k8s.io,resources=networkpolicies,verbs=get;list;watch;create;update;delete
// Some clusters ask for the right to delete of whoever restores an owner reference.

// ensure gives the runner its object of one kind, as shape makes it, and returns
// that object. It sends no request if the cache shows that nothing would change.
func ensure[T any, P interface {
	*T
	client.Object
}](ctx context.Context, r *reconciler, runner *v1alpha1.ToolRunner, shape func(P) error) (P, error) {
	key := client.ObjectKey{Namespace: runner.Namespace, Name: v1alpha1.RunnerWorkloadName(runner.Name)}
	kind := reflect.TypeFor[T]().Name()
	var object P
	// The cache may be behind, and never sees an object that lacks our label.
	for _, reader := range []client.Reader{r.client, r.live} {
		object = new(T)
		if err := reader.Get(ctx, key, object); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read %s %s: %w", kind, key.Name, err)
		}
		before := object.DeepCopyObject()
		object.SetNamespace(key.Namespace)
		object.SetName(key.Name)
		if err := owned.Claim(runner, object); err != nil {
			return nil, fmt.Errorf("%s %w", kind, err)
		}
		if err := shape(object); err != nil {
			return nil, err
		}
		if equality.Semantic.DeepEqual(before, object) {
			return object, nil
		}
	}
	var err error
	if object.GetResourceVersion() == "" {
		err = r.client.Create(ctx, object)
	} else {
		err = r.client.Update(ctx, object)
	}
	if err != nil {
		return nil, fmt.Errorf("write %s %s: %w", kind, key.Name, err)
	}
	return object, nil
}
