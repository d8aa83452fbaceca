package owned

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// Mirror stands for a policy in another namespace whose pods use it, and owns the copies of what they mount.
// No owner reference can cross namespaces, so only their label says whose the copies are.
type Mirror struct{ metav1.PartialObjectMetadata }

// NewMirror returns a policy's Mirror in a namespace.
func NewMirror(namespace string, policy client.ObjectKey) *Mirror {
	return &Mirror{metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: MountName(namespace, policy)}}}
}

// MountName returns the name under which a namespace has a policy's ConfigMaps. A mirror's fits in
// OwnerLabel, and has a dot, which the name of a policy cannot.
func MountName(namespace string, policy client.ObjectKey) string {
	if namespace == policy.Namespace {
		return policy.Name
	}
	sum := sha256.Sum256([]byte(policy.String()))
	return fmt.Sprintf("%s.%x", strings.TrimRight(fmt.Sprintf("%.26s", policy.Name), "-"), sum[:10])
}

// IsCopy reports whether a ConfigMap belongs to a Mirror.
func IsCopy(configMap client.Object) bool {
	name, isPolicys := OwnerName(configMap, PolicyKind)
	return isPolicys && strings.Contains(name, ".")
}

// PolicyOf returns the policy that an agent's pod names.
func PolicyOf(pod client.Object) client.ObjectKey {
	namespace := strings.TrimSpace(pod.GetAnnotations()[v1alpha1.PolicyNamespaceAnnotation])
	return client.ObjectKey{Namespace: cmp.Or(namespace, pod.GetNamespace()), Name: pod.GetLabels()[v1alpha1.PolicyLabel]}
}

// isOwnedBy reports whether the object has the owner reference that it needs.
func isOwnedBy(object, owner client.Object) bool {
	_, isMirror := owner.(*Mirror)
	return isMirror || metav1.IsControlledBy(object, owner)
}
