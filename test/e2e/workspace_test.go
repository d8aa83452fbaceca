//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
)

func TestWorkspaceIsOnePodsOwnUntilItIsGone(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	agents := ns.startAgents(shellToolset(`workspace: {setup: [sh, -c, "echo prepared >>setup.log"]}`), "first", "second")
	first, second := agents[0], agents[1]

	ns.check("the first pod's note", first.shell("echo private >note").is(call.OK, ""))
	ns.check("setup, run once", equal(strings.TrimSpace(first.shell("cat setup.log").Text), "prepared"))
	ns.check("the other pod's workspace", second.shell("cat setup.log; cat note").is(call.Failed, "prepared"))
	if ns.field("toolrunner/coding", `.status.conditions[?(@.type=="Landlock")].status`) == "True" {
		ns.check("reading the grants", second.shell("cat /var/run/toolcrib-runner/grants.json").is(call.Failed, "Permission denied"))
	}

	ns.check("the second pod's own note", second.shell("echo kept >note").is(call.OK, ""))
	runner := first.runner()
	ns.kubectl("delete", "pod/first")
	ns.kubectl("wait", "--for=delete", "--timeout="+patience.String(), "pod/"+runner.name)
	ns.check("the sessions that remain", equal(len(strings.Fields(ns.kubectl("get", "toolsessions", "-o", "name"))), 1))
	ns.check("the living pod's workspace", second.shell("cat note").is(call.OK, "kept"))
}

func TestFailedSetupIsReportedAndTriedAgain(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.kubectl("create", "configmap", "repository")
	agent := ns.startAgents(shellToolset(`mounts: [{mountPath: /repository, configMapName: repository}],
  workspace: {setup: [cp, /repository/readme, .]}`), "agent")[0]
	ns.check("a call whose setup fails", agent.shell("cat readme").is(call.Failed, "/repository/readme"))

	ns.kubectl("patch", "configmap/repository", "-p", `{"data": {"readme": "cloned at last"}}`)
	agent.runner().refreshMounts()
	ns.eventually("setup to succeed", func() error { return agent.shell("cat readme").is(call.OK, "cloned at last") })
}

func TestClaimIsSharedAndOutlivesTheRunner(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.provideClaim("code")
	agents := ns.startAgents(shellToolset("workspace: {claimName: code}"), "first", "second")
	ns.check("writing", agents[0].shell("echo shared >note").is(call.OK, ""))
	ns.check("reading from another pod", agents[1].shell("cat note").is(call.OK, "shared"))

	ns.kubectl("delete", "pod/"+ns.spares()[0].name)
	ns.check("reading from the next runner", agents[1].shell("cat note").is(call.OK, "shared"))
}

func TestASessionSeesOnlyItsOwnDirectoryOfAClaim(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.provideClaim("code")
	agent := ns.startAgents(shellToolset("workspace: {claimName: code, scope: Session}"), "agent")[0]
	one, two := agent.in("one"), agent.in("two")
	directory := strings.TrimSpace(one.shell("echo private >note; pwd").Text)
	ns.check("looking for another session's file", two.shell("find /workspace -name note | wc -l").is(call.OK, "0"))

	ns.kubectl("delete", "pod/"+one.runner().name)
	ns.check("the file, from the session's next pod", one.shell("cat note").is(call.OK, "private"))
	ns.check("ending the session", contains(one.request("DELETE", "/v1/session", ""), " 204 "))
	ns.eventually("its directory to go", func() error {
		_, err := ns.spares()[0].try(`test ! -e "$1"`, directory)
		return err
	})
}

func TestASessionWithStorageIsSuspendedAndResumed(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.provideVolumes(3)
	chat := ns.startAgents(shellToolset(fmt.Sprintf("workspace: {idleTimeout: 10s, storage: {size: 1Gi, storageClassName: %s}}", ns.name)), "agent")[0].in("chat")
	ns.check("writing", chat.shell(`echo kept >note; echo too >"$HOME/note"`).is(call.OK, ""))
	started := chat.toolSession().Status

	ns.kubectl("wait", "--for=delete", "--timeout="+patience.String(), "pod/"+started.PodName)
	ns.check("the idle session's phase", equal(chat.toolSession().Status.Phase, v1alpha1.SessionSuspended))
	resumed := chat.shell(`cat note "$HOME/note"`)
	ns.check("the files after resuming", resumed.is(call.OK, "kept\ntoo"))
	ns.check("the notice", resumed.is(call.OK, "files are kept"))

	chat.shell("chmod 000 /workspace/* /workspace")
	ns.kubectl("delete", "pod/"+chat.runner().name)
	ns.check("the files after a lost pod", chat.shell("cat note").is(call.OK, "kept"))
	ns.must(run("", "bin/toolcrib", "-n", ns.name, "sessions", "end", "chat"))
	ns.kubectl("wait", "--for=delete", "--timeout="+patience.String(), "pvc/"+started.Volume)
}

// provideVolumes offers directories of the node as volumes, in a storage class
// that is named for the namespace, as not every cluster has a provisioner.
func (ns namespace) provideVolumes(count int) {
	ns.Helper()
	path := "/run/" + ns.name
	// The kubelet would make each directory for root alone.
	privileged := newNamespace(ns.TB)
	privileged.kubectl("label", "namespace", privileged.name, "--overwrite", "pod-security.kubernetes.io/enforce=privileged")
	privileged.apply(podManifest("prepare", "", fmt.Sprintf(`restartPolicy: Never,
  volumes: [{name: dir, hostPath: {path: %s, type: DirectoryOrCreate}}],
  containers: [{name: mkdir, image: "busybox:stable", command: [sh, -c, "cd /dir && mkdir -m 777 $(seq 0 %d)"], volumeMounts: [{name: dir, mountPath: /dir}]}]`, path, count)))
	privileged.kubectl("wait", "pod/prepare", "--for=jsonpath={.status.phase}=Succeeded", "--timeout="+patience.String())

	node, volumes := privileged.field("pod/prepare", ".spec.nodeName"), make([]string, count)
	for i := range volumes {
		volumes[i] = fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s-%[2]d, labels: {e2e: %[1]s}}
spec:
  storageClassName: %[1]s
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: %[3]s/%[2]d}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[4]s]}]}]}}`, ns.name, i, path, node)
	}
	ns.apply(volumes...)
	ns.Cleanup(func() { ns.kubectl("delete", "persistentvolumes", "-l", "e2e="+ns.name, "--wait=false") })
}

func (ns namespace) provideClaim(names ...string) {
	ns.Helper()
	ns.provideVolumes(len(names))
	for _, name := range names {
		ns.apply(fmt.Sprintf(`apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %s}
spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`, name, ns.name))
	}
}
