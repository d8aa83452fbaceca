// Package charts_test installs the chart on a real API server. The tests that need helm skip without it.
package charts_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/internal/runner/process/supervisor"
)

func TestMain(m *testing.M) {
	supervisor.RunIfRequested()
	testenv.Main(m)
}

func try(t *testing.T, program string, args ...string) (string, error) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("needs %s", program)
	}
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %v: %w: %s", program, args, err, &stderr)
	}
	return string(out), nil
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := try(t, program, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// byName keys the objects of a YAML stream by kind and name.
func byName(t *testing.T, stream string) map[string]*unstructured.Unstructured {
	t.Helper()
	objects, err := testenv.Decode([]byte(stream))
	if err != nil {
		t.Fatal(err)
	}
	named := map[string]*unstructured.Unstructured{}
	for _, object := range objects {
		named[object.GetKind()+"/"+object.GetName()] = object
	}
	return named
}

func template(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, "helm", append([]string{"template", "toolcrib", "toolcrib", "-n", testenv.OperatorNamespace, "--kube-version", "1.30.0"}, args...)...)
}

func TestHelmAndKustomizeInstallTheSameObjects(t *testing.T) {
	overlay := t.TempDir()
	base, _ := filepath.Rel(overlay, testenv.Path("config/default"))
	kustomization := "resources: [" + base + "]\nimages: [{name: toolcrib, newName: example.com/toolcrib, newTag: v2}]"
	if err := os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), []byte(kustomization), 0o600); err != nil {
		t.Fatal(err)
	}
	kustomized := byName(t, run(t, "kubectl", "kustomize", overlay))
	delete(kustomized, "Namespace/"+testenv.OperatorNamespace)
	charted := byName(t, template(t, "--set", "image.repository=example.com/toolcrib,image.tag=v2,crds.keep=false", "--no-hooks"))
	for _, object := range charted {
		if object.GetKind() == "CustomResourceDefinition" {
			object.SetLabels(nil)
		}
	}
	if diff := cmp.Diff(charted, kustomized); diff != "" || len(charted) < 10 {
		t.Errorf("of %d objects (-chart +kustomize):\n%s", len(charted), diff)
	}
}

func TestTheKustomizationAppliesClientSide(t *testing.T) {
	out := run(t, "kubectl", "apply", "-k", testenv.Path("config/default"), "--dry-run=server", "--kubeconfig", testenv.New(t).Kubeconfig())
	if !strings.Contains(out, "deployment.apps/toolcrib created") {
		t.Errorf("kubectl made no operator: %s", out)
	}
}

func TestValuesAreChecked(t *testing.T) {
	for _, value := range []string{
		"replica=2", "image.pullPolicy=Sometimes", "image.repository=toolcrib:1", "watchNamespaces={A_B}", "imagePullSecrets={plain}",
		"embeddings.allowedHosts={https://api.example.com/v1}", "metrics.gatewayPort=7420", "tracing.env.PATH=/bin",
		"suggest.policies[0].name=coding",
	} {
		if _, err := try(t, "helm", "template", "toolcrib", "--set", value); err == nil || !strings.Contains(err.Error(), "schema") {
			t.Errorf("%s gave %v, want the schema's refusal", value, err)
		}
	}
}

func TestValuesReachTheObjects(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	for _, c := range []struct{ flag, value, want string }{
		{"--set", "image.repository=localhost:5000/toolcrib,image.tag=20300101", `image: "localhost:5000/toolcrib:20300101"`},
		{"--set-json", "image.tag=20300101", `image: "toolcrib:20300101"`},
		{"--set", "image.digest=" + digest, `image: "toolcrib@` + digest},
		{"--set", "imagePullSecrets[0].name=registry", "--image-pull-secrets=registry"},
		{"--set", "embeddings.allowedHosts={*.example.com}", "name: toolcrib-provider-keys"},
		{"--set", "embeddings.allowedHosts={h},embeddings.secretNames={key}", "resourceNames:\n  - key"},
		{"--set", "approvals.notifyHosts={hooks.example.com}", "--notify-hosts=hooks.example.com"},
		{"--set", "approvals.secretNames={hook}", "resourceNames:\n  - hook"},
		{"--set", "tracing.env.OTEL_SERVICE_NAME=$(POD_NAME)", "--pod-env=OTEL_SERVICE_NAME=$$(POD_NAME)"},
		{"--set-json", "tracing.env.OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT=1048576", "LENGTH_LIMIT=1048576"},
		{"--set", "monitoring.monitors=true", "kind: ServiceMonitor"},
		{"--set", "monitoring.monitors=true,metrics.gatewayPort=9090", "targetLabel: policy"},
		{"--set", "monitoring.monitors=true,metrics.runnerPort=9090", "targetLabel: runner"},
		{"--set", "monitoring.alerts=true", `absent(up{job="toolcrib"} == 1)`},
		{"--set", "monitoring.dashboard=true", "grafana_dashboard"},
	} {
		stream := template(t, c.flag, c.value)
		if len(byName(t, stream)) == 0 || !strings.Contains(stream, c.want) {
			t.Errorf("with %s, the output lacks %q", c.value, c.want)
		}
	}
	if keyless := template(t, "--set", "embeddings.allowedHosts={h},embeddings.readKeys=false"); strings.Contains(keyless, "provider-keys") {
		t.Error("the operator may read keys although readKeys is off")
	}
}

