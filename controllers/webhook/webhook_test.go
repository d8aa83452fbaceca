package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/internal/compile"
)

func holding(policies map[string]v1alpha1.ToolTierPolicySpec) *fake.ClientBuilder {
	scheme := runtime.NewScheme()
	_, _ = v1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme)
	builder := fake.NewClientBuilder().WithScheme(scheme)
	for name, spec := range policies {
		builder.WithObjects(&v1alpha1.ToolTierPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name}, Spec: spec})
	}
	return builder
}

func newInjector() *Injector {
	key := func(name string) v1alpha1.ModelService {
		return v1alpha1.ModelService{APIKey: &v1alpha1.SecretKey{Name: name, Key: "key"}}
	}
	policies := holding(map[string]v1alpha1.ToolTierPolicySpec{
		"coding": {},
		"files":  {Gateway: &v1alpha1.Gateway{Enabled: new(false)}},
		"keyed": {
			ServiceAccountNames: []string{"agent"},
			Gateway:             &v1alpha1.Gateway{Resources: &corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("2")}}},
			Discovery: &v1alpha1.Discovery{
				Embeddings: &v1alpha1.Embeddings{ModelService: key("embed")}, DecisionModel: &v1alpha1.DecisionModel{ModelService: key("rerank")},
			},
		},
	}).Build()
	return &Injector{Cached: policies, Live: policies, Settings: workload.Settings{Image: "toolcrib:1", PullSecrets: []string{"registry"}}}
}

func agent(policy string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.PolicyLabel: policy}},
		Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{{Name: "prepare"}},
			Containers:     []corev1.Container{{Name: "main", Env: []corev1.EnvVar{{Name: "MCP", Value: "$(TOOLCRIB_URL)/mcp"}}}},
		},
	}
}

// failer is a *testing.T or a *rapid.T.
type failer interface {
	Helper()
	Fatal(args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encode(t failer, value any) []byte {
	data, err := json.Marshal(value)
	must(t, err)
	return data
}

func (i *Injector) review(pod []byte) admission.Response {
	return i.Handle(context.Background(), admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
		Namespace: "team", Object: runtime.RawExtension{Raw: pod},
	}})
}

// mutate applies the answer to a pod's JSON, as the API server does.
func (i *Injector) mutate(t failer, pod []byte) []byte {
	t.Helper()
	response := i.review(pod)
	if !response.Allowed {
		t.Fatal("refused: ", response.Result.Message)
	}
	if response.Patch == nil {
		return pod
	}
	steps, err := jsonpatch.DecodePatch(response.Patch)
	must(t, err)
	patched, err := steps.Apply(pod)
	must(t, err)
	return patched
}

func (i *Injector) inject(t failer, pod *corev1.Pod) (injected *corev1.Pod) {
	t.Helper()
	must(t, json.Unmarshal(i.mutate(t, encode(t, pod)), &injected))
	return injected
}

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func names(containers []corev1.Container) (all []string) {
	for _, c := range containers {
		all = append(all, c.Name)
	}
	return all
}

