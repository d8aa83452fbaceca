//go:build e2e

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// The manifests are JSON or flow-style YAML, so that they nest without indenting.

func resource(kind, name, spec string) string {
	return fmt.Sprintf("apiVersion: toolcrib.dev/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}", kind, name, spec)
}

// shellToolset is a Shell tool, its runner and a policy, the last two named coding.
func shellToolset(runnerSpec string) []string {
	return []string{
		resource("ToolRunner", "coding", `image: "busybox:stable", `+runnerSpec),
		resource("Tool", "shell", "priority: Critical, run: {runner: coding, builtin: Shell}"),
		resource("ToolTierPolicy", "coding", "selector: {}"),
	}
}

const optIn = "labels: {toolcrib.dev/policy: coding}"

// podSpec is the inside of the spec of a plain pod that runs a script.
func podSpec(script, containerFields string) string {
	return fmt.Sprintf(`terminationGracePeriodSeconds: 1,
  securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}},
  containers: [{name: agent, image: "busybox:stable", command: [sh, -c, %q],
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}, %s}]`, script, containerFields)
}

func podManifest(name, metadata, spec string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s, %s}\nspec: {%s}", name, metadata, spec)
}

func idlePod(name, metadata string) string {
	return podManifest(name, metadata, podSpec("sleep 3600", ""))
}

// pod is a container in which the test runs commands.
type pod struct {
	ns   namespace
	name string
	// session is what its calls name. It is empty for the pod's own.
	session string
}

func (ns namespace) pod(name string) pod { return pod{ns: ns, name: name} }

func (p pod) in(session string) pod {
	p.session = session
	return p
}

// startAgents applies a toolset and an opted-in pod for each name, and waits for them all.
func (ns namespace) startAgents(toolset []string, names ...string) []pod {
	ns.Helper()
	ns.apply(toolset...)
	agents := make([]pod, len(names))
	for i, name := range names {
		ns.apply(idlePod(name, optIn))
		agents[i] = ns.pod(name)
	}
	ns.awaitReady("toolrunners", "--all")
	ns.awaitReady(append([]string{"pods"}, names...)...)
	return agents
}

// pods lists those that have the labels and are not being deleted.
func (ns namespace) pods(selector string) []pod {
	ns.Helper()
	var pods []pod
	for name := range strings.FieldsSeq(ns.kubectl("get", "pods", "-l", selector, "-o",
		`go-template={{range .items}}{{if not .metadata.deletionTimestamp}}{{.metadata.name}} {{end}}{{end}}`)) {
		pods = append(pods, ns.pod(name))
	}
	return pods
}

// spares lists the pods of the Deployment of the runner named coding.
func (ns namespace) spares() []pod {
	ns.Helper()
	return ns.pods(v1alpha1.RunnerLabel + "=coding,!" + v1alpha1.SessionLabel)
}

// toolSession returns the resource that stands for the session of the pod's calls, which is empty if there is none.
func (p pod) toolSession() v1alpha1.ToolSession {
	p.ns.Helper()
	for _, s := range decode[v1alpha1.ToolSessionList](p.ns, p.ns.kubectl("get", "toolsessions", "-o", "json")).Items {
		if s.Spec.Name == p.session && (p.session != "" || s.Spec.AgentName == p.name) {
			return s
		}
	}
	return v1alpha1.ToolSession{}
}

// runner returns the pod that has served the pod's calls.
func (p pod) runner() pod {
	p.ns.Helper()
	return p.ns.pod(p.toolSession().Status.PodName)
}

// install copies a program from this package's directory of that name to the pod's /tmp.
func (p pod) install(name string) {
	p.ns.Helper()
	program := filepath.Join(p.ns.TempDir(), name)
	p.ns.must(run("", "env", "GOOS=linux", "CGO_ENABLED=0", "go", "build", "-trimpath", "-ldflags", "-s -w", "-o", program, "./test/e2e/"+name))
	p.ns.kubectl("cp", program, p.name+":/tmp/"+name, "-c", "agent")
}

// try runs a script, whose arguments are $1 and so on.
func (p pod) try(script string, args ...string) (string, error) {
	return p.ns.try(append([]string{"exec", p.name, "--", "sh", "-c", script, "sh"}, args...)...)
}

func (p pod) sh(script string, args ...string) string {
	p.ns.Helper()
	return p.ns.must(p.try(script, args...))
}

// refreshMounts hurries the kubelet, for a change that the operator does not hurry.
func (p pod) refreshMounts() {
	p.ns.Helper()
	p.ns.kubectl("annotate", "--overwrite", "pod/"+p.name, "e2e/refresh="+rand.Text())
}

func (p pod) manifest() snapshot.Manifest {
	p.ns.Helper()
	return decode[snapshot.Manifest](p.ns, p.sh("cat /var/run/toolcrib/manifest.json"))
}

type reply struct {
	Text    string
	IsError bool
	Status  call.Status
	Result  string
}

func (p pod) tryCall(tool, arguments string) (reply, error) {
	var r reply
	out, err := p.try(`wget -qO- --post-data "$1" "$TOOLCRIB_URL/v1/call${2:+?session=$2}"`, fmt.Sprintf(`{"name": %q, "arguments": %s}`, tool, arguments), p.session)
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal([]byte(out), &r); err != nil {
		return r, err
	}
	return r, nil
}

func (p pod) call(tool, arguments string) reply {
	p.ns.Helper()
	r, err := p.tryCall(tool, arguments)
	p.ns.must("", err)
	return r
}

// succeeds makes a call that may not be served yet, and checks that its text holds a fragment.
func (p pod) succeeds(tool, arguments, fragment string) error {
	r, err := p.tryCall(tool, arguments)
	if err != nil {
		return err
	}
	return r.is(call.OK, fragment)
}

// request returns the gateway's whole reply, since wget keeps the body of an error to itself.
func (p pod) request(method, route, body string) string {
	p.ns.Helper()
	if p.session != "" {
		route += "?session=" + p.session
	}
	return p.sh(`printf '%s' "$1" >/tmp/request.$$; nc 127.0.0.1 7420 -e sh -c "cat /tmp/request.$$; cat >/tmp/reply.$$"; cat /tmp/reply.$$`,
		fmt.Sprintf("%s %s HTTP/1.0\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n%s", method, route, len(body), body))
}

// refusal makes a call, and checks that the reply holds each fragment.
func (p pod) refusal(fragments ...string) error {
	p.ns.Helper()
	return contains(p.request("POST", "/v1/call", `{"name": "shell", "arguments": {"command": "true"}}`), fragments...)
}

func shellArguments(command string) string { return fmt.Sprintf(`{"command": %q}`, command) }

// shell runs a command in the runner, through the pod's gateway.
func (p pod) shell(command string) reply {
	p.ns.Helper()
	return p.call("shell", shellArguments(command))
}

// is checks a reply's status, and that its text holds a fragment.
func (r reply) is(status call.Status, fragment string) error {
	if r.Status != status || r.IsError != (status != call.OK) || !strings.Contains(r.Text, fragment) {
		return fmt.Errorf("got %+v, want status %s and %q in the text", r, status, fragment)
	}
	return nil
}