// TestInstallUpgradeAndUninstall installs into one namespace, to serve another, and runs the operator with those rights.
func TestInstallUpgradeAndUninstall(t *testing.T) {
	home, watched, unwatched := testenv.New(t), testenv.New(t), testenv.New(t)
	home.Restrict()
	kubeconfig := home.Kubeconfig()
	helm := func(args ...string) string {
		t.Helper()
		return run(t, "helm", append(args, "--kubeconfig", kubeconfig, "-n", home.Namespace)...)
	}
	definition := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "tools.toolcrib.dev"}}
	definition.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	values := "watchNamespaces={" + watched.Namespace + "},monitoring.dashboard=true,webhook.wait=false,image.tag="
	// The test's control plane comes with the CRDs.
	if notes := helm("install", "prod", "toolcrib", "--set", values+"1", "--take-ownership"); !strings.Contains(notes, "deployment/prod-toolcrib") {
		t.Errorf("the notes do not name the Deployment: %s", notes)
	}
	name := client.ObjectKey{Namespace: home.Namespace, Name: "prod-toolcrib"}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}
	home.Must(home.Get(deployment))
	home.Create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "restricted"}, Spec: deployment.Spec.Template.Spec})

	watched.RunAs(name.Namespace, name.Name)
	stop := watched.StartWith(controllers.ManagerOptions{Namespaces: []string{watched.Namespace}, Lease: name}, func(m *controllers.Manager) error {
		return m.Setup(context.Background(), controllers.Options{
			Sessions: controllers.SessionOptions{Listen: "127.0.0.1:0"},
			Pods:     controllers.PodOptions{Image: "toolcrib:1"},
			Webhook:  controllers.WebhookOptions{Host: "127.0.0.1", Port: watched.FreePort(), Service: name},
		})
	})
	policy := &v1alpha1.ToolTierPolicy{ObjectMeta: metav1.ObjectMeta{Name: "coding"}}
	runner := &v1alpha1.ToolRunner{ObjectMeta: metav1.ObjectMeta{Name: "coding"}, Spec: v1alpha1.ToolRunnerSpec{Image: "busybox"}}
	watched.Create(policy, runner)
	watched.WaitReady(policy, metav1.ConditionTrue)
	if ready := watched.WaitReady(runner, metav1.ConditionFalse); ready.Reason != "RollingOut" {
		t.Errorf("the runner has %+v, want it to wait only for its pods", ready)
	}
	operator, err := client.New(watched.OperatorConfig(), client.Options{})
	watched.Must(err)
	if err := operator.List(t.Context(), &corev1.ConfigMapList{}, client.InNamespace(unwatched.Namespace)); !apierrors.IsForbidden(err) {
		t.Errorf("reading another namespace gave %v, want a refusal", err)
	}
	webhook := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name.Name}}
	trusts := func() error {
		if err := home.Get(webhook); err != nil || len(webhook.Webhooks[0].ClientConfig.CABundle) == 0 {
			return errors.Join(errors.New("the webhook has no caBundle"), err)
		}
		return nil
	}
	home.Eventually(trusts)
	if selected := webhook.Webhooks[0].NamespaceSelector.MatchExpressions[0].Values; !slices.Equal(selected, []string{watched.Namespace}) {
		t.Errorf("the webhook sees %v, want only the watched namespace", selected)
	}

	// The operator is stopped, so that it cannot restore anything that the upgrade removes.
	stop()
	helm("upgrade", "prod", "toolcrib", "--set", values+"2,webhook.timeoutSeconds=5")
	home.Must(trusts())

	helm("uninstall", "prod")
	home.Must(errors.Join(home.Client.Get(t.Context(), client.ObjectKeyFromObject(definition), definition), watched.Get(policy),
		watched.Get(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: watched.Namespace, Name: policy.Status.Views[0].ConfigMap}})))
	if err := home.Get(webhook); !apierrors.IsNotFound(err) || definition.DeletionTimestamp != nil {
		t.Errorf("after uninstalling, the webhook gave %v and the CRD's deletion is %v; want only the webhook gone", err, definition.DeletionTimestamp)
	}
}
