package policy

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
)

func TestWhatIsRememberedAfterADeletionIsSweptAway(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	cluster := fake.NewClientBuilder().WithScheme(scheme)
	o := &operator{compiler: compile.New(), embedder: &embedder{}}
	for _, name := range []string{"kept", "deleted"} {
		named := metav1.ObjectMeta{Namespace: "a", Name: name}
		policy, runner, tool := &v1alpha1.ToolTierPolicy{ObjectMeta: named}, &v1alpha1.ToolRunner{ObjectMeta: named}, &v1alpha1.Tool{ObjectMeta: named}
		o.ledger.inUse.of(policy)
		o.embedder.jobs.of(policy)
		o.grants.of(runner)
		_, _ = o.compiler.Define(tool)
		if name == "kept" {
			cluster.WithObjects(policy, runner, tool)
		}
	}
	o.client = cluster.Build()
	o.sweep(t.Context())
	got := fmt.Sprint(o.ledger.inUse.keys(), o.embedder.jobs.keys(), o.grants.keys(), o.compiler.KnownTools())
	if want := "[a/kept] [a/kept] [a/kept] [a/kept]"; got != want {
		t.Errorf("remembered %s, want %s", got, want)
	}
}
