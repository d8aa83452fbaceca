//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
)

func TestWorkspaceIsOnePodsOwnUntilItIsGone(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	agents := ns.startAgents(shellToolset(`workspace: {setup: [sh, -c, "echo prepared >>setup.log"]}`), "first", "second")
	first, second, runner := agents[0], agents[1], ns.runnerPods()[0]

	directory := strings.TrimSpace(first.shell("echo private >note; pwd").Text)
	ns.check("setup, run once", equal(strings.TrimSpace(first.shell("cat setup.log").Text), "prepared"))
	ns.check("the other pod's directory", second.shell("cat setup.log; cat note").is(call.Failed, "prepared"))
	if ns.field("toolrunner/coding", `.status.conditions[?(@.type=="Landlock")].status`) == "True" {
		ns.check("reading across", second.shell("cat "+directory+"/note").is(call.Failed, "Permission denied"))
		ns.check("reading the grants", second.shell("cat /var/run/toolcrib-runner/grants.json").is(call.Failed, "Permission denied"))
	} else {
		t.Log("this node's kernel has no Landlock, so directories are not kept apart")
	}

	ns.check("the second pod's own note", second.shell("echo kept >note").is(call.OK, ""))
	// The directory of a pod that the runner was never told of goes too, but only after two minutes.
	ns.eventually("the runner to hear of the first pod", func() error {
		_, err := runner.try(`grep -q "$1" /var/run/toolcrib-runner/callers.json`, ns.field("pod/first", ".metadata.uid"))
		return err
	})
	ns.kubectl("delete", "pod/first")
	ns.eventually("the first pod's directory to go", func() error {
		_, err := runner.try(`test ! -e "$1"`, directory)
		return err
	})
	ns.check("the living pod's directory", second.shell("cat note").is(call.OK, "kept"))
}

func TestFailedSetupIsReportedAndTriedAgain(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.kubectl("create", "configmap", "repository")
	agent := ns.startAgents(shellToolset(`mounts: [{mountPath: /repository, configMapName: repository}],
  workspace: {setup: [cp, /repository/readme, .]}`), "agent")[0]
	ns.check("a call whose setup fails", agent.shell("cat readme").is(call.Failed, "/repository/readme"))

	ns.kubectl("patch", "configmap/repository", "-p", `{"data": {"readme": "cloned at last"}}`)
	ns.runnerPods()[0].refreshMounts()
	ns.eventually("setup to succeed", func() error { return agent.shell("cat readme").is(call.OK, "cloned at last") })
}

func TestClaimIsSharedAndOutlivesTheRunner(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.provideClaim("code")
	agents := ns.startAgents(shellToolset("workspace: {claimName: code}"), "first", "second")
	ns.check("writing", agents[0].shell("echo shared >note").is(call.OK, ""))
	ns.check("reading from another pod", agents[1].shell("cat note").is(call.OK, "shared"))

	ns.kubectl("delete", "pod/"+ns.runnerPods()[0].name)
	ns.check("reading from the next runner", agents[1].shell("cat note").is(call.OK, "shared"))
}

// provideClaim binds a claim to a directory of the node, as not every cluster has a provisioner.
func (ns namespace) provideClaim(name string) {
	ns.Helper()
	path := "/run/" + ns.name
	// The kubelet makes the directory for root alone.
	privileged := newNamespace(ns.TB)
	privileged.kubectl("label", "namespace", privileged.name, "--overwrite", "pod-security.kubernetes.io/enforce=privileged")
	privileged.apply(podManifest("prepare", "", fmt.Sprintf(`restartPolicy: Never,
  volumes: [{name: dir, hostPath: {path: %s, type: DirectoryOrCreate}}],
  containers: [{name: chmod, image: "busybox:stable", command: [chmod, "777", /dir], volumeMounts: [{name: dir, mountPath: /dir}]}]`, path)))
	privileged.kubectl("wait", "pod/prepare", "--for=jsonpath={.status.phase}=Succeeded", "--timeout="+patience.String())

	ns.apply(fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: %[2]s}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[3]s]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %[4]s}
spec: {volumeName: %[1]s, storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`,
		ns.name, path, privileged.field("pod/prepare", ".spec.nodeName"), name))
	ns.Cleanup(func() { ns.kubectl("delete", "persistentvolume", ns.name, "--wait=false") })
}
