package charts_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/cli"
)

// toolcrib runs the command line in this process, and returns all that it prints.
func toolcrib(t *testing.T, kubeconfig string, args ...string) (output string, ok bool) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	ownArgs, stdout, stderr := os.Args, os.Stdout, os.Stderr
	os.Args, os.Stdout, os.Stderr = slices.Concat([]string{"toolcrib"}, args, []string{"--kubeconfig", kubeconfig}), file, file
	code := cli.Main()
	os.Args, os.Stdout, os.Stderr = ownArgs, stdout, stderr
	text, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	return string(text), code == 0
}

// simulateKubelet adds a node whose gateways' logs each hold four sessions, which
// call the tool that the pod is named after. It calls onRead as one is read.
func simulateKubelet(t *testing.T, env *testenv.Env, onRead func()) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		onRead()
		pod := path.Base(path.Dir(r.URL.Path))
		if pod == "unreachable" || path.Base(r.URL.Path) != v1alpha1.GatewayContainer {
			http.Error(w, "no log", http.StatusInternalServerError)
			return
		}
		for i := range 4 {
			for _, tool := range []string{pod, "read"} {
				_ = json.NewEncoder(w).Encode(call.LogLine{
					Time: time.Now(), Event: call.LogEvent, Policy: "coding", ContextWindow: 8192, Tool: tool, Status: "ok",
					Session: fmt.Sprint(pod, r.URL.Query().Get("previous"), i),
				})
			}
		}
	}))
	t.Cleanup(server.Close)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: env.Namespace}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(server.Listener.Addr().(*net.TCPAddr).Port)
	env.Must(env.Client.Create(t.Context(), node))
}

func addAgent(t *testing.T, env *testenv.Env, name, policy string, phase corev1.PodPhase, gateway corev1.ContainerStatus) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.PolicyLabel: policy}}, Spec: corev1.PodSpec{
		NodeName:       env.Namespace,
		InitContainers: []corev1.Container{{Name: v1alpha1.GatewayContainer, Image: "any", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}},
		Containers:     []corev1.Container{{Name: "agent", Image: "any"}},
	}}
	env.Create(pod)
	gateway.Name = v1alpha1.GatewayContainer
	pod.Status.Phase, pod.Status.InitContainerStatuses = phase, []corev1.ContainerStatus{gateway}
	env.Must(env.Client.Status().Update(t.Context(), pod))
	return pod
}

func addAgents(t *testing.T, env *testenv.Env) {
	running, ended := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
	for _, name := range []string{"read", "restarted", "finished", "foreign"} {
		env.Create(&v1alpha1.Tool{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       v1alpha1.ToolSpec{Description: "Does a job.", Run: &v1alpha1.Run{Runner: "main", Command: []string{"true"}}},
		})
	}
	addAgent(t, env, "restarted", "coding", corev1.PodRunning, corev1.ContainerStatus{State: running, LastTerminationState: ended})
	addAgent(t, env, "finished", "coding", corev1.PodSucceeded, corev1.ContainerStatus{State: ended})
	addAgent(t, env, "unreachable", "coding", corev1.PodRunning, corev1.ContainerStatus{State: running})
	addAgent(t, env, "pending", "coding", corev1.PodPending, corev1.ContainerStatus{})
	addAgent(t, env, "foreign", "other", corev1.PodRunning, corev1.ContainerStatus{State: running})
	guest := addAgent(t, env, "guest", "coding", corev1.PodRunning, corev1.ContainerStatus{State: running})
	env.Edit(guest, func() { guest.Annotations = map[string]string{v1alpha1.PolicyNamespaceAnnotation: "elsewhere"} })
}

// installCronJob returns the job's arguments and a kubeconfig with its rights, after checking that its pod is restricted.
func installCronJob(t *testing.T, home, agents *testenv.Env) (args []string, kubeconfig string) {
	home.Restrict()
	stream := template(t, "-n", home.Namespace, "-s", "templates/suggest.yaml", "--set-json", fmt.Sprintf(`suggest.policies=[{"namespace":%q,"name":"coding"}]`, agents.Namespace))
	cronJob := &batchv1.CronJob{}
	for _, object := range byName(t, stream) {
		home.Must(home.Client.Create(t.Context(), object))
		cronJob.Namespace, cronJob.Name = home.Namespace, object.GetName()
	}
	home.Must(home.Get(cronJob))
	pod := cronJob.Spec.JobTemplate.Spec.Template.Spec
	home.Create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "restricted"}, Spec: pod})

	kubeconfig = home.Kubeconfig()
	config, err := clientcmd.LoadFromFile(kubeconfig)
	home.Must(err)
	for _, user := range config.AuthInfos {
		user.Impersonate = "system:serviceaccount:" + home.Namespace + ":" + pod.ServiceAccountName
	}
	home.Must(clientcmd.WriteToFile(*config, kubeconfig))
	home.RunAs(home.Namespace, pod.ServiceAccountName)
	return pod.Containers[0].Args, kubeconfig
}

