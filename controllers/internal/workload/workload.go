// Package workload holds what agent pods and runner pods have in common: the
// containers that run Toolcrib's own image.
package workload

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// BinDir is where Toolcrib's image keeps its programs.
const BinDir = "/usr/local/bin/"

// User is the user of Toolcrib's image, and the default one of runners.
const User = 65532

// MetricsPortName is the port that the chart's monitors scrape, in both kinds of pod.
const MetricsPortName = "toolcrib-prom"

// ProtocolAnnotation is on agents' and runners' pods. Its value, Protocol, changes
// whenever the gateways and runners of a release cannot talk to those of the last.
const (
	ProtocolAnnotation = "toolcrib.dev/protocol"
	Protocol           = "2"
)

// Settings are the installer's choices for the gateways or for the runners.
type Settings struct {
	// Image is Toolcrib's own.
	Image      string
	PullPolicy corev1.PullPolicy
	// PullSecrets must exist in each pod's own namespace.
	PullSecrets []string
	// Env is for the serving container, such as OpenTelemetry's variables.
	Env []corev1.EnvVar
	// MetricsPort is not served when 0.
	MetricsPort int32
}

// Container runs one of Toolcrib's programs, within the restricted Pod Security level.
func (s Settings) Container(name, program string, args ...string) corev1.Container {
	return corev1.Container{
		Name:                     name,
		Image:                    s.Image,
		ImagePullPolicy:          s.PullPolicy,
		Command:                  []string{BinDir + program},
		Args:                     args,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

// Observe gives a serving container its pod's name, and the installer's metrics and tracing.
func (s Settings) Observe(c *corev1.Container) {
	c.Env = append(c.Env, corev1.EnvVar{Name: "POD_NAME", ValueFrom: &corev1.EnvVarSource{
		FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"},
	}})
	c.Env = append(c.Env, s.Env...)
	if s.MetricsPort != 0 {
		c.Args = append(c.Args, "--metrics-listen", ":"+strconv.Itoa(int(s.MetricsPort)))
		c.Ports = append(c.Ports, corev1.ContainerPort{Name: MetricsPortName, ContainerPort: s.MetricsPort})
	}
}

// PullSecretsBeyond returns the pull secrets that a pod needs besides those that it has.
func (s Settings) PullSecretsBeyond(has []corev1.LocalObjectReference) []corev1.LocalObjectReference {
	var missing []corev1.LocalObjectReference
	for _, name := range s.PullSecrets {
		if secret := (corev1.LocalObjectReference{Name: name}); !slices.Contains(has, secret) {
			missing = append(missing, secret)
		}
	}
	return missing
}

// Optional projects ConfigMaps that may be missing. A required one would
// delay the pod's start, and freeze the whole volume if it were deleted.
func Optional(configMaps ...string) []corev1.VolumeProjection {
	sources := make([]corev1.VolumeProjection, len(configMaps))
	for i, name := range configMaps {
		sources[i].ConfigMap = &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: name}, Optional: new(true)}
	}
	return sources
}

// SecretFile projects one key of a Secret to a path.
func SecretFile(key v1alpha1.SecretKey, path string) corev1.VolumeProjection {
	return corev1.VolumeProjection{Secret: &corev1.SecretProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: key.Name},
		Items:                []corev1.KeyToPath{{Key: key.Key, Path: path}},
	}}
}

// Projected is one volume made of sources.
func Projected(name string, sources ...corev1.VolumeProjection) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		Projected: &corev1.ProjectedVolumeSource{Sources: sources},
	}}
}

// OneCore is for a program that only passes calls on. One core passes thousands a second, and
// each call sooner than several do, which wake threads that find nothing to do.
var OneCore = corev1.EnvVar{Name: "GOMAXPROCS", Value: "1"}
