package controllers_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/controllers/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func pod(name string, labels map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "agent"}}},
	}
}

func TestCachesHoldOnlyWhatIsOurs(t *testing.T) {
	env, elsewhere := testenv.New(t), testenv.New(t)
	agent := pod("agent", map[string]string{v1alpha1.PolicyLabel: "coding", "team": "a"})
	agent.Annotations = map[string]string{v1alpha1.ModelAnnotation: "m", "notes": strings.Repeat("x", 1000)}
	ours := map[string]string{v1alpha1.ManagedByLabel: v1alpha1.OperatorName}
	env.Create(agent, pod("runner", map[string]string{v1alpha1.RunnerLabel: "coding"}), pod("stranger", nil),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "ours", Labels: ours}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "stranger"}})
	elsewhere.Create(pod("unwatched", map[string]string{v1alpha1.PolicyLabel: "coding"}))

	var mgr *controllers.Manager
	env.Start(func(m *controllers.Manager) error {
		mgr = m
		_, podErr := m.GetCache().GetInformer(t.Context(), &corev1.Pod{})
		_, configMapErr := m.GetCache().GetInformer(t.Context(), &corev1.ConfigMap{})
		return errors.Join(podErr, configMapErr)
	})
	<-mgr.Elected()

	var agents, runners corev1.PodList
	var configMaps corev1.ConfigMapList
	env.Must(errors.Join(mgr.GetClient().List(t.Context(), &agents), mgr.RunnerPods.List(t.Context(), &runners),
		mgr.GetClient().List(t.Context(), &configMaps)))
	if len(agents.Items) != 1 || len(runners.Items) != 1 || len(configMaps.Items) != 1 {
		t.Fatalf("cached %d agents, %d runners and %d ConfigMaps, want one of each",
			len(agents.Items), len(runners.Items), len(configMaps.Items))
	}
	want := metav1.ObjectMeta{
		Name: "agent", Namespace: env.Namespace, UID: agent.UID, ResourceVersion: agent.ResourceVersion,
		CreationTimestamp: agent.CreationTimestamp,
		Labels:            map[string]string{v1alpha1.PolicyLabel: "coding"},
		Annotations:       map[string]string{v1alpha1.ModelAnnotation: "m"},
	}
	if diff := cmp.Diff(want, agents.Items[0].ObjectMeta); diff != "" || len(agents.Items[0].Spec.Containers) > 0 {
		t.Errorf("the agent pod is not trimmed: %s %v", diff, agents.Items[0].Spec)
	}
	var notCached *cache.ErrResourceNotCached
	if err := mgr.GetClient().List(t.Context(), &corev1.SecretList{}); !errors.As(err, &notCached) {
		t.Errorf("a stray read gave %v, want a refusal to start a watch", err)
	}
}

func TestAStoppingLeaderHandsOverItsLease(t *testing.T) {
	env := testenv.New(t)
	options := controllers.ManagerOptions{Namespaces: []string{env.Namespace}, Lease: home}
	var leaders atomic.Int32
	count := func(m *controllers.Manager) error {
		return m.Add(manager.RunnableFunc(func(ctx context.Context) error {
			leaders.Add(1)
			<-ctx.Done()
			return nil
		}))
	}
	led := func(want int32) func() error {
		return func() error {
			if got := leaders.Load(); got != want {
				return fmt.Errorf("%d replicas have led, want %d", got, want)
			}
			return nil
		}
	}
	stopFirst := env.StartWith(options, count)
	env.Eventually(led(1))
	stopSecond := env.StartWith(options, count)
	env.Idle()
	env.Must(led(1)())
	stopFirst()
	env.Eventually(led(2))
	stopSecond()

	var lease coordinationv1.Lease
	env.Must(env.Client.Get(t.Context(), options.Lease, &lease))
	if holder := *lease.Spec.HolderIdentity; holder != "" {
		t.Errorf("%s still holds the lease, so its successor must wait for it to expire", holder)
	}
}
