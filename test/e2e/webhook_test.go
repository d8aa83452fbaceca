//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
)

// verifySnapshot fails unless every file that the manifest names is there, with its digest.
const verifySnapshot = `set -e; cd /var/run/toolcrib; grep -q shell tools.json; ` +
	`sed -n 's/^ *"\([^"]*\.[a-z]*\)": "sha256:\([0-9a-f]*\)".*/\2  \1/p' manifest.json | sha256sum -c`

const callShell = `wget -qO- --post-data '{"name":"shell","arguments":{"command":"true"}}' $TOOLCRIB_URL/v1/call | grep '"ok"'`

func workload(apiVersion, kind, name, spec, metadata, pod string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s,\n  template: {metadata: {%s}, spec: {%s}}}",
		apiVersion, kind, name, spec, metadata, pod)
}

func TestWorkloadsOfEachKindGetTools(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.startAgents(shellToolset(""), "first")
	// Their pods are ready only once a call has worked.
	calling := podSpec(callShell+" && sleep 3600", "readinessProbe: {exec: {command: [pidof, sleep]}, periodSeconds: 1}")
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		name := strings.ToLower(kind)
		ns.apply(workload("apps/v1", kind, name, "selector: {matchLabels: {app: "+name+"}}",
			"labels: {toolcrib.dev/policy: coding, app: "+name+"}", calling))
	}
	ns.apply(workload("batch/v1", "Job", "job", "backoffLimit: 0", optIn, "restartPolicy: Never, "+podSpec(callShell, "")))
	ns.kubectl("rollout", "status", "deployment/deployment", "--timeout="+patience.String())
	ns.kubectl("rollout", "status", "statefulset/statefulset", "--timeout="+patience.String())
	ns.kubectl("wait", "job/job", "--for=condition=Complete", "--timeout="+patience.String())
}

// It has the node to itself, being the heaviest test.
func TestFiftyJobPodsEachFindACompleteSnapshot(t *testing.T) {
	ns := newNamespace(t)
	ns.apply(shellToolset("replicas: 0")...)
	// No view exists yet for this window when the first pods are made.
	ns.apply(workload("batch/v1", "Job", "fifty", "parallelism: 50, completions: 50, backoffLimit: 0",
		optIn+`, annotations: {toolcrib.dev/context-window: "33333"}`, "restartPolicy: Never, "+podSpec(verifySnapshot, "")))
	ns.eventually("the job to end", func() error {
		if failed := ns.field("job/fifty", ".status.failed"); failed != "" {
			t.Fatalf("%s pods started without a complete snapshot", failed)
		}
		return equal(ns.field("job/fifty", ".status.succeeded"), "50")
	})
}

// The webhook takes a stranger's ConfigMap for the view, so the gateway's hook finds the mount incomplete.
func TestAnAgentIsHeldBackWhenItsHookFindsNoSnapshot(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.apply(shellToolset("replicas: 0")...)
	view := v1alpha1.ViewConfigMapName("coding", compile.ViewRequest{Model: "gpt-4o"}.Name())
	ns.kubectl("create", "configmap", view)
	ns.apply(podManifest("agent", optIn+", annotations: {toolcrib.dev/model: gpt-4o}", "restartPolicy: Never, "+podSpec(verifySnapshot, "")))
	ns.eventually("the gateway to give up", func() error {
		return contains(ns.field("pod/agent", ".status.initContainerStatuses[0]"), "cannot start without a snapshot")
	})
	ns.check("the agent", equal(ns.field("pod/agent", ".status.containerStatuses[0].state.waiting.reason"), "PodInitializing"))
	ns.kubectl("delete", "configmap", view)
	ns.eventually("the agent to succeed", func() error { return equal(ns.field("pod/agent", ".status.phase"), "Succeeded") })
}

func TestFilesWithoutTheGatewayOrTheWebhook(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	filesOnly := ns.startAgents(append(shellToolset("")[:2],
		resource("ToolTierPolicy", "coding", "selector: {}, gateway: {enabled: false}")), "files-only")[0]
	filesOnly.sh(verifySnapshot)
	ns.check("TOOLCRIB_URL", equal(filesOnly.sh(`echo "${TOOLCRIB_URL-unset}"`), "unset"))
	ns.check("running sidecars", equal(ns.field("pod/files-only", ".status.initContainerStatuses[*].state.running"), ""))

	ns.apply(podManifest("by-hand", "", podSpec("sleep 3600", "volumeMounts: [{name: view, mountPath: /tools}]")+
		fmt.Sprintf(", volumes: [{name: view, configMap: {name: %s}}]", v1alpha1.ViewConfigMapName("coding", "default"))))
	ns.awaitReady("pod/by-hand")
	ns.check("the view mounted by hand", equal(ns.pod("by-hand").sh("cat /tools/tools.json"), filesOnly.sh("cat /var/run/toolcrib/tools.json")))
}

func TestWebhookRefusalsNameTheFix(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce-")
	ns.apply(resource("ToolTierPolicy", "coding", "selector: {}"))
	for names, manifest := range map[string]string{
		"absent":                         idlePod("agent", "labels: {toolcrib.dev/policy: absent}"),
		v1alpha1.ContextWindowAnnotation: idlePod("agent", optIn+", annotations: {toolcrib.dev/context-window: huge}"),
		"anthropic":                      idlePod("agent", optIn+", annotations: {toolcrib.dev/format: xml}"),
		"hostNetwork":                    podManifest("agent", optIn, "hostNetwork: true, "+podSpec("true", "")),
	} {
		if err := ns.tryApply(manifest); err == nil || !strings.Contains(err.Error(), names) {
			t.Errorf("got %v, want a refusal that names %s", err, names)
		}
	}
}
