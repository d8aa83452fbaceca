package runner

import (
	"os"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/runner/process"
)

// UserName is what a runner's pod calls its user, whose number the image may not know.
const UserName = "toolcrib"

// PodEnvironment is what commands start from in a runner's pod.
func PodEnvironment() []string {
	_, err := os.Stat(podspec.ServiceAccountToken)
	return append(environment(func(name string) bool { return passesInPod(name, err == nil) }), "USER="+UserName, "LOGNAME="+UserName)
}

// UserEnvironment is what commands start from on a user's own machine.
func UserEnvironment() []string { return environment(passesLocally) }

// environment returns NAME=value pairs, of which the last of a name counts.
func environment(passes func(name string) bool) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !passes(name)
	})
	return slices.Concat([]string{"PATH=" + process.SearchPath(nil)}, process.Unattended, inherited)
}

// passesInPod lets through the image's variables and the declared ones, which
// is all of a container's but those of Kubernetes and of this program.
func passesInPod(name string, hasToken bool) bool {
	switch name {
	case "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT":
		// A client finds the API server by these.
		return hasToken
	case "HOSTNAME", "POD_NAME":
		return false
	}
	return !hasAnyPrefix(name, "KUBERNETES_SERVICE_", "KUBERNETES_PORT", "TOOLCRIB_", "OTEL_")
}

// localVariables say where a user's programs and network are. A shell also
// holds API keys and agent sockets, which a model's command must not inherit.
var localVariables = strings.Fields(`
	PATH HOME USER LOGNAME LANG LANGUAGE TZ
	HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE
	XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME
	GOROOT GOPATH GOCACHE GOMODCACHE JAVA_HOME CARGO_HOME RUSTUP_HOME VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT NVM_DIR`)

func passesLocally(name string) bool {
	return slices.Contains(localVariables, name) || strings.HasPrefix(name, "LC_")
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
