package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ToolRunner is a set of pods in which tools run, apart from the agents that call them.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:resource:categories=toolcrib
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Replicas",type=integer,JSONPath=`.status.readyReplicas`,description="Ready replicas"
// +kubebuilder:printcolumn:name="Tools",type=integer,JSONPath=`.status.tools`
// +kubebuilder:printcolumn:name="Held",type=integer,JSONPath=`.status.import.held`,description="Changes that wait for review"
// +kubebuilder:printcolumn:name="Image",type=string,JSONPath=`.spec.image`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",message="name a runner with at most 40 characters and no dot"
type ToolRunner struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec describes the pods and their limits.
	Spec ToolRunnerSpec `json:"spec"`

	// status says how many pods are ready.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status ToolRunnerStatus `json:"status,omitzero"`
}

// ToolRunnerSpec describes a runner's pods. They pass the restricted Pod Security level.
//
// +kubebuilder:validation:XValidation:rule="has(self.image) || (has(self.mcpServer) ? has(self.mcpServer.url) : has(self.http))",message="set image: only a runner with mcpServer.url or http needs none"
// +kubebuilder:validation:XValidation:rule="has(self.serviceAccountName) || !has(self.http) || !has(self.http.serviceAccountToken) || !self.http.serviceAccountToken",message="set serviceAccountName: http.serviceAccountToken sends its token"
// +kubebuilder:validation:XValidation:rule="!has(self.__import__) || has(self.mcpServer) || (has(self.http) && has(self.http.openapi))",message="import needs a source: set mcpServer, or http.openapi"
type ToolRunnerSpec struct {
	// image holds the programs that the tools run. It needs nothing of
	// Toolcrib's: an init container copies the static runner in.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Image string `json:"image,omitempty"`

	// imagePullPolicy is the container's, with Kubernetes' default.
	// +optional
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`

	// imagePullSecrets are the pod's.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// replicas is the number of spare pods, kept ready for new sessions. With the
	// scope Shared, or if the runner only passes calls to URLs, it is the number of pods that serve.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:default=1
	Replicas *int32 `json:"replicas,omitempty"`

	// podMetadata is added to the pods.
	// +optional
	PodMetadata PodMetadata `json:"podMetadata,omitzero"`

	// limits bound each call, and how many run at once. Running sessions follow an edit. timeout,
	// keepOutput and killAfterOutput are both the defaults and the ceilings for a Tool's own.
	// +optional
	Limits RunnerLimits `json:"limits,omitzero"`

	// workspace says where tools run, and who shares that place.
	// +optional
	Workspace Workspace `json:"workspace,omitzero"`

	// mcpServer makes this runner serve an MCP server's tools. With a url, it runs no commands.
	// +optional
	MCPServer *MCPServer `json:"mcpServer,omitempty"`

	// http makes this runner serve a REST API's tools. With no image, it runs no commands.
	// +optional
	HTTP *HTTPServer `json:"http,omitempty"`

	// import makes a Tool of each of the server's tools, and keeps them up to date.
	// +optional
	Import *Import `json:"import,omitempty"`

	// resources are the container's requests and limits. Without them, a pod that a session has to itself may use 4Gi of memory.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`

	// env is added to the image's environment, for every command.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	Env []corev1.EnvVar `json:"env,omitempty"`

	// envFrom adds whole Secrets and ConfigMaps to that environment.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`

	// mounts are Secrets and ConfigMaps that every command can read.
	// +optional
	// +listType=map
	// +listMapKey=mountPath
	// +kubebuilder:validation:MaxItems=32
	Mounts []Mount `json:"mounts,omitempty"`

	// runAsUser is the user and group of every process. It defaults to 65532, whatever the image's user.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	RunAsUser *int64 `json:"runAsUser,omitempty"`

	// serviceAccountName gives every command this account's token. Without it, the pod has no token.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// runtimeClassName selects a sandboxed runtime, such as gVisor.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	RuntimeClassName string `json:"runtimeClassName,omitempty"`

	// placement says which nodes the pods run on.
	// +optional
	Placement Placement `json:"placement,omitzero"`

	// egress limits where commands may connect. Without it, they reach anything but
	// the clouds' metadata addresses.
	// +optional
	Egress *Egress `json:"egress,omitempty"`

	// tls is a certificate of your own. Without it, calls are encrypted with a key that each pod makes for itself.
	// +optional
	TLS *RunnerTLS `json:"tls,omitempty"`
}

