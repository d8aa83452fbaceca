//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/usage"
)

func TestTheCronJobLearnsTiersFromCalls(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	toolset := append(shellToolset("workspace: {scope: Pod}"),
		resource("Tool", "clock", "description: Print the time., run: {runner: coding, command: [date]}"),
		resource("Tool", "whoami", "description: Print the user., run: {runner: coding, command: [id]}"),
		resource("Tool", "unused", "description: Print the host., run: {runner: coding, command: [hostname]}"))
	agent := ns.startAgents(toolset, "agent")[0]
	ns.awaitTools(4)
	ns.eventually("every tool to reach the pod", func() error {
		_, err := agent.try(`for tool in clock whoami unused; do grep -q "\"$tool\"" /var/run/toolcrib/tools.json || exit 1; done`)
		return err
	})
	for _, tool := range []string{"clock", "whoami"} {
		// These calls are one more session, under the pod's name.
		ns.eventually("the gateway to serve "+tool, func() error { return agent.succeeds(tool, "{}", "") })
	}
	agent.sh(`set -e
		call() { wget -qO- --header "Toolcrib-Session: chat-$1" --post-data "{\"name\": \"$2\"}" "$TOOLCRIB_URL/v1/call"; }
		for session in $(seq "$1"); do call "$session" clock; done
		for session in 1 2 3; do call "$session" whoami; done`, strconv.Itoa(usage.DefaultMinSessions))
	before := agent.manifest().Revision

	// As a release of this namespace, the job's own pod is held to the restricted level.
	ns.apply(ns.must(run("", "helm", "template", "toolcrib", "charts/toolcrib", "--namespace", ns.name, "--kube-version", "1.30.0",
		"--show-only", "templates/suggest.yaml", "--set", imageValues(image),
		"--set", fmt.Sprintf("suggest.policies[0].namespace=%s,suggest.policies[0].name=coding", ns.name))))
	ns.kubectl("create", "job", "suggest", "--from", strings.Replace(ns.kubectl("get", "cronjobs", "-o", "name"), ".batch", "", 1))
	if _, err := ns.try("wait", "--for=condition=Complete", "--timeout="+patience.String(), "job/suggest"); err != nil {
		logs, _ := ns.try("logs", "job/suggest")
		t.Fatalf("%v\n%s", err, logs)
	}

	ns.check("the edge tier", equal(ns.field("ttp/coding", ".spec.tiers[0].full}{.spec.tiers[0].compact"), `["clock","shell"]["whoami"]`))
	ns.promptly("the new revision to reach the pod", func() error { return equal(agent.manifest().Revision, before+1) })
}
