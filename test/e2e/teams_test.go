//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// everything returns the text of all that a namespace's ConfigMaps, Secrets and pods hold.
func (ns namespace) everything() string {
	ns.Helper()
	text := ns.kubectl("get", "configmaps,secrets,pods,toolcrib", "-o", "json")
	for _, configMap := range decode[corev1.ConfigMapList](ns, ns.kubectl("get", "configmaps", "-o", "json")).Items {
		for _, compressed := range configMap.BinaryData {
			plain, err := snapshot.Decompress(compressed)
			text += ns.must(string(plain), err)
		}
	}
	return text
}

func TestTwoTeamsUseThePlatformsPolicy(t *testing.T) {
	t.Parallel()
	platform, red, blue, stranger := newNamespace(t), newNamespace(t), newNamespace(t), newNamespace(t)
	platform.kubectl("label", "namespace", red.name, blue.name, "agents="+platform.name)
	platform.kubectl("create", "secret", "generic", "private-secret", "--from-literal=key=private-value")
	platform.apply(
		resource("ToolRunner", "coding", `image: "busybox:stable", env: [{name: KEY, valueFrom: {secretKeyRef: {name: private-secret, key: key}}}]`),
		resource("Tool", "shell", "run: {runner: coding, builtin: Shell}"),
		resource("Tool", "deploy", `description: Roll out., inputSchema: {type: object, properties: {target: {type: string}}},
  arguments: {fixed: {target: private-argument}}, run: {runner: coding, command: [echo, private-command, "$(args.target)"]}`),
		resource("ToolTierPolicy", "coding", fmt.Sprintf("selector: {}, allowedNamespaces: {matchLabels: {agents: %s}}", platform.name)))
	guest := idlePod("agent", fmt.Sprintf("%s, annotations: {toolcrib.dev/policy-namespace: %s}", optIn, platform.name))
	red.apply(guest)
	blue.apply(guest)
	stranger.check("a pod of a third namespace", contains(fmt.Sprint(stranger.tryApply(guest)), "allowedNamespaces"))
	platform.awaitReady("toolrunners", "--all")

	for _, team := range []namespace{red, blue} {
		team.awaitReady("pod/agent")
		chat := team.pod("agent").in("chat")
		team.check("a tool", chat.succeeds("deploy", "{}", "private-command private-argument"))
		team.check("a session of the same name and account as the other team's", equal(chat.shell("echo "+team.name+" >>note; cat note").Text, team.name+"\n"))
		held := team.everything()
		team.check("the catalogue", contains(held, "Roll out."))
		team.check("what is private to the platform", equal(strings.Count(held, "private-"), 0))
	}
	platform.check("the sessions' owners", contains(platform.kubectl("get", "toolsessions"), red.name+"/default", blue.name+"/default"))
	platform.check("the NetworkPolicy", contains(platform.field("networkpolicy/toolcrib-runner-coding", ".spec.ingress[0].from"), `{"agents":"`+platform.name))

	platform.kubectl("patch", "tool/deploy", "--type=merge", "-p", `{"spec": {"description": "Ship it."}}`)
	red.promptly("an edit to reach a team", func() error { return contains(red.pod("agent").sh("cat /var/run/toolcrib/tools.json"), "Ship it.") })

	// The runner's log has the moment of the first refusal, however long kubectl takes.
	chat := red.pod("agent").in("chat")
	runner := platform.kubectl("get", "toolsessions", "-o", fmt.Sprintf(`jsonpath={.items[?(@.spec.serviceAccountName=="%s/default")].status.podName}`, red.name))
	chat.sh(`(while wget -qO- --post-data '{"name": "deploy"}' "$TOOLCRIB_URL/v1/call?session=chat"; do sleep 0.05; done) >/dev/null 2>&1 &`)
	withdrawn := time.Now()
	platform.kubectl("label", "namespace", red.name, "agents-")
	red.promptly("the withdrawn team to be refused", func() error { return chat.refusal(" 403 ", "allowedNamespaces") })
	for line := range strings.Lines(platform.kubectl("logs", runner)) {
		if record := new(call.Record); json.Unmarshal([]byte(line), record) == nil && record.Status == string(call.Forbidden) {
			t.Logf("the withdrawn team was refused %s after kubectl was started", record.Time.Sub(withdrawn).Round(time.Millisecond))
			break
		}
	}
	red.check("a new session of that team", chat.in("other").refusal(" 403 ", "allowedNamespaces"))
	red.eventually("its copies to go", func() error { return equal(strings.Contains(red.everything(), "Ship it."), false) })
	blue.check("the other team, in its pod's own session", blue.pod("agent").shell("true").is(call.OK, ""))
}
