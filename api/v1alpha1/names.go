package v1alpha1

// What a pod carries to opt in.
const (
	PolicyLabel = "toolcrib.dev/policy"
	// PolicyNamespaceAnnotation says where the policy is, if not in the pod's own namespace.
	PolicyNamespaceAnnotation = "toolcrib.dev/policy-namespace"
	ModelAnnotation           = "toolcrib.dev/model"
	ContextWindowAnnotation   = "toolcrib.dev/context-window"
	FormatAnnotation          = "toolcrib.dev/format"
	// OtherModelsAnnotation names, with commas between them, the further models that a pod uses.
	OtherModelsAnnotation = "toolcrib.dev/other-models"
)

// What the operator puts on the objects that it makes or touches.
const (
	ManagedByLabel = "app.kubernetes.io/managed-by"
	OperatorName   = "toolcrib"
	// RunnerLabel names the ToolRunner that an object belongs to.
	RunnerLabel = "toolcrib.dev/runner"
	// SessionLabel names the ToolSession that has a runner pod to itself.
	SessionLabel = "toolcrib.dev/session"
	// ViewAnnotation names the view that the webhook mounted in a pod.
	ViewAnnotation = "toolcrib.dev/view"
	// OtherViewsAnnotation names, with commas between them, the views that it mounted for the pod's other models.
	OtherViewsAnnotation = "toolcrib.dev/other-views"
	// ToolsAnnotation is how many tools a runner's grants hold.
	ToolsAnnotation = "toolcrib.dev/tools"
	// RefreshAnnotation is changed to make the kubelet refresh a pod's mounts at once.
	RefreshAnnotation = "toolcrib.dev/refresh"
)

// GatewayContainer is the name of the sidecar in an agent pod.
const GatewayContainer = "toolcrib-gateway"

// ProviderKeyLabel marks the Secrets that the operator may read.
const ProviderKeyLabel = "toolcrib.dev/provider-key"

// The names below join their parts with dots, which policy and runner names
// cannot hold, so no two owners can claim one name.

// ViewConfigMapName names the ConfigMap of one of a policy's views.
func ViewConfigMapName(policy, view string) string { return "toolcrib." + policy + ".view." + view }

// SlotConfigMapName names the ConfigMap of a policy's or a runner's slot, such as "catalogue-0".
func SlotConfigMapName(owner, slot string) string { return "toolcrib." + owner + "." + slot }

// RunnerWorkloadName names a runner's Deployment, Service and NetworkPolicy.
func RunnerWorkloadName(runner string) string { return "toolcrib-runner-" + runner }

// MaxViews is the most views that a policy has, and that its status can list.
const MaxViews = 64
