package runner_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/controllers/internal/signer"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/controllers/runner"
	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// fixture is a ToolRunner and the objects that it should get.
type fixture struct {
	*testenv.Env
	t       *testing.T
	options runner.Options
	// period is between idle passes. It is short, so that a second of quiet covers several.
	period time.Duration

	runner     *v1alpha1.ToolRunner
	deployment *appsv1.Deployment
	service    *corev1.Service
	fence      *networkingv1.NetworkPolicy
	callersMap *corev1.ConfigMap
}

func newFixture(t *testing.T, spec v1alpha1.ToolRunnerSpec) *fixture {
	env := testenv.New(t)
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: env.Namespace, Name: name} }
	f := &fixture{
		Env: env, t: t, period: 250 * time.Millisecond,
		options: runner.Options{
			Settings:    workload.Settings{Image: "toolcrib:1"},
			OperatorKey: "key", OperatorNamespace: "toolcrib-system",
		},
		runner:     &v1alpha1.ToolRunner{ObjectMeta: named("coding"), Spec: spec},
		deployment: &appsv1.Deployment{ObjectMeta: named("toolcrib-runner-coding")},
		service:    &corev1.Service{ObjectMeta: named("toolcrib-runner-coding")},
		fence:      &networkingv1.NetworkPolicy{ObjectMeta: named("toolcrib-runner-coding")},
		callersMap: &corev1.ConfigMap{ObjectMeta: named("toolcrib.coding.callers")},
	}
	env.Create(f.runner)
	return f
}

var plain = v1alpha1.ToolRunnerSpec{Image: "busybox"}

func (f *fixture) start() (stop func()) {
	options := f.options
	return f.Start(func(m *controllers.Manager) error {
		keys, err := signer.New(m, f.period)
		options.RunnerPods, options.Signer = m.RunnerPods, keys
		return errors.Join(err, runner.Setup(m, options))
	})
}

func (f *fixture) objects() []client.Object {
	return []client.Object{f.deployment, f.service, f.fence, f.callersMap}
}

// settle waits until every object exists and the operator has answered the latest edits, and reads them all.
func (f *fixture) settle() {
	f.t.Helper()
	f.Eventually(func() error {
		err := f.Get(f.runner)
		for _, object := range f.objects() {
			err = errors.Join(err, f.Get(object))
		}
		if f.runner.Status.ObservedGeneration != f.runner.Generation ||
			f.deployment.Annotations["toolcrib.dev/generation"] != fmt.Sprint(f.deployment.Generation) {
			return errors.Join(err, fmt.Errorf("the latest edit is unanswered: %+v", f.runner.Status))
		}
		return err
	})
}

// until reads object until holds is true of it.
func (f *fixture) until(object client.Object, what string, holds func() bool) {
	f.t.Helper()
	f.Eventually(func() error {
		if err := f.Get(object); err != nil || holds() {
			return err
		}
		return fmt.Errorf("want %s, have %+v", what, object)
	})
}

// reportPods plays the Deployment's controller.
func (f *fixture) reportPods(ready int32, conditions ...appsv1.DeploymentCondition) {
	f.t.Helper()
	f.Eventually(func() error {
		f.Must(f.Get(f.deployment))
		count := *f.deployment.Spec.Replicas
		f.deployment.Status = appsv1.DeploymentStatus{
			ObservedGeneration: f.deployment.Generation, Conditions: conditions,
			Replicas: count, UpdatedReplicas: count, ReadyReplicas: ready, AvailableReplicas: ready,
		}
		return f.Client.Status().Update(f.t.Context(), f.deployment)
	})
}

// runPod plays the ReplicaSet's controller and the kubelet.
func (f *fixture) runPod(name string, status corev1.PodStatus) *corev1.Pod {
	f.t.Helper()
	template := f.deployment.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: template.Labels, Annotations: template.Annotations}, Spec: template.Spec}
	f.Create(pod)
	status.QOSClass = pod.Status.QOSClass
	pod.Status = status
	f.Must(f.Client.Status().Update(f.t.Context(), pod))
	return pod
}

func (f *fixture) callers() (callers snapshot.Callers, err error) {
	if err := f.Get(f.callersMap); err != nil {
		return callers, err
	}
	if err := json.Unmarshal([]byte(f.callersMap.Data[snapshot.CallersFile]), &callers); err != nil {
		return callers, err
	}
	return callers, nil
}

func (f *fixture) waitForCallers() (callers snapshot.Callers) {
	f.t.Helper()
	f.Eventually(func() (err error) {
		callers, err = f.callers()
		return err
	})
	return callers
}
