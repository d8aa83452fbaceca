// Package owned marks the objects that the operator makes for a policy or a
// runner, and writes them without ever taking over somebody else's.
package owned

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// OwnerLabel names an object's owner, as in "tooltierpolicy.coding". It lets
// the operator know its own after a backup tool has dropped owner references.
const OwnerLabel = "toolcrib.dev/owner"

// The kinds that own objects.
const (
	PolicyKind = "ToolTierPolicy"
	RunnerKind = "ToolRunner"
)

// ErrNotOurs means that a name is taken by an object that the operator did not make.
var ErrNotOurs = errors.New("exists and was not made by Toolcrib: delete or rename it")

// LabelValue returns the OwnerLabel of what belongs to the named policy or runner.
func LabelValue(kind, name string) string { return strings.ToLower(kind) + "." + name }

// OwnerName returns the name of the object's owner, if that is of the given kind.
func OwnerName(object client.Object, kind string) (string, bool) {
	return strings.CutPrefix(object.GetLabels()[OwnerLabel], LabelValue(kind, ""))
}

func kindOf(owner client.Object) string {
	if _, ok := owner.(*v1alpha1.ToolRunner); ok {
		return RunnerKind
	}
	return PolicyKind
}

// Claim gives object the labels and the owner reference of owner, a
// ToolTierPolicy, a Mirror or a ToolRunner. An object that already exists must still
// have one of the two, or Claim returns ErrNotOurs.
func Claim(owner, object client.Object) error {
	if object.GetResourceVersion() != "" && !BelongsTo(owner, object) {
		return fmt.Errorf("%s %w", object.GetName(), ErrNotOurs)
	}
	labels := object.GetLabels()
	if labels == nil {
		labels = map[string]string{}
	}
	labels[v1alpha1.ManagedByLabel] = v1alpha1.OperatorName
	labels[OwnerLabel] = LabelValue(kindOf(owner), owner.GetName())
	object.SetLabels(labels)
	if !isOwnedBy(object, owner) {
		others := slices.DeleteFunc(object.GetOwnerReferences(), func(r metav1.OwnerReference) bool {
			return r.Controller != nil && *r.Controller
		})
		// blockOwnerDeletion is left out: it would need rights on the owner's finalizers.
		object.SetOwnerReferences(append(others, metav1.OwnerReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: kindOf(owner),
			Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true),
		}))
	}
	return nil
}

// BelongsTo reports whether object was made for owner, or for an earlier owner of its kind and name.
func BelongsTo(owner, object client.Object) bool {
	if ref := metav1.GetControllerOfNoCopy(object); ref != nil {
		return strings.HasPrefix(ref.APIVersion, v1alpha1.GroupVersion.Group+"/") &&
			ref.Kind == kindOf(owner) && ref.Name == owner.GetName()
	}
	return object.GetLabels()[OwnerLabel] == LabelValue(kindOf(owner), owner.GetName())
}

// Claimed reports whether Claim would change nothing.
func Claimed(owner, object client.Object) bool {
	labels := object.GetLabels()
	return isOwnedBy(object, owner) &&
		labels[v1alpha1.ManagedByLabel] == v1alpha1.OperatorName &&
		labels[OwnerLabel] == LabelValue(kindOf(owner), owner.GetName())
}
