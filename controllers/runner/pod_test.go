package runner_test

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// everything sets each field that reaches a pod with an image.
var everything = v1alpha1.ToolRunnerSpec{
	Image: "golang:1.26", ImagePullPolicy: corev1.PullNever, ImagePullSecrets: []corev1.LocalObjectReference{{Name: "theirs"}},
	Limits:    v1alpha1.RunnerLimits{CallLimits: v1alpha1.CallLimits{Timeout: &metav1.Duration{Duration: 10 * time.Minute}}},
	Workspace: v1alpha1.Workspace{Setup: []string{"sh", "-c", "echo $(POD_NAME) $$ > f"}, ClaimName: "work"},
	Resources: &corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1024Mi")}},
	Env:       []corev1.EnvVar{{Name: "A", Value: "1"}, {Name: "B", Value: "2"}},
	EnvFrom:   []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "env"}}}},
	Mounts:    []v1alpha1.Mount{{MountPath: "/etc/a", SecretName: "a"}, {MountPath: "/etc/b", ConfigMapName: "b"}},
	RunAsUser: new(int64(1000)), ServiceAccountName: "deployer",
	Placement: v1alpha1.Placement{
		NodeSelector: map[string]string{"pool": "tools", "zone": "a", "arch": "arm"},
		Tolerations:  []corev1.Toleration{{Key: "tools", Operator: corev1.TolerationOpExists}},
	},
	Egress: &v1alpha1.Egress{Rules: []networkingv1.NetworkPolicyEgressRule{{
		Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(443))}},
		To:    []networkingv1.NetworkPolicyPeer{{IPBlock: &networkingv1.IPBlock{CIDR: "192.0.2.0/24"}}},
	}}},
	TLS: &v1alpha1.RunnerTLS{SecretName: "tls"},
}

var remote = v1alpha1.ToolRunnerSpec{MCPServer: &v1alpha1.MCPServer{URL: "https://example.com/mcp", Headers: []v1alpha1.Header{
	{Name: "X-Team", Value: "a"},
	{Name: "Authorization", Value: "Bearer ", SecretKeyRef: &v1alpha1.SecretKey{Name: "github", Key: "token"}},
}}}

// admitted returns the runner's pod, which a namespace at the restricted level has accepted.
func admitted(f *fixture) corev1.PodSpec {
	f.Restrict()
	f.start()
	f.settle()
	return f.runPod("runner", corev1.PodStatus{}).Spec
}

// configOf reads the configuration as the program gets it from the kubelet.
func configOf(t *testing.T, c corev1.Container) (config snapshot.RunnerConfig) {
	t.Helper()
	argument := c.Args[slices.Index(c.Args, "--config")+1]
	expanded := strings.NewReplacer("$$", "$", "$(POD_NAME)", "expanded").Replace(argument)
	if err := json.Unmarshal([]byte(expanded), &config); err != nil {
		t.Fatal(err)
	}
	return config
}

