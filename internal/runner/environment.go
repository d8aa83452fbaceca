package runner

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// serviceAccountToken is there only when the ToolRunner names an account.
const serviceAccountToken = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// environment is a list of NAME=value, in which the last of a name counts.
type environment []string

func (e environment) with(variables ...string) environment { return slices.Concat(e, variables) }

func (e environment) get(name string) string {
	for _, variable := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// commandEnvironment is what every command starts from.
func commandEnvironment(o Options) environment {
	passes := passesLocally
	if o.LocalWorkspace == "" {
		_, err := os.Stat(serviceAccountToken)
		passes = func(name string) bool { return passesInPod(name, err == nil) }
	}
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !passes(name)
	})
	return environment{defaultPath}.with(inherited...).with(o.Env...)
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

// preferredShell is bash where there is one, because that is what models write.
func (e environment) preferredShell() string {
	for _, dir := range filepath.SplitList(e.get("PATH")) {
		if bash, err := exec.LookPath(filepath.Join(dir, "bash")); err == nil && filepath.IsAbs(dir) {
			return bash
		}
	}
	return "sh"
}