func TestTheGatewayComesFirstAndAloneHoldsCredentials(t *testing.T) {
	injector, pod := newInjector(), agent("keyed")
	injector.Settings.MetricsPort, injector.Settings.Env = 9090, []corev1.EnvVar{{Name: "OTEL_TRACES_SAMPLER", Value: "always_on"}}
	pod.Annotations = map[string]string{v1alpha1.ModelAnnotation: "qwen3.5:2b"}
	pod = injector.inject(t, pod)
	gateway, view := pod.Spec.InitContainers[0], compile.ViewRequest{Model: "qwen3.5:2b"}.Name()

	expect(t, "init containers", names(pod.Spec.InitContainers), []string{"toolcrib-gateway", "prepare"})
	expect(t, "sidecar", *gateway.RestartPolicy, corev1.ContainerRestartPolicyAlways)
	expect(t, "arguments", gateway.Args, []string{"serve", "--metrics-listen", ":9090"})
	expect(t, "tracing", gateway.Env[2:], injector.Settings.Env)
	expect(t, "probe", []any{gateway.StartupProbe.Exec.Command[1], gateway.StartupProbe.PeriodSeconds}, []any{"wait", int32(1)})
	expect(t, "resources", gateway.Resources.Limits.Cpu().String(), "2")
	expect(t, "view", pod.Annotations[v1alpha1.ViewAnnotation], view)
	expect(t, "pull secrets", pod.Spec.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "registry"}})
	for _, c := range []corev1.Container{pod.Spec.InitContainers[1], pod.Spec.Containers[0]} {
		expect(t, c.Name+"'s mounts", c.VolumeMounts, []corev1.VolumeMount{{Name: "toolcrib-snapshot", MountPath: "/var/run/toolcrib", ReadOnly: true}})
		expect(t, c.Name+"'s first variables", c.Env[:2], []corev1.EnvVar{
			{Name: "TOOLCRIB_SNAPSHOT", Value: "/var/run/toolcrib"}, {Name: "TOOLCRIB_URL", Value: "http://127.0.0.1:7420"},
		})
	}

	var mounted []string
	for _, source := range pod.Spec.Volumes[0].Projected.Sources {
		if *source.ConfigMap.Optional {
			mounted = append(mounted, strings.TrimPrefix(source.ConfigMap.Name, "toolcrib.keyed."))
		}
	}
	expect(t, "optional ConfigMaps", []any{len(mounted), mounted[3], mounted[19], mounted[20]}, []any{21, "catalogue-3", "vectors-15", "view." + view})
	credentials := pod.Spec.Volumes[1].Projected.Sources
	expect(t, "token", *credentials[0].ServiceAccountToken,
		corev1.ServiceAccountTokenProjection{Audience: "toolcrib.dev/policy/keyed", ExpirationSeconds: new(int64(3600)), Path: "token"})
	for i, want := range []string{"embed keys/embeddings true", "rerank keys/decision-model true"} {
		key := credentials[i+1].Secret
		expect(t, "key", fmt.Sprint(key.Name, " ", key.Items[0].Path, " ", *key.Optional), want)
	}
}

func TestAHookReplacesTheProbeOnceThePodsViewsArePublished(t *testing.T) {
	injector := newInjector()
	early := injector.inject(t, agent("coding"))
	for _, policy := range []string{"coding", "files"} {
		view := metav1.ObjectMeta{Namespace: "team", Name: v1alpha1.ViewConfigMapName(policy, "default")}
		must(t, injector.Live.(client.Client).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: view}))
	}
	expect(t, "a pod that is reviewed again", injector.inject(t, early), early)

	for name, c := range map[string]struct {
		change      func(*corev1.Pod)
		hook, probe bool
	}{
		"the published view":     {change: func(*corev1.Pod) {}, hook: true},
		"a new view":             {change: annotate(v1alpha1.ModelAnnotation, "gpt-4o"), probe: true},
		"a new view for a model": {change: annotate(v1alpha1.OtherModelsAnnotation, "gpt-4o"), probe: true},
		"restarts that count":    {change: func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyOnFailure }, probe: true},
		"no gateway":             {change: func(p *corev1.Pod) { p.Labels[v1alpha1.PolicyLabel] = "files" }},
	} {
		pod := agent("coding")
		c.change(pod)
		ours := injector.inject(t, pod).Spec.InitContainers[0]
		expect(t, "the hook, its flag and the probe with "+name,
			[]bool{ours.Lifecycle != nil, slices.Contains(ours.Args, "--require-snapshot"), ours.StartupProbe != nil}, []bool{c.hook, c.hook, c.probe})
	}
}

func TestWithoutTheGatewayAPodGetsOnlyFiles(t *testing.T) {
	pod := agent("files")
	pod.Spec.HostNetwork = true
	pod = newInjector().inject(t, pod)
	wait := pod.Spec.InitContainers[0]
	expect(t, "the first init container", []any{wait.Args, wait.RestartPolicy == nil}, []any{[]string{"wait", "--files"}, true})
	if text := string(encode(t, pod)); strings.Contains(text, "serviceAccountToken") || strings.Contains(text, "7420") {
		t.Errorf("the pod has a token or a gateway's address: %s", text)
	}
}

