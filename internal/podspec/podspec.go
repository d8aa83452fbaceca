// Package podspec holds the ports and paths that the operator gives a pod, and
// that the programs in it expect by default.
package podspec

// In an agent's pod.
const (
	GatewayPort    = 7420
	GatewayAddress = "127.0.0.1:7420"
	SnapshotDir    = "/var/run/toolcrib"
	// CredentialsDir is mounted in the gateway alone. It holds TokenFile and KeysDir.
	CredentialsDir = "/var/run/toolcrib-gateway"
	TokenFile      = "token"
	KeysDir        = "keys"
)

// In a runner's pod.
const (
	RunnerPort = 7421
	GrantsDir  = "/var/run/toolcrib-runner"
	// SecretsDir holds the runner's own Secrets, as opposed to those mounted for commands.
	SecretsDir = "/var/run/toolcrib-secrets"
	// UpstreamSecretsDir holds the credentials of the servers that it calls.
	UpstreamSecretsDir = SecretsDir + "/headers"
	// OpenAPIFile is the document that a ConfigMap holds.
	OpenAPIFile = "/var/run/toolcrib-openapi/document"
	// ServiceAccountToken and ClusterCA are there only when the ToolRunner names an account.
	ServiceAccountToken = "/var/run/secrets/kubernetes.io/serviceaccount/token"
	ClusterCA           = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"
	// StateDir holds the pod's key, and what must outlast a restart of its container.
	StateDir     = "/var/run/toolcrib-state"
	HomesDir     = "/var/run/toolcrib-homes"
	WorkspaceDir = "/workspace"
)

// UserFiles are in StateDir, and are mounted over those of the same names in /etc.
var UserFiles = []string{"passwd", "group"}

// The serving container of a runner's pod, and its program.
const (
	RunnerContainer = "runner"
	RunnerBinDir    = "/var/run/toolcrib-bin"
	RunnerProgram   = RunnerBinDir + "/toolcrib-runner"
)