// RunnerLimits bound a runner's calls.
type RunnerLimits struct {
	CallLimits `json:",inline"`

	// concurrency is how many calls one pod runs at once. More wait in a fair, bounded queue. It defaults to 16.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1024
	Concurrency int32 `json:"concurrency,omitempty"`

	// memory ends a command whose processes together hold more than this. It defaults to three quarters
	// of the container's memory limit, or of the machine's memory.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int || !self.endsWith('m')",message="a small m means thousandths of a byte: write Mi, as in 16Mi"
	Memory *resource.Quantity `json:"memory,omitempty"`

	// processes ends a command that has more processes than this at once, not counting threads.
	// It defaults to 512, or to half of the cgroup's pids.max if that is less.
	// +optional
	// +kubebuilder:validation:Minimum=1
	Processes int32 `json:"processes,omitempty"`

	// jobs is how many jobs one session may have running. It defaults to 8.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=128
	Jobs int32 `json:"jobs,omitempty"`

	// jobTimeout ends a job. For the Start and Job builtins it takes the place of timeout. It defaults to 1h.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) > duration('0s')",message="write a positive duration with a unit, such as 30s or 10m"
	JobTimeout *metav1.Duration `json:"jobTimeout,omitempty"`
}

// PodMetadata is added to a runner's pods.
type PodMetadata struct {
	// labels cannot be Toolcrib's own.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="self.all(key, !key.startsWith('toolcrib.dev/') && key != 'app.kubernetes.io/managed-by' && key != 'pod-template-hash')",message="remove the labels that start with toolcrib.dev/, app.kubernetes.io/managed-by and pod-template-hash: they are the operator's"
	Labels map[string]string `json:"labels,omitempty"`

	// annotations are the pods'.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Annotations map[string]string `json:"annotations,omitempty"`
}

// The scopes of a workspace.
const (
	ScopeSession = "Session"
	ScopePod     = "Pod"
	ScopeShared  = "Shared"
)

// Workspace is where a runner's tools work.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.claimName) && has(self.sizeLimit))",message="remove sizeLimit: a claim has its own size"
// +kubebuilder:validation:XValidation:rule="!has(self.storage) || !(has(self.claimName) || has(self.sizeLimit))",message="remove claimName and sizeLimit: with storage, each session has a volume of its own"
// +kubebuilder:validation:XValidation:rule="!has(self.storage) || !has(self.scope) || self.scope != 'Shared'",message="use claimName for a Shared workspace: storage is a volume for each session"
type Workspace struct {
	// scope is Session, for a pod that each session has to itself; Pod, for one
	// that all the sessions of an agent's pod share; or Shared, for pods that
	// everyone shares. It defaults to Shared with claimName, and to Session without.
	// +optional
	// +kubebuilder:validation:Enum=Session;Pod;Shared
	Scope string `json:"scope,omitempty"`

	// idleTimeout ends a named session that has had no call for this long, or
	// with storage suspends it. It defaults to 1h.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="write a duration of at least a second, such as 30m"
	IdleTimeout *metav1.Duration `json:"idleTimeout,omitempty"`

	// maxSessions is how many named sessions may have a pod at once. One more is
	// told that the runner is busy. It defaults to 100, or to 10,000 where sessions share pods.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MaxSessions int32 `json:"maxSessions,omitempty"`

	// setupAhead runs setup in spare pods, for a slow install that does not go out of date.
	// +optional
	SetupAhead bool `json:"setupAhead,omitempty"`

	// storage gives each session a volume, which keeps its files and HOME while it has no pod.
	// +optional
	Storage *Storage `json:"storage,omitempty"`

	// setup is a command that prepares each new directory. If it fails, the call
	// says so and the next one tries again.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=16384
	Setup []string `json:"setup,omitempty"`

	// claimName is a PersistentVolumeClaim that holds the directories. Without
	// it or storage, they last as long as the runner's pod.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ClaimName string `json:"claimName,omitempty"`

	// sizeLimit bounds a pod's workspace and HOME together, and apart from them its
	// /tmp. Past it, the kubelet evicts the pod. It defaults to 10Gi for a pod that a session has to itself.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int || !self.endsWith('m')",message="a small m means thousandths of a byte: write Mi, as in 16Mi"
	SizeLimit *resource.Quantity `json:"sizeLimit,omitempty"`
}

// Storage is the volume that each session gets.
type Storage struct {
	// size is the volume's.
	// +kubebuilder:validation:XValidation:rule="type(self) == int || !self.endsWith('m')",message="a small m means thousandths of a byte: write Mi, as in 16Mi"
	Size resource.Quantity `json:"size"`

	// storageClassName defaults to the cluster's default class.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	StorageClassName *string `json:"storageClassName,omitempty"`

	// retain is how long after a named session's last call its volume is kept. It defaults to 168h.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="write a duration of at least a second, such as 72h"
	Retain *metav1.Duration `json:"retain,omitempty"`
}

