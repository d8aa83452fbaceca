package policy_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

func TestAnAllowedNamespaceHoldsOnlyWhatItsPodsMount(t *testing.T) {
	t.Parallel()
	f, team := prepare(t, "grep"), testenv.New(t)
	allowed := map[string]string{"agents": f.Namespace}
	f.Edit(f.policy, func() { f.policy.Spec.AllowedNamespaces = &metav1.LabelSelector{MatchLabels: allowed} })
	// The team has a policy of the same name, which the pod does not use.
	own := newPolicy(f.policy.Name)
	pod, view := newAgent("agent", 4096)
	pod.Annotations[v1alpha1.PolicyNamespaceAnnotation] = f.Namespace
	team.Create(own, pod)
	f.StartWith(controllers.ManagerOptions{Namespaces: []string{f.Namespace, team.Namespace}}, f.setup)

	mirror, namespace := owned.NewMirror(team.Namespace, client.ObjectKeyFromObject(f.policy)), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: team.Namespace}}
	await := func(copies int, granted ...string) {
		t.Helper()
		f.Eventually(func() error {
			grants, err := f.grants()
			if err != nil {
				return err
			}
			configMaps, _ := owned.List(t.Context(), f.Client, owned.PolicyKind, client.ObjectKeyFromObject(mirror))
			return want("the copies and the granted namespaces", fmt.Sprint(len(configMaps), grants.Policies["agents"].Namespaces), fmt.Sprint(copies, granted))
		})
	}
	f.waitRevision(1)
	f.Idle()
	await(0)

	f.Edit(namespace, func() { namespace.Labels["agents"] = f.Namespace })
	await(2, team.Namespace)
	f.describe("grep", "Search.")
	f.Eventually(func() error {
		names := append(owned.SlotNames(mirror.Name, snapshot.CatalogueSeries), v1alpha1.ViewConfigMapName(mirror.Name, view))
		files, _ := f.store.ConfigMaps.Read(t.Context(), team.Namespace, names...)
		s, err := snapshot.Decode(files.Read)
		if err != nil {
			return err
		}
		return describes("Search.")(s)
	})
	f.Eventually(func() error {
		f.Must(team.Get(pod))
		return want("that the pod was touched", owned.TouchedFor(pod).IsZero(), false)
	})
	team.WaitReady(own, metav1.ConditionTrue)
	f.Must(want("the views of the team's own policy", len(own.Status.Views), 1))

	f.Edit(namespace, func() { delete(namespace.Labels, "agents") })
	await(0)
	f.Edit(f.policy, func() {
		f.policy.Spec.AllowedNamespaces.MatchLabels = map[string]string{corev1.LabelMetadataName: team.Namespace}
	})
	await(2, team.Namespace)
	f.delete(pod)
	await(0, team.Namespace)
}
