package controllers_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/controllers/testenv"
)

var home = client.ObjectKey{Namespace: testenv.OperatorNamespace, Name: testenv.OperatorName}

// installation is config/default's webhook, in front of operators on loopback.
// There can be only one at a time, as the operator's role names it.
type installation struct {
	*testenv.Env
	t             *testing.T
	configuration *admissionv1.MutatingWebhookConfiguration
}

func install(t *testing.T) *installation {
	i := &installation{Env: testenv.New(t), t: t}
	data, err := os.ReadFile(testenv.Path("config/webhook/webhook.yaml"))
	i.Must(errors.Join(err, yaml.Unmarshal(data, &i.configuration)))
	i.configuration.Webhooks[0].NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: i.Namespace}}
	// This sends the API server to loopback, where it still checks the certificate against the Service's name.
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: home.Namespace, Name: home.Name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	}
	i.Must(errors.Join(client.IgnoreAlreadyExists(i.Client.Create(t.Context(), service)), i.Client.Create(t.Context(), i.configuration)))
	t.Cleanup(func() {
		i.Must(errors.Join(i.Client.Delete(context.Background(), i.configuration),
			client.IgnoreNotFound(i.Client.Delete(context.Background(), certificateSecret()))))
	})
	i.Create(&v1alpha1.ToolTierPolicy{ObjectMeta: metav1.ObjectMeta{Name: "coding"}})
	return i
}

func certificateSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: home.Namespace, Name: home.Name + "-webhook"}}
}

// replica is one whole operator.
type replica struct {
	webhookPort, healthPort int
	stop                    func()
}

func (i *installation) startReplica() replica {
	r := replica{webhookPort: i.FreePort(), healthPort: i.FreePort()}
	r.stop = i.StartWith(
		controllers.ManagerOptions{Namespaces: []string{i.Namespace}, Lease: home, HealthAddress: fmt.Sprint("127.0.0.1:", r.healthPort)},
		func(m *controllers.Manager) error {
			return m.Setup(context.Background(), controllers.Options{
				Sessions: controllers.SessionOptions{Listen: "127.0.0.1:0"},
				Pods:     controllers.PodOptions{Image: "toolcrib:1", GatewayMetricsPort: 9090},
				Webhook:  controllers.WebhookOptions{Host: "127.0.0.1", Port: r.webhookPort, Service: home},
			})
		})
	return r
}

func (r replica) probe(route string) error {
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/%s", r.healthPort, route))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", route, response.Status)
	}
	return nil
}

// routeTo sends admissions to one replica, and waits until they succeed.
func (i *installation) routeTo(r replica) {
	i.t.Helper()
	i.Eventually(func() error { return r.probe("readyz") })
	i.Edit(i.configuration, func() { i.configuration.Webhooks[0].ClientConfig.Service.Port = new(int32(r.webhookPort)) })
	i.Eventually(i.tryAgent)
}

func (i *installation) agent(name string) *corev1.Pod {
	agent := pod(name, map[string]string{v1alpha1.PolicyLabel: "coding"})
	agent.Namespace = i.Namespace
	// This pod only just passes the restricted level, and sets nothing that the gateway could inherit.
	agent.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	return agent
}

func (i *installation) admit(agent *corev1.Pod, options ...client.CreateOption) error {
	if err := i.Client.Create(i.t.Context(), agent, options...); err != nil {
		return err
	}
	if count := len(agent.Spec.InitContainers); count != 1 {
		return fmt.Errorf("pod %s has %d init containers, want the gateway", agent.Name, count)
	}
	return nil
}

func (i *installation) tryAgent() error { return i.admit(i.agent("trial"), client.DryRunAll) }

func TestPodsAreAdmittedAtTheRestrictedLevel(t *testing.T) {
	i := install(t)
	i.Restrict()
	i.routeTo(i.startReplica())

	var jobs errgroup.Group
	for n := range 50 {
		job := i.agent(fmt.Sprint("job-", n))
		job.Spec.RestartPolicy = corev1.RestartPolicyNever
		jobs.Go(func() error { return i.admit(job) })
	}
	i.Must(jobs.Wait())

	original, copied := i.agent("original"), i.agent("copy")
	i.Must(i.admit(original))
	copied.Spec = *original.Spec.DeepCopy()
	i.Must(i.admit(copied))
	if copied.Spec.String() != original.Spec.String() {
		t.Errorf("a copied spec came out changed:\n%v\n%v", original.Spec, copied.Spec)
	}

	budgeted, small := i.agent("budgeted"), corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("128Mi")}
	budgeted.Spec.Resources = &corev1.ResourceRequirements{Limits: small}
	budgeted.Spec.Containers[0].Resources.Limits = small
	i.Must(i.admit(budgeted))

	files := i.agent("files")
	files.Labels[v1alpha1.PolicyLabel] = "files"
	if err := i.admit(files); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "create it first") {
		t.Errorf("a missing policy gave %v, want a refusal with the fix", err)
	}
	i.Create(&v1alpha1.ToolTierPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: "files"}, Spec: v1alpha1.ToolTierPolicySpec{Gateway: &v1alpha1.Gateway{Enabled: new(false)}},
	})
	i.Must(i.admit(files))
}

