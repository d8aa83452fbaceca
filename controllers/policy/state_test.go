package policy

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
)

func TestDeletedAndReplacedObjectsAreForgotten(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	cluster := fake.NewClientBuilder().WithScheme(scheme)
	o := &operator{compiler: compile.New()}
	remembered := map[string]func() []any{}
	before := map[string][]any{}
	for _, name := range []string{"kept", "deleted", "replaced"} {
		named := metav1.ObjectMeta{Namespace: "a", Name: name, UID: "1"}
		policy, runner := &v1alpha1.ToolTierPolicy{ObjectMeta: named}, &v1alpha1.ToolRunner{ObjectMeta: named}
		tool := &v1alpha1.Tool{ObjectMeta: named, Spec: v1alpha1.ToolSpec{Description: "A tool."}}
		remembered[name] = func() []any {
			member, _ := o.compiler.Define(tool)
			return []any{o.policies.of(policy), o.grants.of(runner), member}
		}
		before[name] = remembered[name]()
		switch named.UID = "2"; name {
		case "kept":
			cluster.WithObjects(policy, runner, tool)
		case "replaced":
			cluster.WithObjects(&v1alpha1.ToolTierPolicy{ObjectMeta: named}, &v1alpha1.ToolRunner{ObjectMeta: named})
		}
	}
	o.client = cluster.Build()
	o.forgetDeleted(t.Context(), "a")
	for name, values := range before {
		for i, now := range remembered[name]() {
			if kept := now == values[i]; kept != (name == "kept") {
				t.Errorf("%s: its %T is remembered: %t", name, now, kept)
			}
		}
	}
}
