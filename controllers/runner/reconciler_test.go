package runner_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

func (f *fixture) scale(object client.Object, replicas int32) {
	f.t.Helper()
	f.Eventually(func() error {
		f.Must(f.Get(object))
		scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}
		return f.Client.SubResource("scale").Update(f.t.Context(), object, client.WithSubResourceBody(scale))
	})
	f.settle()
}

// restart starts another operator, and waits until it has made a few passes.
func (f *fixture) restart(stop func()) {
	f.t.Helper()
	stop()
	var passes atomic.Int32
	f.Intercept(func(r *http.Request) error {
		if r.URL.Path == "/openid/v1/jwks" {
			passes.Add(1)
		}
		return nil
	})
	f.start()
	f.Eventually(func() error {
		if passes.Load() < 4 {
			return errors.New("the new operator has not made its passes")
		}
		return nil
	})
}

func TestAnIdleOrUpgradedOperatorWritesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, everything)
	stop := f.start()
	f.settle()
	f.reportPods(1)
	f.WaitReady(f.runner, metav1.ConditionTrue)
	f.Idle()

	before := len(f.Writes())
	f.options.Settings.Image = "toolcrib:2"
	f.options.Settings.Env = []corev1.EnvVar{{Name: "OTEL_SERVICE_NAME", Value: "x"}}
	f.restart(stop)
	expect(t, "writes", f.Writes()[before:], []string{})
}

func TestOnlyAnEditOrARequestRestartsThePods(t *testing.T) {
	t.Parallel()
	f := newFixture(t, everything)
	stop := f.start()
	f.settle()
	original := f.deployment.Spec.Template.DeepCopy()
	f.options.Settings.Image = "toolcrib:2"
	f.restart(stop)
	unchanged := func(after string, replicas int32) {
		t.Helper()
		expect(t, "the template after "+after, &f.deployment.Spec.Template, original)
		expect(t, "the replicas after "+after, *f.deployment.Spec.Replicas, replicas)
	}

	f.scale(f.runner, 3)
	unchanged("kubectl scale", 3)
	f.scale(f.deployment, 5)
	unchanged("an autoscaler's change", 5)
	f.Edit(f.runner, func() {
		f.runner.Spec.Egress, f.runner.Spec.TLS.CABundle, f.runner.Spec.Workspace.MaxSessions = nil, "other", 5
	})
	f.settle()
	unchanged("an edit that the pods do not see", 5)

	restarted := map[string]string{"kubectl.kubernetes.io/restartedAt": "2030-01-01T00:00:00Z"}
	f.Edit(f.deployment, func() { f.deployment.Spec.Template.Annotations = restarted })
	f.settle()
	restarted = map[string]string{"kubectl.kubernetes.io/restartedAt": "2030-01-01T00:00:00Z", workload.ProtocolAnnotation: workload.Protocol}
	expect(t, "the annotations after a manual restart", f.deployment.Spec.Template.Annotations, restarted)
	expect(t, "the runner's version after a manual restart", f.deployment.Spec.Template.Spec.InitContainers[0].Image, "toolcrib:2")

	f.Edit(f.runner, func() { f.runner.Spec.Resources, f.runner.Spec.Placement.NodeSelector = nil, nil })
	f.settle()
	pod := f.deployment.Spec.Template.Spec
	expect(t, "the removed limits and selector", []int{len(pod.Containers[0].Resources.Limits), len(pod.NodeSelector)}, []int{0, 1})
	expect(t, "the annotations after an edit", f.deployment.Spec.Template.Annotations, restarted)
	expect(t, "the replicas after an edit", *f.deployment.Spec.Replicas, int32(5))
	f.scale(f.runner, 0)
	expect(t, "the replicas after scaling to zero", *f.deployment.Spec.Replicas, int32(0))
}