func volumeAt(pod corev1.PodSpec, path string) corev1.Volume {
	for _, mount := range pod.Containers[0].VolumeMounts {
		if mount.MountPath == path {
			return pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		}
	}
	return corev1.Volume{}
}

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestAPlainRunnerIsLockedDown(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain)
	pod := admitted(f)
	c := pod.Containers[0]

	expect(t, "images", []string{pod.InitContainers[0].Image, c.Image}, []string{"toolcrib:1", "busybox"})
	expect(t, "command", c.Command, []string{pod.InitContainers[0].Args[1] + "/toolcrib-runner"})
	expect(t, "user", *pod.SecurityContext.RunAsUser, int64(65532))
	expect(t, "token and service links", []bool{*pod.AutomountServiceAccountToken, *pod.EnableServiceLinks}, []bool{false, false})
	var writable, sources []string
	for _, mount := range c.VolumeMounts {
		if !mount.ReadOnly {
			writable = append(writable, mount.MountPath)
		}
	}
	expect(t, "writable mounts", writable, []string{"/workspace", "/tmp", "/var/run/toolcrib-state"})
	for _, source := range volumeAt(pod, "/var/run/toolcrib-runner").Projected.Sources {
		if *source.ConfigMap.Optional {
			sources = append(sources, strings.TrimPrefix(source.ConfigMap.Name, "toolcrib.coding."))
		}
	}
	expect(t, "optional slots", strings.Join(sources, " "), "grants-0 grants-1 grants-2 grants-3 grants-4 grants-5 grants-6 grants-7 grants callers")
	expect(t, "grace period", *pod.TerminationGracePeriodSeconds, int64(90))
	expect(t, "the Service's selector", f.service.Spec.Selector, f.deployment.Spec.Selector.MatchLabels)
	expect(t, "a session's share of its node", []string{c.Resources.Limits.Memory().String(),
		volumeAt(pod, "/workspace").EmptyDir.SizeLimit.String(), volumeAt(pod, "/tmp").EmptyDir.SizeLimit.String()}, []string{"4Gi", "10Gi", "10Gi"})

	fence := f.fence.Spec
	expect(t, "the fenced pods", fence.PodSelector.MatchLabels, f.deployment.Spec.Selector.MatchLabels)
	expect(t, "ingress rules and peers", []int{len(fence.Ingress), len(fence.Ingress[0].From)}, []int{2, 2})
	expect(t, "the operator", metav1.FormatLabelSelector(fence.Ingress[0].From[1].NamespaceSelector), "kubernetes.io/metadata.name=toolcrib-system")
	expect(t, "who may call", metav1.FormatLabelSelector(fence.Ingress[0].From[0].PodSelector), v1alpha1.PolicyLabel)
	expect(t, "from which namespaces", fence.Ingress[0].From[0].NamespaceSelector, (*metav1.LabelSelector)(nil))
	expect(t, "DNS", fence.Egress[0].Ports[0].Port.IntValue(), 53)
}

func TestEverySettingReachesThePod(t *testing.T) {
	t.Parallel()
	f := newFixture(t, everything)
	f.options.Settings.PullSecrets, f.options.Settings.MetricsPort = []string{"ours", "theirs"}, 9090
	pod := admitted(f)
	c := pod.Containers[0]

	expect(t, "setup", configOf(t, c).Workspace.Setup, everything.Workspace.Setup)
	expect(t, "grace period", *pod.TerminationGracePeriodSeconds, int64(630))
	expect(t, "pull secrets", pod.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "theirs"}, {Name: "ours"}})
	expect(t, "pull policy", c.ImagePullPolicy, corev1.PullNever)
	expect(t, "env", c.Env[1:], everything.Env)
	expect(t, "envFrom", c.EnvFrom, everything.EnvFrom)
	expect(t, "memory", []string{c.Resources.Limits.Memory().String(), pod.InitContainers[0].Resources.Limits.Memory().String()}, []string{"1Gi", "1Gi"})
	expect(t, "user and group", []int64{*pod.SecurityContext.RunAsUser, *pod.SecurityContext.FSGroup}, []int64{1000, 1000})
	expect(t, "account", []any{pod.ServiceAccountName, *pod.AutomountServiceAccountToken}, []any{"deployer", true})
	expect(t, "nodes", pod.NodeSelector, map[string]string(labels.Merge(everything.Placement.NodeSelector, labels.Set{"kubernetes.io/os": "linux"})))
	expect(t, "toleration", pod.Tolerations[0], everything.Placement.Tolerations[0])
	expect(t, "claim", volumeAt(pod, "/workspace").PersistentVolumeClaim.ClaimName, "work")
	expect(t, "homes beside a claim", volumeAt(pod, "/var/run/toolcrib-homes").EmptyDir != nil, true)
	expect(t, "surge with a claim", f.deployment.Spec.Strategy.RollingUpdate.MaxSurge.String(), "0")
	expect(t, "mounts", []string{volumeAt(pod, "/etc/a").Secret.SecretName, volumeAt(pod, "/etc/b").ConfigMap.Name}, []string{"a", "b"})
	expect(t, "TLS", volumeAt(pod, c.Args[slices.Index(c.Args, "--tls-dir")+1]).Projected.Sources[0].Secret.Name, "tls")
	expect(t, "metrics", []any{c.Args[slices.Index(c.Args, "--metrics-listen")+1], f.fence.Spec.Ingress[2].Ports[0].Port.IntValue()}, []any{":9090", 9090})
	expect(t, "egress rules", len(f.fence.Spec.Egress), 3)
	expect(t, "the operator's port", f.fence.Spec.Egress[2].Ports[0].Port.IntValue(), 8444)
	expect(t, "destinations", f.fence.Spec.Egress[1].To, everything.Egress.Rules[0].To)
}

