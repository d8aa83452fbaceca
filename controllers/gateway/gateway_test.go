package gateway_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/controllers/gateway"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/controllers/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestASharedGatewayFollowsItsPolicy(t *testing.T) {
	env := testenv.New(t)
	env.Restrict()
	policy := &v1alpha1.ToolTierPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, Name: "coding"}, Spec: v1alpha1.ToolTierPolicySpec{
		Gateway: &v1alpha1.Gateway{Enabled: new(false), Shared: &v1alpha1.SharedGateway{URL: "https://tools.example.com"}},
		Models:  []v1alpha1.Model{{Name: "gpt-4o"}},
	}}
	if err := env.Client.Create(t.Context(), policy); !strings.Contains(fmt.Sprint(err), "needs users") {
		t.Fatalf("a shared gateway with no users: %v", err)
	}
	policy.Spec.Users = &v1alpha1.Users{Issuer: "https://login.example.com", Audience: "toolcrib"}
	env.Create(policy)
	env.Start(func(m *controllers.Manager) error { return gateway.Setup(m, workload.Settings{Image: "toolcrib:1"}) })

	named := metav1.ObjectMeta{Namespace: env.Namespace, Name: "toolcrib-gateway-coding"}
	d := &appsv1.Deployment{ObjectMeta: named}
	await := func(replicas int32) {
		t.Helper()
		env.Eventually(func() error {
			if err := env.Get(d); err != nil {
				return err
			}
			c := d.Spec.Template.Spec.Containers[0]
			if args := strings.Join(c.Args, " "); *d.Spec.Replicas != replicas || !strings.Contains(args, "--other-model=gpt-4o --shared") || strings.Contains(fmt.Sprint(c.Env), "GOMAXPROCS") {
				return fmt.Errorf("it has %d replicas of %q with %v", *d.Spec.Replicas, args, c.Env)
			}
			return nil
		})
		env.Idle()
	}
	await(2)
	pod := &corev1.Pod{ObjectMeta: named, Spec: d.Spec.Template.Spec}
	env.Must(env.Client.Create(t.Context(), pod, client.DryRunAll))

	// An autoscaler's count stays, and an edit of the pods does not.
	env.Edit(d, func() { d.Spec.Replicas, d.Spec.Template.Spec.Containers[0].Args = new(int32(5)), []string{"serve"} })
	await(5)
	env.Edit(policy, func() { policy.Spec.Gateway.Shared.Replicas = new(int32(3)) })
	await(3)

	env.Edit(policy, func() { policy.Spec.Gateway.Shared = nil })
	env.Eventually(func() error {
		var services corev1.ServiceList
		env.Must(errors.Join(env.Client.List(t.Context(), &services, client.InNamespace(env.Namespace)), env.Get(policy)))
		if len(services.Items)+len(policy.Status.Conditions) > 0 || !apierrors.IsNotFound(env.Get(d)) || !apierrors.IsNotFound(env.Get(&corev1.ServiceAccount{ObjectMeta: named})) {
			return errors.New("something is left of the gateway")
		}
		return nil
	})
}