func TestAFollowerAdmitsPodsAndThenLeads(t *testing.T) {
	i := install(t)
	runner := func(name string) *v1alpha1.ToolRunner {
		return &v1alpha1.ToolRunner{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ToolRunnerSpec{Image: "busybox"}}
	}
	deleted, later := runner("deleted"), runner("later")
	i.Create(deleted)
	leader := i.startReplica()
	i.WaitReady(deleted, metav1.ConditionFalse)
	follower := i.startReplica()
	i.routeTo(follower)

	// A follower that kept the runner would make its Service again.
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: i.Namespace, Name: v1alpha1.RunnerWorkloadName("deleted")}}
	i.Must(i.Client.Delete(t.Context(), deleted))
	leader.stop()
	i.Must(i.Client.Delete(t.Context(), service))
	i.Create(later)
	i.WaitReady(later, metav1.ConditionFalse)
	if err := i.Get(service); !apierrors.IsNotFound(err) {
		t.Errorf("reading the deleted runner's Service gave %v, want none", err)
	}
	i.Must(i.tryAgent())

	follower.stop()
	if err := i.tryAgent(); err == nil || !strings.Contains(err.Error(), "failed calling webhook") {
		t.Errorf("with no operator, a labelled pod gave %v, want a refusal", err)
	}
	plain := pod("plain", nil)
	i.Create(plain)
	if len(plain.Spec.InitContainers)+len(plain.Spec.Volumes)+len(plain.Annotations) > 0 {
		t.Errorf("a pod with no label was changed: %v", plain)
	}
}

func TestTheCertificateMendsItself(t *testing.T) {
	i := install(t)
	i.Intercept(func(r *http.Request) error {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "mutatingwebhookconfigurations") {
			return errors.New("injected fault")
		}
		return nil
	})
	// Two replicas race to make the first certificate.
	first, second := i.startReplica(), i.startReplica()
	secret := certificateSecret()
	i.Eventually(func() error { return errors.Join(i.Get(secret), first.probe("healthz")) })
	if first.probe("readyz") == nil {
		t.Error("a replica is ready, although the API server does not trust it")
	}
	i.Intercept(nil)
	i.routeTo(first)

	repaired := func() error {
		if err := errors.Join(i.Get(secret), i.Get(i.configuration)); err != nil {
			return err
		}
		if ca := secret.Data["ca.crt"]; len(ca) == 0 || !bytes.Equal(i.configuration.Webhooks[0].ClientConfig.CABundle, ca) {
			return errors.New("the caBundle is not the Secret's authority")
		}
		return i.tryAgent()
	}
	i.Edit(i.configuration, func() { i.configuration.Webhooks[0].ClientConfig.CABundle = nil })
	i.Eventually(repaired)
	i.Edit(secret, func() { secret.Data = nil })
	i.Eventually(repaired)
	i.Must(i.Client.Delete(t.Context(), secret))
	i.Eventually(repaired)
	first.stop()
	i.routeTo(second)
}

func TestTheOperatorReadsNoOtherSecret(t *testing.T) {
	env := testenv.New(t)
	operator, err := client.New(env.OperatorConfig(), client.Options{})
	env.Must(err)
	for _, namespace := range []string{home.Namespace, env.Namespace} {
		other := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "other"}}
		for verb, err := range map[string]error{
			"get":    operator.Get(t.Context(), client.ObjectKeyFromObject(other), other),
			"list":   operator.List(t.Context(), &corev1.SecretList{}, client.InNamespace(namespace)),
			"create": operator.Create(t.Context(), other),
		} {
			if !apierrors.IsForbidden(err) {
				t.Errorf("%s in %s gave %v, want a refusal", verb, namespace, err)
			}
		}
	}
}