func TestEditsAreRepaired(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain)
	f.start()
	f.settle()
	f.Idle()
	f.settle()
	deployment, service, fence, callers := f.deployment.DeepCopy(), f.service.DeepCopy(), f.fence.DeepCopy(), f.callersMap.DeepCopy()

	f.Edit(f.deployment, func() {
		pod := &f.deployment.Spec.Template.Spec
		pod.Containers = append(pod.Containers, corev1.Container{Name: "debug", Image: "busybox"})
		pod.HostPID, f.deployment.Spec.Paused = true, true
	})
	f.Edit(f.service, func() {
		f.service.Spec.ExternalIPs, f.service.Spec.Selector = []string{"192.0.2.1"}, nil
		f.service.Spec.Ports[0].TargetPort = intstr.FromInt32(1)
	})
	f.Edit(f.fence, func() { f.fence.Spec.Ingress[0].From = nil })
	f.Edit(f.callersMap, func() { f.callersMap.Data = map[string]string{"callers.json": "{}"} })
	f.settle()
	expect(t, "the Deployment", f.deployment.Spec, deployment.Spec)
	f.until(f.service, "the Service's spec", func() bool { return f.service.Spec.String() == service.Spec.String() })
	f.until(f.fence, "the NetworkPolicy's spec", func() bool { return f.fence.Spec.String() == fence.Spec.String() })
	f.until(f.callersMap, "the callers", func() bool { return f.callersMap.Data["callers.json"] == callers.Data["callers.json"] })

	f.Edit(f.deployment, func() { f.deployment.Annotations["toolcrib.dev/template"] = "{" })
	f.settle()
	expect(t, "the Deployment whose record was spoilt", f.deployment.Spec, deployment.Spec)
}

func TestLostLabelsOwnersAndObjectsComeBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain)
	// With idle passes far apart, only a watch can be what mends them.
	f.period = time.Hour
	f.start()
	f.settle()
	for _, object := range f.objects() {
		f.Edit(object, func() { object.SetLabels(nil) })
		f.until(object, "its labels", func() bool { return object.GetLabels()[v1alpha1.ManagedByLabel] == v1alpha1.OperatorName })
		f.Edit(object, func() { object.SetOwnerReferences(nil) })
		f.until(object, "its owner", func() bool { return metav1.IsControlledBy(object, f.runner) })
		deleted := object.GetUID()
		f.Must(f.Client.Delete(t.Context(), object))
		f.until(object, "a successor", func() bool { return object.GetUID() != deleted })
	}
}

func TestAStrangersObjectIsLeftAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain)
	f.service.Spec.Ports = []corev1.ServicePort{{Port: 80}}
	f.Create(f.service)
	version := f.service.ResourceVersion
	f.start()

	ready := f.WaitReady(f.runner, metav1.ConditionFalse)
	if ready.Reason != "NameTaken" || !strings.Contains(ready.Message, "Service toolcrib-runner-coding") {
		t.Errorf("Ready is %+v, want it to name the Service", ready)
	}
	f.Idle()
	f.Must(f.Get(f.service))
	expect(t, "the stranger's version", f.service.ResourceVersion, version)

	f.Must(f.Client.Delete(t.Context(), f.service))
	f.until(f.service, "our own Service", func() bool { return metav1.IsControlledBy(f.service, f.runner) })
}

func TestNoPodStartsWithoutItsFenceAndOtherRunnersGoOn(t *testing.T) {
	t.Parallel()
	bad := everything.DeepCopy()
	bad.Egress.Rules[0].To[0].IPBlock.CIDR = "everywhere"
	f := newFixture(t, *bad)
	other := &v1alpha1.ToolRunner{ObjectMeta: metav1.ObjectMeta{Name: "other"}, Spec: plain}
	f.Create(other)
	f.start()

	if ready := f.WaitReady(f.runner, metav1.ConditionFalse); ready.Reason != "Invalid" || !strings.Contains(ready.Message, "everywhere") {
		t.Errorf("Ready is %+v, want it to name the bad address", ready)
	}
	if err := f.Get(f.deployment); !apierrors.IsNotFound(err) {
		t.Errorf("reading the Deployment gave %v, want none", err)
	}
	expect(t, "the other runner", f.WaitReady(other, metav1.ConditionFalse).Reason, "RollingOut")
}

