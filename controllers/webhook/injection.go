package webhook

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

const (
	gatewayContainer = v1alpha1.GatewayContainer
	// waitContainer stands in for the gateway in a pod that gets only the files.
	waitContainer  = "toolcrib-wait"
	gatewayProgram = "toolcrib-gateway"

	snapshotVolume = "toolcrib-snapshot"
	// credentialsVolume is mounted in the gateway alone.
	credentialsVolume = "toolcrib-credentials"

	tokenSeconds   = 3600
	defaultAccount = "default"

	// injectedAnnotation is the digest of the container and the volumes that a pod was given.
	injectedAnnotation = "toolcrib.dev/injected"
)

var (
	snapshotMount = corev1.VolumeMount{Name: snapshotVolume, MountPath: podspec.SnapshotDir, ReadOnly: true}
	snapshotEnv   = corev1.EnvVar{Name: "TOOLCRIB_SNAPSHOT", Value: podspec.SnapshotDir}
	urlEnv        = corev1.EnvVar{Name: "TOOLCRIB_URL", Value: "http://" + podspec.GatewayAddress}
)

// injection is what one pod gets.
type injection struct {
	// mountName is the policy's among the ConfigMaps of the pod's namespace.
	mountName  string
	view       string
	otherViews []string
	// container goes first among the init containers, and holds back all the others until the snapshot is there.
	container corev1.Container
	// useHook has the gateway hold them back with a hook instead of its probe. See finalContainer.
	useHook bool
	volumes []corev1.Volume
	// env is for each of the pod's own containers.
	env         []corev1.EnvVar
	pullSecrets []corev1.LocalObjectReference
}

func newInjection(pod *corev1.Pod, policy *v1alpha1.ToolTierPolicy, view string, settings workload.Settings, limits []corev1.LimitRangeItem) injection {
	mountName := owned.MountName(pod.Namespace, client.ObjectKeyFromObject(policy))
	add := injection{
		mountName:   mountName,
		view:        view,
		container:   settings.Container(waitContainer, gatewayProgram, "wait", "--files"),
		volumes:     []corev1.Volume{snapshotSources(mountName, view)},
		env:         []corev1.EnvVar{snapshotEnv},
		pullSecrets: settings.PullSecretsBeyond(pod.Spec.ImagePullSecrets),
	}
	if compile.GatewayEnabled(policy) {
		add.container = gateway(settings)
		add.volumes = append(add.volumes, credentials(policy, pod.Namespace))
		add.env = append(add.env, urlEnv)
	}
	add.container.VolumeMounts = append(add.container.VolumeMounts, snapshotMount)
	add.container.Resources = resources(pod, policy, limits)
	// A user is set only in a pod that runs as root, because some platforms assign one to each namespace.
	if shared := pod.Spec.SecurityContext; shared != nil && shared.RunAsUser != nil && *shared.RunAsUser == 0 {
		add.container.SecurityContext.RunAsUser = new(int64(workload.User))
	}
	return add
}

// addModels mounts the views of the pod's other models, and has our container wait for them too.
func (add *injection) addModels(others []compile.ViewRequest) {
	mount := add.volumes[0].Projected
	for _, other := range others {
		source := workload.Optional(v1alpha1.ViewConfigMapName(add.mountName, other.Name()))[0]
		for _, file := range snapshot.ViewFiles() {
			source.ConfigMap.Items = append(source.ConfigMap.Items, corev1.KeyToPath{Key: file, Path: snapshot.ModelFile(other.Model, file)})
		}
		mount.Sources, add.otherViews = append(mount.Sources, source), append(add.otherViews, other.Name())
		// Kubernetes would expand $(NAME) in an argument.
		add.container.Args = append(add.container.Args, "--other-model="+strings.ReplaceAll(other.Model, "$", "$$"))
	}
}

// Gateway returns the sidecar and the volumes of a pod that is in the policy's namespace, and has its default view and those of other models.
func Gateway(policy *v1alpha1.ToolTierPolicy, others []compile.ViewRequest, settings workload.Settings) (corev1.Container, []corev1.Volume) {
	add := injection{
		mountName: policy.Name, container: gateway(settings),
		volumes: []corev1.Volume{snapshotSources(policy.Name, compile.ViewRequest{}.Name()), credentials(policy, policy.Namespace)},
	}
	add.container.VolumeMounts = append(add.container.VolumeMounts, snapshotMount)
	add.addModels(others)
	return add.container, add.volumes
}