func TestAPodThatRunsAsRootStillStartsItsGateway(t *testing.T) {
	for user, want := range map[int64]*int64{0: new(int64(65532)), 1000: nil} {
		pod := agent("coding")
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: &user}
		expect(t, fmt.Sprint("the gateway's user beside ", user), newInjector().inject(t, pod).Spec.InitContainers[0].SecurityContext.RunAsUser, want)
	}
}

func TestReinvocationKeepsWhatOtherWebhooksDid(t *testing.T) {
	injector := newInjector()
	pod := injector.inject(t, agent("coding"))
	pod.Spec.InitContainers[0].Image = "mirror/toolcrib:1"
	pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, 0, corev1.Container{Name: "mesh-init"})
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "mesh"})

	pod = injector.inject(t, pod)
	expect(t, "init containers", names(pod.Spec.InitContainers), []string{"toolcrib-gateway", "mesh-init", "prepare"})
	expect(t, "the gateway's image", pod.Spec.InitContainers[0].Image, "mirror/toolcrib:1")
	expect(t, "the new container's mounts", len(pod.Spec.Containers[1].VolumeMounts), 1)
}

func TestFieldsOfANewerKubernetesStayWhereTheyAre(t *testing.T) {
	const pod = `{"metadata":{"labels":{"toolcrib.dev/policy":"coding"},"annotations":{}},"spec":{"future":1,
		"initContainers":[{"name":"a","future":2},{"name":"toolcrib-gateway"}],"volumes":[{"name":"v","future":3}],
		"containers":[{"name":"b","future":4,"volumeMounts":[],"env":[{"name":"E","future":5}]}]}}`
	type element struct {
		Future int
		Env    []element
	}
	var got struct {
		Spec struct {
			Future                              int
			InitContainers, Containers, Volumes []element
		}
	}
	injector := newInjector()
	moved := strings.Replace(string(injector.mutate(t, []byte(pod))), `"initContainers":[{`, `"initContainers":[{"name":"mesh"},{"future":6,`, 1)
	must(t, json.Unmarshal(injector.mutate(t, []byte(moved)), &got))
	s := got.Spec
	expect(t, "the unknown fields", []int{
		s.Future, s.InitContainers[2].Future, s.Volumes[2].Future, s.Containers[0].Future, s.Containers[0].Env[2].Future, s.InitContainers[0].Future,
	}, []int{1, 2, 3, 4, 5, 6})
}

func annotate(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value) }
}

func TestRefusalsNameTheFix(t *testing.T) {
	mount := func(name, path string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Spec.InitContainers[0].VolumeMounts = []corev1.VolumeMount{{Name: name, MountPath: path}}
		}
	}
	for want, spoil := range map[string]func(*corev1.Pod){
		`no ToolTierPolicy "codng": create it`:             func(p *corev1.Pod) { p.Labels[v1alpha1.PolicyLabel] = "codng" },
		`is "": set it`:                                    func(p *corev1.Pod) { p.Labels[v1alpha1.PolicyLabel] = "" },
		`is "../tools": set it`:                            func(p *corev1.Pod) { p.Labels[v1alpha1.PolicyLabel] = "../tools" },
		"remove hostNetwork":                               func(p *corev1.Pod) { p.Spec.HostNetwork = true },
		"port 7420":                                        func(p *corev1.Pod) { p.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 7420}} },
		`toolcrib.dev/context-window is "8k": write a`:     annotate(v1alpha1.ContextWindowAnnotation, "8k"),
		`toolcrib.dev/format is "claude": write one of`:    annotate(v1alpha1.FormatAnnotation, "claude"),
		`"prepare" mounts toolcrib-credentials, which is`:  mount("toolcrib-credentials", "/stolen"),
		`"prepare" mounts "by-hand" at /var/run/toolcrib,`: mount("by-hand", "/var/run/toolcrib/"),
	} {
		pod := agent("coding")
		spoil(pod)
		if response := newInjector().review(encode(t, pod)); response.Allowed || !strings.Contains(response.Result.Message, want) {
			t.Errorf("allowed: %t, with %q; want a refusal with %q", response.Allowed, response.Result.Message, want)
		}
	}
}

