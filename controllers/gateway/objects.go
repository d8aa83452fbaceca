package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/controllers/webhook"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const portName = "http"

// A Deployment's annotations record what the operator last wrote, since the API server's defaults would look like drift.
const (
	// sourceAnnotation is the digest of the pod template.
	sourceAnnotation = "toolcrib.dev/source"
	// replicasAnnotation is the policy's count, so that only a change of it overrides an autoscaler's.
	replicasAnnotation = "toolcrib.dev/replicas"
	// generationAnnotation is the generation that the write gave. Any later one is somebody else's edit.
	generationAnnotation = "toolcrib.dev/generation"
)

// replicasName names the headless Service by which the replicas find each other.
func replicasName(policy string) string { return "toolcrib-replicas-" + policy }

func selector(policy *v1alpha1.ToolTierPolicy) map[string]string {
	return map[string]string{v1alpha1.SharedGatewayLabel: policy.Name}
}

// shapeService leaves alone what a platform team may set, such as the type.
func shapeService(s *corev1.Service, policy *v1alpha1.ToolTierPolicy, port int32) {
	s.Spec.Selector = selector(policy)
	if len(s.Spec.Ports) != 1 {
		s.Spec.Ports = make([]corev1.ServicePort, 1)
	}
	s.Spec.Ports[0] = corev1.ServicePort{Name: portName, Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromString(portName), NodePort: s.Spec.Ports[0].NodePort}
}

func shapeDeployment(d *appsv1.Deployment, policy *v1alpha1.ToolTierPolicy, template corev1.PodTemplateSpec) {
	encoded, _ := json.Marshal(template) // Kubernetes' types always encode.
	replicas := *cmp.Or(policy.SharedGateway().Replicas, new(int32(2)))
	source, count := catalog.Digest(encoded), strconv.Itoa(int(replicas))
	if d.Annotations[replicasAnnotation] != count {
		d.Spec.Replicas = &replicas
	} else if d.Annotations[sourceAnnotation] == source && d.Annotations[generationAnnotation] == strconv.FormatInt(d.Generation, 10) {
		return
	}
	// Tools restart pods by annotating the template, and undoing that would restart them again.
	template.Annotations = maps.Clone(d.Spec.Template.Annotations)
	d.Spec = appsv1.DeploymentSpec{
		Replicas: d.Spec.Replicas, Selector: &metav1.LabelSelector{MatchLabels: selector(policy)}, Template: template, RevisionHistoryLimit: new(int32(2)),
		Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))}},
	}
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, sourceAnnotation, source)
	// A write that changes a Deployment's annotations raises its generation by one.
	d.Annotations[replicasAnnotation], d.Annotations[generationAnnotation] = count, strconv.FormatInt(d.Generation+1, 10)
}

// podTemplate is an agent's pod with no agent: its label has its mounts refreshed, and lets it through runners' NetworkPolicies.
func podTemplate(policy *v1alpha1.ToolTierPolicy, settings workload.Settings, limits []corev1.LimitRangeItem) corev1.PodTemplateSpec {
	models := slices.DeleteFunc(compile.PolicyRequests(policy), func(r compile.ViewRequest) bool {
		return r.Model == "" || snapshot.CheckModelFolder(r.Model) != nil
	})
	c, volumes := webhook.Gateway(policy, models, settings)
	c.Args = append(c.Args, "--shared", fmt.Sprintf("--listen=:%d", podspec.GatewayPort),
		fmt.Sprintf("--replicas=%s.%s.svc:%d", replicasName(policy.Name), policy.Namespace, podspec.GatewayPort))
	c.Ports = append(c.Ports, corev1.ContainerPort{Name: portName, ContainerPort: podspec.GatewayPort})
	// Unlike a sidecar, it uses every core.
	c.Env = append(slices.DeleteFunc(c.Env, func(e corev1.EnvVar) bool { return e == workload.OneCore }), corev1.EnvVar{
		Name: "GOMEMLIMIT", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.memory"}},
	})
	c.RestartPolicy, c.StartupProbe = nil, nil
	c.ReadinessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/readyz", Port: intstr.FromString(portName)}},
		PeriodSeconds: 2, TimeoutSeconds: 5,
	}
	// Proxies go on sending requests until they see the endpoint go.
	c.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 5}}}
	c.Resources = *cmp.Or(policy.SharedGateway().Resources, new(workload.Fit(corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi")},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")},
	}, limits)))
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.SharedGatewayLabel: policy.Name, v1alpha1.PolicyLabel: policy.Name}},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{c}, Volumes: volumes, ImagePullSecrets: settings.PullSecretsBeyond(nil),
			ServiceAccountName: v1alpha1.SharedGatewayName(policy.Name), AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			// The calls in flight finish first, and most take at most the runners' default timeout.
			TerminationGracePeriodSeconds: new(int64(90)),
			TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: &metav1.LabelSelector{MatchLabels: selector(policy)},
			}},
		},
	}
}
