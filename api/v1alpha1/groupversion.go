// Package v1alpha1 holds Toolcrib's resources. All are namespaced and
// refer only to their own namespace, which is the security boundary.
//
// +kubebuilder:object:generate=true
// +groupName=toolcrib.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of the resources.
var GroupVersion = schema.GroupVersion{Group: "toolcrib.dev", Version: "v1alpha1"}

// AddToScheme registers the resources.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Tool{}, &ToolList{}, &ToolTierPolicy{}, &ToolTierPolicyList{}, &ToolRunner{}, &ToolRunnerList{},
		&ToolSession{}, &ToolSessionList{}, &ToolApproval{}, &ToolApprovalList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