func TestADeletedRunnersObjectsAreNotMadeAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain)
	stop := f.start()
	f.settle()
	stop()
	// As the garbage collector does in a foreground deletion.
	f.Must(f.Client.Delete(t.Context(), f.runner, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	f.Must(f.Client.Delete(t.Context(), f.deployment))
	other := &v1alpha1.ToolRunner{ObjectMeta: metav1.ObjectMeta{Name: "other"}, Spec: plain}
	f.Create(other)
	f.start()
	f.WaitReady(other, metav1.ConditionFalse)
	f.Idle()
	if err := f.Get(f.deployment); !apierrors.IsNotFound(err) {
		t.Errorf("reading the Deployment gave %v, want none", err)
	}
}

func TestANamespaceThatIsBeingDeletedIsLeftToEmpty(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain)
	f.start()
	f.settle()
	f.Must(f.Client.Delete(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}}))
	f.Eventually(func() error {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "probe"}}
		if err := f.Client.Create(t.Context(), probe, client.DryRunAll); !apierrors.IsForbidden(err) {
			return errors.New("the namespace still takes new objects")
		}
		return nil
	})
	for _, object := range f.objects() {
		f.Must(f.Client.Delete(t.Context(), object))
	}
	// Retries, which come four times a second here, would never leave a quiet second.
	f.Idle()
	expect(t, "the reason", f.WaitReady(f.runner, metav1.ConditionFalse).Reason, "RollingOut")
}

// A new runner takes five writes: its callers, NetworkPolicy, Service, Deployment and status.
func TestEachWriteMayFailOrBeTheLast(t *testing.T) {
	t.Parallel()
	for fatal := range int32(5) {
		for _, killed := range []bool{false, true} {
			t.Run(fmt.Sprintf("write %d, killed %t", fatal, killed), func(t *testing.T) {
				t.Parallel()
				f := newFixture(t, plain)
				var writes atomic.Int32
				f.Intercept(func(r *http.Request) error {
					if r.Method == http.MethodGet {
						return nil
					}
					if n := writes.Add(1) - 1; n == fatal || killed && n > fatal {
						return errors.New("injected fault")
					}
					return nil
				})
				stop := f.start()
				f.Eventually(func() error {
					if writes.Load() <= fatal {
						return errors.New("the write has not been reached")
					}
					return nil
				})
				if killed {
					stop()
					f.Intercept(nil)
					f.start()
				}
				f.settle()
				f.reportPods(1)
				f.WaitReady(f.runner, metav1.ConditionTrue)
				expect(t, "the Deployment's generation", f.deployment.Generation, int64(1))
			})
		}
	}
}

func TestReconcilingResumesAfterAnAPIServerRestart(t *testing.T) {
	f := newFixture(t, plain)
	f.start()
	f.settle()
	testenv.RestartAPIServer(t)
	f.Eventually(func() error { return f.Get(f.runner) })
	f.Edit(f.runner, func() { f.runner.Spec.Image = "alpine" })
	f.settle()
	expect(t, "the image", f.deployment.Spec.Template.Spec.Containers[0].Image, "alpine")
}

func TestAServiceWithAnAddressIsMadeAnew(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain)
	f.service.Spec.Ports = []corev1.ServicePort{{Port: 7421}}
	f.Must(owned.Claim(f.runner, f.service))
	f.Create(f.service)
	f.start()
	f.until(f.service, "a headless Service", func() bool { return f.service.Spec.ClusterIP == corev1.ClusterIPNone })
}

func TestPodMetadataFollowsAnEdit(t *testing.T) {
	t.Parallel()
	spec := plain.DeepCopy()
	spec.PodMetadata = v1alpha1.PodMetadata{Labels: map[string]string{"team": "a"}, Annotations: map[string]string{"old": "1", "kept": "1"}}
	f := newFixture(t, *spec)
	f.start()
	f.settle()
	expect(t, "the label", f.deployment.Spec.Template.Labels["team"], "a")
	f.Edit(f.runner, func() { f.runner.Spec.PodMetadata.Annotations = map[string]string{"kept": "2"} })
	f.settle()
	expect(t, "the annotations", f.deployment.Spec.Template.Annotations, map[string]string{"kept": "2", workload.ProtocolAnnotation: workload.Protocol})
}