func (add injection) hasGateway() bool { return add.container.Name == gatewayContainer }

func (add injection) digest() string {
	// Kubernetes' types always encode.
	data, _ := json.Marshal(corev1.PodSpec{InitContainers: []corev1.Container{add.container}, Volumes: add.volumes})
	return catalog.Digest(data)
}

func gateway(settings workload.Settings) corev1.Container {
	c := settings.Container(gatewayContainer, gatewayProgram, "serve")
	c.Env = []corev1.EnvVar{workload.OneCore}
	settings.Observe(&c)
	// A native sidecar starts before the pod's containers, stops after them, and lets a Job complete.
	c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	c.VolumeMounts = []corev1.VolumeMount{{Name: credentialsVolume, MountPath: podspec.CredentialsDir, ReadOnly: true}}
	// The kubelet's HTTP probes cannot reach loopback. This one blocks, so it passes the moment it can.
	// It gives up before the kubelet does, so that the pod's event says what is missing.
	c.StartupProbe = &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{Exec: waitForGateway("25s")},
		PeriodSeconds:    1,
		TimeoutSeconds:   30,
		FailureThreshold: 120,
	}
	return c
}

func waitForGateway(timeout string) *corev1.ExecAction {
	return &corev1.ExecAction{Command: []string{workload.BinDir + gatewayProgram, "wait", "--timeout", timeout}}
}

// finalContainer is our container as the pod gets it. The choice between the probe and the hook
// is not in the digest, since a view can appear between two calls of the webhook for one pod.
//
// The kubelet acts on a pod at most once a second. It runs a postStart hook in the step that starts
// the gateway, while a probe costs a step of its own. But it refreshes no mount during a hook, so if
// the files are incomplete after all, the gateway exits, and finds them when it is restarted.
func (add injection) finalContainer() corev1.Container {
	c := add.container
	if add.useHook {
		c.Args = append(slices.Clip(c.Args), "--require-snapshot")
		c.StartupProbe, c.Lifecycle = nil, &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{Exec: waitForGateway("2m")}}
	}
	return c
}

func resources(pod *corev1.Pod, policy *v1alpha1.ToolTierPolicy, limits []corev1.LimitRangeItem) corev1.ResourceRequirements {
	if gateway := policy.Spec.Gateway; gateway != nil && gateway.Resources != nil {
		return *gateway.Resources
	}
	// A pod with a budget of its own is refused if its containers add up to more.
	if pod.Spec.Resources != nil {
		return corev1.ResourceRequirements{}
	}
	return workload.Fit(corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
		// A reload holds two catalogues at once, each of up to 10,000 tools.
		Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512Mi")},
	}, limits, pod.Spec.Containers...)
}

func snapshotSources(policy, view string) corev1.Volume {
	configMaps := append(owned.SlotNames(policy, snapshot.CatalogueSeries, snapshot.VectorSeries), v1alpha1.ViewConfigMapName(policy, view))
	return workload.Projected(snapshotVolume, workload.Optional(configMaps...)...)
}

func credentials(policy *v1alpha1.ToolTierPolicy, namespace string) corev1.Volume {
	sources := []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{
		Audience: call.AudiencePrefix + identity.Qualify(namespace, policy.Namespace, policy.Name), ExpirationSeconds: new(int64(tokenSeconds)), Path: podspec.TokenFile,
	}}}
	addKey := func(key *v1alpha1.SecretKey, file string) {
		if key != nil {
			source := workload.SecretFile(*key, podspec.KeysDir+"/"+file)
			// A missing key degrades discovery. It must not stop the agent, nor the token's renewal.
			source.Secret.Optional = new(true)
			sources = append(sources, source)
		}
	}
	// In another namespace, the policy could name any Secret of that team, and have it sent to an address of its choice.
	if discovery := policy.Spec.Discovery; discovery != nil && namespace == policy.Namespace {
		if discovery.Embeddings != nil {
			addKey(discovery.Embeddings.APIKey, snapshot.EmbeddingsKeyFile)
		}
		if discovery.DecisionModel != nil {
			addKey(discovery.DecisionModel.APIKey, snapshot.DecisionModelKeyFile)
		}
	}
	return workload.Projected(credentialsVolume, sources...)
}
