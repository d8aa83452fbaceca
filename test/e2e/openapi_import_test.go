//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
)

func TestTheRESTAPIGuide(t *testing.T) {
	t.Parallel()
	ns := newPlainNamespace(t)
	// Not every test cluster has DNS.
	server := namespace{t, "default"}.field("service/kubernetes", ".spec.clusterIP")
	page := ns.open("docs/guides/rest-api.md", "kubernetes.default.svc", server, "default:editor", ns.name+":editor", `"default"`, `"`+ns.name+`"`)
	page.through("listCoreV1NamespacedSecret")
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
	use("patch a ConfigMap", "patchCoreV1NamespacedConfigMap", `{"name": "note", "body": {"metadata": {"labels": {"by": "agent"}}, "data": {"b": "second"}}}`, "second")
	use("list the ConfigMaps of a namespace", "listCoreV1NamespacedConfigMap", `{"labelSelector": "by=agent"}`, "second")
	ns.check("the ConfigMap", equal(ns.field("configmap/note", ".data"), `{"b":"second","by":"agent"}`))
	page.finish()
}
