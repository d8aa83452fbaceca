// Package runnerpod describes a runner's pods, and reads what their status says.
package runnerpod

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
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
	runnerContainer  = podspec.RunnerContainer
	// PortName is the port of calls and probes.
	PortName = "runner"

	binDir     = podspec.RunnerBinDir
	tlsDir     = podspec.SecretsDir + "/tls"
	scratchDir = "/tmp"

	workspaceVolume = "workspace"
	stateVolume     = "state"

	// TemplateLabel is Digest, of the runner as it was when the pod was made.
	TemplateLabel = "toolcrib.dev/template"
	// storageLabel marks a pod whose workspace is a volume that can outlive it.
	storageLabel = "toolcrib.dev/storage"

	// stopMargin is added to the longest call, for ending the call's processes.
	stopMargin = 30 * time.Second
)

// Selector must never change: a Deployment's selector is immutable.
func Selector(runner *v1alpha1.ToolRunner) map[string]string {
	return map[string]string{v1alpha1.RunnerLabel: runner.Name, v1alpha1.ManagedByLabel: v1alpha1.OperatorName}
}

// Template describes a runner's pods, within the restricted Pod Security level whatever the image.
func Template(runner *v1alpha1.ToolRunner, settings workload.Settings, namespace workload.Namespace) (corev1.PodTemplateSpec, error) {
	spec := runner.Spec.DeepCopy()
	config := compile.RunnerConfig(spec)
	configJSON, err := json.Marshal(config)
	if err != nil {
		return corev1.PodTemplateSpec{}, fmt.Errorf("encode the runner's configuration: %w", err)
	}
	serve := serveContainer(runner.Name, spec, string(configJSON), settings)
	serve.Resources = resources(spec, namespace.Limits)
	install := settings.Container(installContainer, program, "install", binDir, "--report", corev1.TerminationMessagePathDefault)
	// An init container adds nothing to what a pod asks for, and quotas and the QoS class need it to state the same.
	install.Resources = serve.Resources

	var volumes []corev1.Volume
	for _, m := range mounts(runner.Name, spec) {
		volumes = append(volumes, m.Volume)
		serve.VolumeMounts = append(serve.VolumeMounts, corev1.VolumeMount{Name: m.Name, MountPath: m.path, ReadOnly: !m.writable})
		if m.path == binDir || m.path == podspec.StateDir {
			install.VolumeMounts = append(install.VolumeMounts, corev1.VolumeMount{Name: m.Name, MountPath: m.path})
		}
	}
	for _, file := range podspec.UserFiles {
		serve.VolumeMounts = append(serve.VolumeMounts, corev1.VolumeMount{Name: stateVolume, SubPath: file, MountPath: "/etc/" + file, ReadOnly: true})
	}
	pod := corev1.PodSpec{
		InitContainers:                []corev1.Container{install},
		Containers:                    []corev1.Container{serve},
		Volumes:                       volumes,
		SecurityContext:               podSecurity(spec, namespace),
		ServiceAccountName:            spec.ServiceAccountName,
		AutomountServiceAccountToken:  new(spec.ServiceAccountName != ""),
		EnableServiceLinks:            new(false),
		ImagePullSecrets:              append(spec.ImagePullSecrets, settings.PullSecretsBeyond(spec.ImagePullSecrets)...),
		TerminationGracePeriodSeconds: new(int64((config.Limits.WithDefaults().Timeout + stopMargin).Seconds())),
		NodeSelector:                  labels.Merge(map[string]string{corev1.LabelOSStable: "linux"}, spec.Placement.NodeSelector),
		Tolerations:                   spec.Placement.Tolerations,
		TopologySpreadConstraints:     spec.Placement.TopologySpreadConstraints,
		PriorityClassName:             spec.Placement.PriorityClassName,
	}
	if spec.RuntimeClassName != "" {
		pod.RuntimeClassName = &spec.RuntimeClassName
	}
	own := map[string]string{TemplateLabel: Digest(runner)}
	if hasStorage(spec) {
		own[storageLabel] = "true"
	}
	metadata := metav1.ObjectMeta{
		Labels:      labels.Merge(spec.PodMetadata.Labels, labels.Merge(Selector(runner), own)),
		Annotations: labels.Merge(spec.PodMetadata.Annotations, map[string]string{workload.ProtocolAnnotation: workload.Protocol}),
	}
	return corev1.PodTemplateSpec{ObjectMeta: metadata, Spec: pod}, nil
}

// PodFields returns the runner's spec without the fields that are known not to reach
// its pods. It starts from the whole spec, so that a new field cannot be forgotten.
func PodFields(runner *v1alpha1.ToolRunner) *v1alpha1.ToolRunnerSpec {
	spec := runner.Spec.DeepCopy()
	spec.Replicas, spec.Egress, spec.Workspace.IdleTimeout, spec.Workspace.MaxSessions = nil, nil, nil, 0
	spec.Import = nil
	if spec.Workspace.Storage != nil {
		spec.Workspace.Storage.Retain = nil
	}
	if spec.TLS != nil {
		spec.TLS.CABundle = ""
	}
	return spec
}