// MCPServer is the MCP server behind a runner.
//
// +kubebuilder:validation:XValidation:rule="has(self.command) != has(self.url)",message="set command for a stdio server, or url for an HTTP one"
// +kubebuilder:validation:XValidation:rule="!has(self.headers) || has(self.url)",message="headers need a url: give a stdio server its credentials in env"
// +kubebuilder:validation:XValidation:rule="!(has(self.caBundle) || has(self.oauth)) || has(self.url)",message="caBundle and oauth need a url"
type MCPServer struct {
	// command starts a stdio server in the runner's image. It is started again when it dies.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=16384
	Command []string `json:"command,omitempty"`

	// url is a streamable HTTP server's endpoint.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@]+(/.*)?$')",message="write an http or https URL with no user or password: put credentials in headers"
	URL string `json:"url,omitempty"`

	// headers are sent with each request.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Headers []Header `json:"headers,omitempty"`

	UpstreamAuth `json:",inline"`
}

// Header is an HTTP header: value, followed by the Secret's value if there is one.
//
// +kubebuilder:validation:XValidation:rule="has(self.value) || has(self.secretKeyRef)",message="set value, secretKeyRef or both"
type Header struct {
	// name is the header's name.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_-]+$`
	Name string `json:"name"`

	// value is the header's value, or its start, such as "Bearer ".
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Value string `json:"value,omitempty"`

	// secretKeyRef holds the rest of the value, and is followed as it rotates.
	// +optional
	SecretKeyRef *SecretKey `json:"secretKeyRef,omitempty"`
}

// Mount is a read-only directory in the runner.
//
// +kubebuilder:validation:XValidation:rule="has(self.secretName) != has(self.configMapName)",message="set secretName or configMapName"
type Mount struct {
	// mountPath is the directory's absolute path.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^/.+`
	// +kubebuilder:validation:XValidation:rule="!self.matches('^/(workspace(/.*)?|tmp/?|(var/)?run/toolcrib-.*)$')",message="choose another mountPath: /workspace, /tmp and /var/run/toolcrib-* are the runner's own"
	MountPath string `json:"mountPath"`

	// secretName is the Secret whose keys become files.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	SecretName string `json:"secretName,omitempty"`

	// configMapName is the ConfigMap whose keys become files.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ConfigMapName string `json:"configMapName,omitempty"`
}

// Placement holds a pod's scheduling fields.
type Placement struct {
	// nodeSelector is the pod's.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// tolerations are the pod's.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// topologySpreadConstraints are the pod's.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`

	// priorityClassName is the pod's.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	PriorityClassName string `json:"priorityClassName,omitempty"`
}

// Egress is what the runner's NetworkPolicy lets out, besides DNS.
type Egress struct {
	// rules are the destinations allowed. With none, only DNS is.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Rules []networkingv1.NetworkPolicyEgressRule `json:"rules,omitempty"`
}

// RunnerTLS is a runner's certificate.
type RunnerTLS struct {
	// secretName is a Secret with tls.crt and tls.key, valid for
	// toolcrib-runner-<name>.<namespace>.svc. It is followed as it rotates.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	SecretName string `json:"secretName"`

	// caBundle is the PEM that gateways trust for this runner. Without it, they
	// trust the public authorities.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	CABundle string `json:"caBundle,omitempty"`
}

// ToolRunnerStatus is the state of a runner's pods.
type ToolRunnerStatus struct {
	CommonStatus `json:",inline"`

	// replicas is how many pods exist, apart from those that sessions have to themselves.
	// +optional
	Replicas int32 `json:"replicas"`

	// readyReplicas is how many are ready.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`

	// selector picks the pods, for autoscalers.
	// +optional
	Selector string `json:"selector,omitempty"`

	// tools is how many tools are granted on this runner.
	// +optional
	Tools int32 `json:"tools"`

	// import is what came of spec.import.
	// +optional
	Import *ImportStatus `json:"import,omitempty"`

	// missingTools are those that a Tool's run.mcp.tool names, and that the server does not list.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2048
	MissingTools []string `json:"missingTools,omitempty"`
}

// ToolRunnerList is a list of ToolRunners.
// +kubebuilder:object:root=true
type ToolRunnerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ToolRunner `json:"items"`
}