func TestTheCronJobKeepsTiersUpToDate(t *testing.T) {
	home, agents := testenv.New(t), testenv.New(t)
	args, kubeconfig := installCronJob(t, home, agents)
	policy := &v1alpha1.ToolTierPolicy{ObjectMeta: metav1.ObjectMeta{Name: "coding"}, Spec: v1alpha1.ToolTierPolicySpec{BudgetPercent: 30}}
	other := &v1alpha1.ToolTierPolicy{ObjectMeta: metav1.ObjectMeta{Name: "other"}}
	addAgents(t, agents)
	agents.Create(policy, other)
	agents.Start(func(m *controllers.Manager) error {
		return m.Setup(context.Background(), controllers.Options{
			Sessions: controllers.SessionOptions{Listen: "127.0.0.1:0"}, Pods: controllers.PodOptions{Image: "toolcrib:1"},
			Webhook: controllers.WebhookOptions{Service: client.ObjectKey{Namespace: testenv.OperatorNamespace, Name: testenv.OperatorName}},
		})
	})
	agents.WaitReady(policy, metav1.ConditionTrue)
	job, err := client.New(home.OperatorConfig(), client.Options{Scheme: home.Client.Scheme()})
	home.Must(err)
	home.Eventually(func() error { return job.List(t.Context(), &corev1.PodList{}, client.InNamespace(agents.Namespace)) })

	// Somebody edits the policy while the first run reads its logs.
	var edited atomic.Bool
	raise, target := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"budgetPercent": 40}}`)), policy.DeepCopy()
	simulateKubelet(t, agents, func() {
		if edited.CompareAndSwap(false, true) {
			if err := agents.Client.Patch(t.Context(), target, raise); err != nil {
				t.Error(err)
			}
		}
	})
	if out, ok := toolcrib(t, kubeconfig, args...); ok || !strings.Contains(out, "edited meanwhile") {
		t.Fatalf("a run that an edit overtook gave: %s", out)
	}
	agents.WaitReady(policy, metav1.ConditionTrue)
	want, revision := policy.Spec, policy.Status.Revision

	out, ok := toolcrib(t, kubeconfig, args...)
	if !ok || !strings.Contains(out, "24 calls in 12 sessions") || !strings.Contains(out, "warning: read the log of pod unreachable") || !strings.HasSuffix(out, "coding configured\n") {
		t.Fatalf("the job gave: %s", out)
	}
	agents.WaitReady(policy, metav1.ConditionTrue)
	want.Tiers = []v1alpha1.Tier{
		{Name: "edge", Full: []v1alpha1.ToolName{"read", "restarted"}, Compact: []v1alpha1.ToolName{"finished"}, Others: "ByPriority"},
		{Name: "standard", MinContextWindow: 16_384, Others: "ByPriority"},
		{Name: "large", MinContextWindow: 128_000, Others: "Full"},
	}
	if diff := cmp.Diff(want, policy.Spec); diff != "" || policy.Status.Revision != revision+1 {
		t.Errorf("revision %d became %d, with (-want +got):\n%s", revision, policy.Status.Revision, diff)
	}

	page, _ := toolcrib(t, agents.Kubeconfig(), "report", "-n", agents.Namespace, "--policy", "coding", "--pods")
	if !strings.Contains(page, fmt.Sprint("Changes since revision ", revision)) || !strings.Contains(page, "24 calls from") {
		t.Errorf("the report lacks the change or the usage: %.2000s", page)
	}

	page, _ = toolcrib(t, agents.Kubeconfig(), "report", "-n", agents.Namespace, "-f", testenv.Path("examples/coding"), "--against-cluster")
	if !strings.Contains(page, fmt.Sprint("Changes since revision ", revision+1)) || !strings.Contains(page, "3 removed.") {
		t.Errorf("the report of files lacks their changes: %.2000s", page)
	}

	agents.Must(refused(job.Patch(t.Context(), other, raise)))
	agents.Must(refused(job.List(t.Context(), &corev1.ConfigMapList{}, client.InNamespace(agents.Namespace))))

	// The next run has no right to write, so it succeeds only if it changes nothing.
	var roles rbacv1.RoleList
	agents.Must(agents.Client.List(t.Context(), &roles, client.InNamespace(agents.Namespace)))
	role := &roles.Items[0]
	agents.Edit(role, func() {
		role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Verbs, "patch") })
	})
	agents.Eventually(func() error { return refused(job.Patch(t.Context(), policy, raise, client.DryRunAll)) })
	if out, ok := toolcrib(t, kubeconfig, args...); !ok || !strings.HasSuffix(out, "coding unchanged\n") {
		t.Errorf("the second run gave: %s", out)
	}
}

func refused(err error) error {
	if !apierrors.IsForbidden(err) {
		return errors.Join(errors.New("the job's request was not refused"), err)
	}
	return nil
}