func TestASettingMayBeALabel(t *testing.T) {
	labelled, annotated := agent("coding"), agent("coding")
	labelled.Labels[v1alpha1.ModelAnnotation] = "gpt-4o"
	annotate(v1alpha1.ModelAnnotation, "gpt-4o")(annotated)
	annotated.Labels[v1alpha1.ModelAnnotation] = "outranked"
	expect(t, "the annotations", newInjector().inject(t, labelled).Annotations, newInjector().inject(t, annotated).Annotations)
}

func TestWarnings(t *testing.T) {
	expect(t, "a sound pod's warnings", newInjector().review(encode(t, agent("coding"))).Warnings, []string(nil))
	expect(t, "the warnings of its second review", newInjector().review(encode(t, newInjector().inject(t, agent("coding")))).Warnings, []string(nil))
	for want, change := range map[string]func(*corev1.Pod){
		`"my-own" is not in the table`:     annotate(v1alpha1.ModelAnnotation, "my-own"),
		`"toolcrib.dev/window" is ignored`: annotate("toolcrib.dev/window", "gpt-4o"),
		`add "default" to the policy's`:    func(p *corev1.Pod) { p.Labels[v1alpha1.PolicyLabel] = "keyed" },
		"with a shared process namespace,": func(p *corev1.Pod) { p.Spec.ShareProcessNamespace = new(true) },
	} {
		pod := agent("coding")
		change(pod)
		if response := newInjector().review(encode(t, pod)); !response.Allowed || len(response.Warnings) != 1 || !strings.Contains(response.Warnings[0], want) {
			t.Errorf("allowed: %t, with %q; want one warning with %q", response.Allowed, response.Warnings, want)
		}
	}
}

func TestAPodIsToldWhenItWouldWaitForItsView(t *testing.T) {
	stalled := v1alpha1.CommonStatus{Conditions: []metav1.Condition{{Type: v1alpha1.ConditionStalled, Message: "bad pin"}}}
	full := make([]v1alpha1.ViewStatus, v1alpha1.MaxViews)
	withItsView := append(slices.Clone(full[1:]), v1alpha1.ViewStatus{ConfigMap: v1alpha1.ViewConfigMapName("coding", "default")})
	for _, c := range []struct {
		status v1alpha1.ToolTierPolicyStatus
		want   string
	}{
		{v1alpha1.ToolTierPolicyStatus{CommonStatus: stalled}, "bad pin"},
		{v1alpha1.ToolTierPolicyStatus{Revision: 1, Views: full}, "limit of 64 views"},
		{v1alpha1.ToolTierPolicyStatus{CommonStatus: stalled, Revision: 1, Views: withItsView}, ""},
	} {
		policy := &v1alpha1.ToolTierPolicy{ObjectMeta: metav1.ObjectMeta{Name: "coding"}, Status: c.status}
		if got := strings.Join(warnings(agent("coding"), policy, []compile.ViewRequest{{}}), ""); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("the warning is %q, want %q", got, c.want)
		}
	}
}

func TestAPolicyThatTheCacheLacksIsLookedUp(t *testing.T) {
	injector := newInjector()
	injector.Cached = holding(nil).Build()
	expect(t, "the first container", injector.inject(t, agent("coding")).Spec.InitContainers[0].Name, "toolcrib-gateway")

	injector.Live = holding(nil).WithInterceptorFuncs(interceptor.Funcs{
		Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
			return errors.New("timeout")
		},
	}).Build()
	response := injector.review(encode(t, agent("coding")))
	expect(t, "the answer when the lookup fails", []any{response.Allowed, response.Result.Code}, []any{false, int32(500)})
}

func BenchmarkAdmission(b *testing.B) {
	injector, pod := newInjector(), encode(b, agent("coding"))
	for b.Loop() {
		injector.review(pod)
	}
}
