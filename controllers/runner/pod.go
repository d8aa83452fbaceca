package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

const (
	program          = "toolcrib-runner"
	installContainer = "install"
	runnerContainer  = "runner"
	portName         = "runner"

	binDir     = "/var/run/toolcrib-bin"
	tlsDir     = podspec.SecretsDir + "/tls"
	scratchDir = "/tmp"

	// drainDelay lets every node hear that the pod is leaving before it stops listening.
	drainDelay = 5 * time.Second
	// stopMargin is added to the longest call, for that delay and for ending the call's processes.
	stopMargin = 30 * time.Second
)

// selectorOf must never change: a Deployment's selector is immutable.
func selectorOf(runner *v1alpha1.ToolRunner) map[string]string {
	return map[string]string{v1alpha1.RunnerLabel: runner.Name, v1alpha1.ManagedByLabel: v1alpha1.OperatorName}
}

// podTemplate describes a runner's pods, within the restricted Pod Security level whatever the image.
func podTemplate(runner *v1alpha1.ToolRunner, settings workload.Settings) (corev1.PodTemplateSpec, error) {
	spec := runner.Spec.DeepCopy()
	config := compile.RunnerConfig(spec)
	configJSON, err := json.Marshal(config)
	if err != nil {
		return corev1.PodTemplateSpec{}, fmt.Errorf("encode the runner's configuration: %w", err)
	}
	serve := serveContainer(runner.Name, spec, string(configJSON), settings)
	install := settings.Container(installContainer, program, "install", binDir, "--report", corev1.TerminationMessagePathDefault)
	// An init container adds nothing to what a pod asks for, and quotas and the QoS class need it to state the same.
	install.Resources = serve.Resources

	var volumes []corev1.Volume
	for _, m := range mounts(runner.Name, spec) {
		volumes = append(volumes, m.Volume)
		serve.VolumeMounts = append(serve.VolumeMounts, corev1.VolumeMount{Name: m.Name, MountPath: m.path, ReadOnly: !m.writable})
		if m.path == binDir {
			install.VolumeMounts = []corev1.VolumeMount{{Name: m.Name, MountPath: binDir}}
		}
	}
	pod := corev1.PodSpec{
		InitContainers:                []corev1.Container{install},
		Containers:                    []corev1.Container{serve},
		Volumes:                       volumes,
		SecurityContext:               podSecurity(spec),
		ServiceAccountName:            spec.ServiceAccountName,
		AutomountServiceAccountToken:  new(spec.ServiceAccountName != ""),
		EnableServiceLinks:            new(false),
		ImagePullSecrets:              append(spec.ImagePullSecrets, settings.PullSecretsBeyond(spec.ImagePullSecrets)...),
		TerminationGracePeriodSeconds: new(int64((config.Limits.WithDefaults().Timeout + stopMargin).Seconds())),
		NodeSelector:                  spec.Placement.NodeSelector,
		Tolerations:                   spec.Placement.Tolerations,
		TopologySpreadConstraints:     spec.Placement.TopologySpreadConstraints,
		PriorityClassName:             spec.Placement.PriorityClassName,
	}
	if spec.RuntimeClassName != "" {
		pod.RuntimeClassName = &spec.RuntimeClassName
	}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selectorOf(runner)}, Spec: pod}, nil
}

