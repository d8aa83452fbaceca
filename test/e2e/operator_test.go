//go:build e2e

package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
)

// podIdentities changes if any pod is replaced or any container restarted.
func (ns namespace) podIdentities() string {
	ns.Helper()
	return ns.kubectl("get", "pods", "-o", "jsonpath={.items[*].metadata.uid} {.items[*].status.initContainerStatuses[*].containerID} {.items[*].status.containerStatuses[*].containerID}")
}

// editReaches edits the Shell tool, and waits for the new text in the pod.
func (p pod) editReaches(description string) {
	p.ns.Helper()
	p.ns.kubectl("patch", "tool/shell", "--type=merge", "-p", `{"spec": {"description": "`+description+`"}}`)
	p.ns.eventually("the edit to reach the pod", func() error {
		_, err := p.try(`grep -q "$1" /var/run/toolcrib/tools.json`, description)
		return err
	})
}

// It disturbs the operator, so it does not run in parallel.
func TestOperatorComesAndGoesWithoutDisturbingPods(t *testing.T) {
	ns := newNamespace(t)
	operator := namespace{t, operatorNamespace}
	agent := ns.startAgents(shellToolset(""), "agent")[0]
	agent.prepareDirectCalls()
	ns.check("before", agent.shell("echo kept >note").is(call.OK, ""))
	ns.eventually("the next spare", func() error { return equal(len(ns.spares()), 1) })
	ns.awaitReady("pods", "--all")
	pods := ns.podIdentities()
	undisturbed := func(when string) {
		t.Helper()
		ns.check("the pods "+when, equal(ns.podIdentities(), pods))
		ns.check("a call "+when, agent.shell("cat note").is(call.OK, "kept"))
	}

	leader, _, _ := strings.Cut(operator.kubectl("get", "leases", "-o", "jsonpath={.items[0].spec.holderIdentity}"), "_")
	operator.kubectl("delete", "pod", leader)
	agent.editReaches("After the failover.")
	undisturbed("after a failover")

	digest := ns.field("ttp/coding", ".status.digest")
	ns.must("", helm("upgrade", nextImage))
	// A repair shows that the new operator has been over the runner.
	service := "service/" + v1alpha1.RunnerWorkloadName("coding")
	ns.kubectl("patch", service, "-p", `{"spec": {"sessionAffinity": "ClientIP"}}`)
	ns.eventually("the Service's repair", func() error { return equal(ns.field(service, ".spec.sessionAffinity"), "None") })
	ns.check("the digest after an upgrade", equal(ns.field("ttp/coding", ".status.digest"), digest))
	agent.editReaches("After the upgrade.")
	undisturbed("after an upgrade")

	operator.kubectl("scale", "deployments", "--all", "--replicas=0")
	ns.eventually("the operator to stop", func() error { return equal(operator.kubectl("get", "pods", "-o", "name"), "") })
	undisturbed("with the operator down")
	ns.check("a new session with the operator down", agent.in("new").refusal(`"code":"unavailable"`, "operator"))
	if err := ns.tryApply(idlePod("refused", optIn)); err == nil {
		t.Error("an opted-in pod was admitted without its tools")
	}
	ns.apply(idlePod("unlabelled", ""))
	ns.kubectl("delete", "pod/unlabelled")

	operator.must(run("", "helm", "uninstall", "toolcrib", "--namespace", operatorNamespace, "--wait"))
	ns.check("the resources after an uninstall", equal(len(strings.Fields(ns.kubectl("get", "toolcrib", "-o", "name"))), 4))
	undisturbed("after an uninstall")

	agent.checkKeyRotation()

	ns.must("", helm("install", image))
	ns.promptly("the operator to publish the cluster's keys again", func() error {
		return equal(agent.runnerStatus(ns.token("coding", agent.name), "shell"), "200")
	})
	agent.editReaches("After the reinstall.")
	undisturbed("after a reinstall")
	ns.eventually("a new session after a reinstall", func() error { return agent.in("new").succeeds("shell", shellArguments("true"), "") })
}

func TestDeletedObjectsAreRepaired(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	agent := ns.startAgents(shellToolset(""), "agent")[0]
	workload := v1alpha1.RunnerWorkloadName("coding")
	ns.kubectl("delete", "deployment/"+workload, "service/"+workload,
		"configmap/"+v1alpha1.ViewConfigMapName("coding", "default"), "configmap/"+v1alpha1.SlotConfigMapName("coding", "grants"))
	ns.eventually("the files and calls to come back", func() error {
		_, files := agent.try(verifySnapshot)
		_, view := ns.try("get", "configmap/"+v1alpha1.ViewConfigMapName("coding", "default"))
		return errors.Join(files, view, agent.succeeds("shell", shellArguments("true"), ""), equal(len(ns.spares()), 1))
	})
}
