package workload

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=networking.k8s.io,resources=networkpolicies,verbs=get;list;watch;create;update;delete
// Some clusters ask for the right to delete of whoever restores an owner reference.

// Ensure gives an owner its object of one kind and name, as shape makes it, and returns
// that object. It sends no request if c's cache shows that nothing would change.
func Ensure[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c client.Client, live client.Reader, owner client.Object, name string, shape func(P) error) (P, error) {
	key, kind := client.ObjectKey{Namespace: owner.GetNamespace(), Name: name}, reflect.TypeFor[T]().Name()
	var object P
	// The cache may be behind, and never sees an object that lacks our label.
	for _, reader := range []client.Reader{c, live} {
		object = new(T)
		if err := reader.Get(ctx, key, object); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read %s %s: %w", kind, key.Name, err)
		}
		before := object.DeepCopyObject()
		object.SetNamespace(key.Namespace)
		object.SetName(key.Name)
		if err := owned.Claim(owner, object); err != nil {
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
		err = c.Create(ctx, object)
	} else {
		err = c.Update(ctx, object)
	}
	if err != nil {
		return nil, fmt.Errorf("write %s %s: %w", kind, key.Name, err)
	}
	return object, nil
}