// Digest changes whenever the runner needs other pods.
func Digest(runner *v1alpha1.ToolRunner) string {
	data, _ := json.Marshal(PodFields(runner)) // Kubernetes' types always encode.
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

func hasStorage(spec *v1alpha1.ToolRunnerSpec) bool {
	return spec.Workspace.Storage != nil && !spec.SharesPods()
}

func resources(spec *v1alpha1.ToolRunnerSpec, limits []corev1.LimitRangeItem) corev1.ResourceRequirements {
	if spec.Resources != nil {
		return *spec.Resources
	}
	defaults := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("64Mi")},
		Limits:   corev1.ResourceList{},
	}
	if !spec.SharesPods() {
		// Otherwise one session could take its node's memory from all the others.
		defaults.Limits[corev1.ResourceMemory] = resource.MustParse("4Gi")
	}
	return workload.Fit(defaults, limits)
}

func podSecurity(spec *v1alpha1.ToolRunnerSpec, namespace workload.Namespace) *corev1.PodSecurityContext {
	user := cmp.Or(spec.RunAsUser, namespace.User, new(int64(workload.User)))
	return &corev1.PodSecurityContext{
		RunAsNonRoot: new(true), RunAsUser: user, RunAsGroup: user, FSGroup: cmp.Or(namespace.Group, namespace.User, user),
		// Otherwise each start walks the whole claim.
		FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
		SeccompProfile:      &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

func serveContainer(name string, spec *v1alpha1.ToolRunnerSpec, config string, settings workload.Settings) corev1.Container {
	// The kubelet would expand $(NAME) and $$ in a setup command or a header.
	c := settings.Container(runnerContainer, program, "serve", "--name", name, "--config", strings.ReplaceAll(config, "$", "$$"))
	c.Command = []string{podspec.RunnerProgram}
	if spec.Image != "" {
		c.Image, c.ImagePullPolicy = spec.Image, spec.ImagePullPolicy
	}
	// The image's own directory may be closed to our user, but a stdio server's command may depend on it.
	if spec.MCPServer == nil {
		c.WorkingDir = podspec.WorkspaceDir
	}
	c.Ports = []corev1.ContainerPort{{Name: PortName, ContainerPort: podspec.RunnerPort}}
	if spec.OnlyForwards() {
		c.Env = []corev1.EnvVar{workload.OneCore}
	}
	settings.Observe(&c)
	c.Env, c.EnvFrom = append(c.Env, spec.Env...), spec.EnvFrom
	if spec.TLS != nil {
		c.Args = append(c.Args, "--tls-dir", tlsDir)
	}
	// Both are patient, since a pod that is busy with a build can be slow to answer.
	c.ReadinessProbe = probe("/readyz", 1, 30)
	c.LivenessProbe = probe("/healthz", 20, 6)
	return c
}

func probe(route string, periodSeconds, failures int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: route, Port: intstr.FromString(PortName)}},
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
	sizeLimit := spec.Workspace.SizeLimit
	if sizeLimit == nil && !spec.SharesPods() {
		// Otherwise one session could fill its node's disk for all the others.
		sizeLimit = new(resource.MustParse("10Gi"))
	}
	workspace := emptyDir(workspaceVolume, sizeLimit)
	if storage := spec.Workspace.Storage; hasStorage(spec) {
		workspace.VolumeSource = corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: storage.StorageClassName,
				Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: storage.Size}},
			},
		}}}
	}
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
		{Volume: emptyDir("scratch", sizeLimit), path: scratchDir, writable: true},
		{Volume: emptyDir(stateVolume, nil), path: podspec.StateDir, writable: true},
	}
	if spec.Workspace.ClaimName != "" {
		all = append(all, mount{Volume: emptyDir("homes", nil), path: podspec.HomesDir, writable: true})
	}
	all = append(all, upstreamMounts(spec)...)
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

// upstreamMounts hold the credentials of the runner's servers, and an API's description.
func upstreamMounts(spec *v1alpha1.ToolRunnerSpec) (all []mount) {
	var files []corev1.VolumeProjection
	for _, file := range compile.SecretFiles(spec) {
		files = append(files, workload.SecretFile(file.SecretKey, path.Base(file.Path)))
	}
	if len(files) > 0 {
		all = append(all, mount{Volume: workload.Projected("headers", files...), path: podspec.UpstreamSecretsDir})
	}
	if api := spec.HTTP; api != nil && api.OpenAPI != nil && api.OpenAPI.ConfigMapKeyRef != nil {
		key := api.OpenAPI.ConfigMapKeyRef
		document := workload.Optional(key.Name)
		document[0].ConfigMap.Items = []corev1.KeyToPath{{Key: key.Key, Path: path.Base(podspec.OpenAPIFile)}}
		all = append(all, mount{Volume: workload.Projected("openapi", document...), path: path.Dir(podspec.OpenAPIFile)})
	}
	return all
}
