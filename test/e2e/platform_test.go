//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
)

// The rule stands in for OpenShift's restricted-v2, which refuses a user or a group outside the namespace's range.
func TestRunnersKeepToANamespacesRangeOfUsers(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.kubectl("annotate", "namespace", ns.name, "openshift.io/sa.scc.uid-range=1000700000/10000", "openshift.io/sa.scc.supplemental-groups=1000800000/10000")
	ns.apply(fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations:
  - message: outside the range
    expression: >-
      object.spec.securityContext.runAsUser / 10000 == 100070 && object.spec.securityContext.?fsGroup.orValue(1000800000) == 1000800000 &&
      object.spec.?initContainers.orValue([]).all(c, !has(c.securityContext.runAsUser))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, ns.name))
	t.Cleanup(func() {
		ns.kubectl("delete", "validatingadmissionpolicy/"+ns.name, "validatingadmissionpolicybinding/"+ns.name)
	})
	ns.eventually("the rule to hold", func() error {
		_, err := run(idlePod("outside", ""), "kubectl", "-n", ns.name, "create", "--dry-run=server", "-f", "-")
		return contains(fmt.Sprint(err), "outside the range")
	})

	ns.apply(append(shellToolset(""), strings.Replace(idlePod("agent", optIn), "runAsUser: 1000", "runAsUser: 1000700001", 1))...)
	ns.awaitReady("toolrunner/coding", "pod/agent")
	for _, session := range []string{"from-a-spare", "made-for-it"} {
		ns.check(session, ns.pod("agent").in(session).shell("touch note && whoami && id -u").is(call.OK, "1000700000"))
		ns.kubectl("scale", "toolrunner/coding", "--replicas=0")
		ns.eventually("the spares to go", func() error { return equal(len(ns.spares()), 0) })
	}
}

func TestDefaultsFitALimitRange(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.apply(`{"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "small"}, "spec": {"limits": [{"type": "Container",
		"max": {"memory": "256Mi", "cpu": "500m"}, "min": {"memory": "48Mi"}, "defaultRequest": {"cpu": "20m"}, "maxLimitRequestRatio": {"memory": "3", "cpu": "30"}}]}}`)
	agent := ns.startAgents(shellToolset(""), "agent")[0]
	ns.check("a call", agent.shell("true").is(call.OK, ""))
	ns.check("the gateway's limit", equal(ns.field("pod/agent", ".spec.initContainers[0].resources.limits.memory"), "256Mi"))
}
