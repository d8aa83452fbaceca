//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
)

// kubernetesRunner is the cluster's own core API as tools, for an account that may work on ConfigMaps.
const kubernetesRunner = `serviceAccountName: editor, import: {},
  http: {baseURL: "https://%s", serviceAccountToken: true, openapi: {url: /openapi/v3/api/v1}}`

func TestAnAgentWithASmallWindowWorksThroughTheClustersOwnAPI(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.kubectl("create", "serviceaccount", "editor")
	ns.kubectl("create", "role", "editor", "--verb=create,patch,list", "--resource=configmaps")
	ns.kubectl("create", "rolebinding", "editor", "--role=editor", "--serviceaccount="+ns.name+":editor")
	// Not every test cluster has DNS.
	server := namespace{t, "default"}.field("service/kubernetes", ".spec.clusterIP")
	ns.apply(resource("ToolRunner", "cluster", fmt.Sprintf(kubernetesRunner, server)), resource("ToolTierPolicy", "coding", "selector: {}"))
	ns.awaitReady("toolrunner/cluster")
	ns.awaitTools(ns.countTools())
	t.Log(ns.field("toolrunner/cluster", ".status.import"))
	ns.apply(idlePod("agent", optIn+`, annotations: {toolcrib.dev/context-window: "8192"}`))
	ns.awaitReady("pod/agent")
	agent := ns.pod("agent")
	m := agent.manifest()
	ns.check("the view fits", equal(m.Tokens <= m.Budget && m.Hidden > 100, true))

	// The agent has only the gateway's two tools to go by.
	use := func(query, tool, arguments, want string) {
		t.Helper()
		found := agent.call("discover_tools", fmt.Sprintf(`{"query": %q}`, query))
		ns.check(query, found.is(call.OK, tool))
		arguments = strings.Replace(arguments, "{", fmt.Sprintf(`{"namespace": %q, `, ns.name), 1)
		ns.check(tool, agent.call("call_tool", fmt.Sprintf(`{"name": %q, "arguments": %s}`, tool, arguments)).is(call.OK, want))
	}
	use("create a ConfigMap", "createCoreV1NamespacedConfigMap", `{"metadata": {"name": "note", "labels": {"by": "agent"}}, "data": {"a": "first"}}`, "first")
	use("patch a ConfigMap", "patchCoreV1NamespacedConfigMap", `{"name": "note", "body": {"data": {"b": "second"}}}`, "second")
	use("list the ConfigMaps of a namespace", "listCoreV1NamespacedConfigMap", `{"labelSelector": "by=agent"}`, "second")
	ns.check("the ConfigMap", equal(ns.field("configmap/note", ".data"), `{"a":"first","b":"second"}`))
	ns.check("what the account may not do", agent.call("listCoreV1NamespacedSecret", fmt.Sprintf(`{"namespace": %q}`, ns.name)).is(call.Failed, "403"))
}