func TestARemoteServerNeedsNoImage(t *testing.T) {
	t.Parallel()
	pod := admitted(newFixture(t, remote))
	expect(t, "image", pod.Containers[0].Image, "toolcrib:1")

	const dir = "/var/run/toolcrib-secrets/headers"
	secret := volumeAt(pod, dir).Projected.Sources[0].Secret
	expect(t, "the header's Secret", []string{secret.Name, secret.Items[0].Key}, []string{"github", "token"})
	expect(t, "the header's file", configOf(t, pod.Containers[0]).MCPServer.Headers[1].File, dir+"/"+secret.Items[0].Path)
}

func TestARESTAPINeedsNoImageAndGetsItsFiles(t *testing.T) {
	t.Parallel()
	key := func(name string) *v1alpha1.SecretKey { return &v1alpha1.SecretKey{Name: name, Key: "key"} }
	spec := remote.DeepCopy()
	spec.HTTP = &v1alpha1.HTTPServer{
		BaseURL: "https://example.com", Headers: []v1alpha1.Header{{Name: "A", Value: "a"}, {Name: "B", SecretKeyRef: key("header")}},
		Query:        []v1alpha1.Header{{Name: "key", SecretKeyRef: key("query")}},
		UpstreamAuth: v1alpha1.UpstreamAuth{OAuth: &v1alpha1.OAuth{TokenURL: "https://example.com/token", ClientID: "c", ClientSecret: *key("oauth")}},
		OpenAPI:      &v1alpha1.OpenAPISource{ConfigMapKeyRef: &v1alpha1.ConfigMapKey{Name: "api", Key: "openapi.yaml"}},
	}
	pod := admitted(newFixture(t, *spec))
	expect(t, "image", pod.Containers[0].Image, "toolcrib:1")

	const dir = "/var/run/toolcrib-secrets/headers"
	secrets := map[string]string{}
	for _, source := range volumeAt(pod, dir).Projected.Sources {
		secrets[dir+"/"+source.Secret.Items[0].Path] = source.Secret.Name
	}
	config := configOf(t, pod.Containers[0])
	api := config.HTTP
	expect(t, "the files", secrets, map[string]string{
		config.MCPServer.Headers[1].File: "github", api.Headers[1].File: "header", api.Query[0].File: "query", api.Auth.OAuth.ClientSecretFile: "oauth",
	})
	expect(t, "the document", volumeAt(pod, path.Dir(api.OpenAPIFile)).Projected.Sources[0].ConfigMap.Items,
		[]corev1.KeyToPath{{Key: "openapi.yaml", Path: path.Base(api.OpenAPIFile)}})
}

func TestRefusedPodsAreDescribedAfresh(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain)
	f.start()
	f.settle()
	f.Create(&corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "small"}, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
		{Type: corev1.LimitTypeContainer, Max: corev1.ResourceList{"memory": resource.MustParse("256Mi")}},
	}}})
	f.reportPods(0, appsv1.DeploymentCondition{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue})
	f.until(f.deployment, "a smaller limit", func() bool {
		return f.deployment.Spec.Template.Spec.Containers[0].Resources.Limits.Memory().String() == "256Mi"
	})
	f.settle()
	f.Idle()
}