func podSecurity(spec *v1alpha1.ToolRunnerSpec) *corev1.PodSecurityContext {
	user := cmp.Or(spec.RunAsUser, new(int64(workload.User)))
	return &corev1.PodSecurityContext{
		RunAsNonRoot: new(true), RunAsUser: user, RunAsGroup: user, FSGroup: user,
		// Otherwise each start walks the whole claim.
		FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
		SeccompProfile:      &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

func serveContainer(name string, spec *v1alpha1.ToolRunnerSpec, config string, settings workload.Settings) corev1.Container {
	// The kubelet would expand $(NAME) and $$ in a setup command or a header.
	c := settings.Container(runnerContainer, program, "serve", "--name", name, "--config", strings.ReplaceAll(config, "$", "$$"))
	c.Command = []string{binDir + "/" + program}
	if spec.Image != "" {
		c.Image, c.ImagePullPolicy = spec.Image, spec.ImagePullPolicy
	}
	// The image's own directory may be closed to our user, but a stdio server's command may depend on it.
	if spec.MCPServer == nil {
		c.WorkingDir = podspec.WorkspaceDir
	}
	c.Ports = []corev1.ContainerPort{{Name: portName, ContainerPort: podspec.RunnerPort}}
	if spec.MCPServer != nil && spec.MCPServer.URL != "" {
		c.Env = []corev1.EnvVar{workload.OneCore}
	}
	settings.Observe(&c)
	c.Env, c.EnvFrom = append(c.Env, spec.Env...), spec.EnvFrom
	c.Resources = *cmp.Or(spec.Resources, &corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("64Mi"),
	}})

	scheme := corev1.URISchemeHTTP
	if spec.TLS != nil {
		c.Args, scheme = append(c.Args, "--tls-dir", tlsDir), corev1.URISchemeHTTPS
	}
	// Both are patient: taking a busy pod out of its Service would move its callers away from their workspaces.
	c.ReadinessProbe = probe(scheme, "/readyz", 1, 30)
	c.LivenessProbe = probe(scheme, "/healthz", 20, 6)
	c.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: int64(drainDelay.Seconds())}}}
	return c
}

func probe(scheme corev1.URIScheme, route string, periodSeconds, failures int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Scheme: scheme, Path: route, Port: intstr.FromString(portName)}},
		PeriodSeconds:    periodSeconds,
		FailureThreshold: failures,
		TimeoutSeconds:   5,
	}
}

// mount is a volume, and where the runner's container has it.
type mount struct {
	corev1.Volume
	path     string
	writable bool
}

func mounts(name string, spec *v1alpha1.ToolRunnerSpec) []mount {
	workspace := emptyDir("workspace", spec.Workspace.SizeLimit)
	if claim := spec.Workspace.ClaimName; claim != "" {
		workspace.VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
	}
	slots := append(owned.SlotNames(name, snapshot.GrantSeries),
		v1alpha1.SlotConfigMapName(name, snapshot.GrantsSlot), v1alpha1.SlotConfigMapName(name, snapshot.CallersSlot))
	all := []mount{
		// Read-only, or a command could replace the runner.
		{Volume: emptyDir("bin", nil), path: binDir},
		{Volume: workload.Projected("grants", workload.Optional(slots...)...), path: podspec.GrantsDir},
		{Volume: workspace, path: podspec.WorkspaceDir, writable: true},
		{Volume: emptyDir("scratch", nil), path: scratchDir, writable: true},
	}
	if spec.Workspace.ClaimName != "" {
		all = append(all, mount{Volume: emptyDir("homes", nil), path: podspec.HomesDir, writable: true})
	}
	if files := headerFiles(spec.MCPServer); len(files) > 0 {
		all = append(all, mount{Volume: workload.Projected("headers", files...), path: path.Dir(compile.HeaderFile(0))})
	}
	if spec.TLS != nil {
		all = append(all, mount{path: tlsDir, Volume: workload.Projected("tls",
			workload.SecretFile(v1alpha1.SecretKey{Name: spec.TLS.SecretName, Key: corev1.TLSCertKey}, corev1.TLSCertKey),
			workload.SecretFile(v1alpha1.SecretKey{Name: spec.TLS.SecretName, Key: corev1.TLSPrivateKeyKey}, corev1.TLSPrivateKeyKey))})
	}
	for i, m := range spec.Mounts {
		volume := corev1.Volume{Name: "mount-" + strconv.Itoa(i)}
		if m.SecretName != "" {
			volume.Secret = &corev1.SecretVolumeSource{SecretName: m.SecretName}
		} else {
			volume.ConfigMap = &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: m.ConfigMapName}}
		}
		all = append(all, mount{Volume: volume, path: m.MountPath})
	}
	return all
}

func emptyDir(name string, sizeLimit *resource.Quantity) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: sizeLimit}}}
}

func headerFiles(server *v1alpha1.MCPServer) []corev1.VolumeProjection {
	if server == nil {
		return nil
	}
	var files []corev1.VolumeProjection
	for i, header := range server.Headers {
		if header.SecretKeyRef != nil {
			files = append(files, workload.SecretFile(*header.SecretKeyRef, path.Base(compile.HeaderFile(i))))
		}
	}
	return files
}
