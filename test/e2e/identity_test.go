//go:build e2e

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// token asks the API server for the default account's token, bound to a pod if one is named.
func (ns namespace) token(policy, pod string, flags ...string) string {
	ns.Helper()
	if pod != "" {
		flags = append(flags, "--bound-object-kind=Pod", "--bound-object-name="+pod)
	}
	return ns.kubectl(append([]string{"create", "token", "default", "--audience=" + call.AudiencePrefix + policy}, flags...)...)
}

// directCall is a script that calls the pod of p's session with no gateway in between, and prints the HTTP status.
func (p pod) directCall(token, tool string) string {
	p.ns.Helper()
	s := p.toolSession()
	return fmt.Sprintf("/tmp/direct -address %s:%d -session %s -token '%s' -tool %s",
		p.ns.field("pod/"+s.Status.PodName, ".status.podIP"), podspec.RunnerPort, s.Name, token, tool)
}

// prepareDirectCalls gives the session a pod, and the agent the program that calls it.
func (p pod) prepareDirectCalls() {
	p.ns.Helper()
	p.ns.check("the first call", p.shell("true").is(call.OK, ""))
	p.install("direct")
}

func (p pod) runnerStatus(token, tool string) string {
	p.ns.Helper()
	return p.sh(p.directCall(token, tool))
}

func TestASessionsPodRefusesEveryOtherCaller(t *testing.T) {
	t.Parallel()
	ns, elsewhere := newNamespace(t), newNamespace(t)
	elsewhere.apply(idlePod("agent", ""))
	agent := ns.startAgents(append(shellToolset(""), resource("ToolTierPolicy", "other", "selector: {}")), "agent", "neighbour")[0]
	agent.prepareDirectCalls()

	own := ns.token("coding", "agent")
	for _, c := range []struct{ what, token, tool, want string }{
		{"the pod's own token", own, "shell", "200"},
		{"no token", "", "shell", "401"},
		{"another pod of the policy", ns.token("coding", "neighbour"), "shell", "403"},
		{"another policy", ns.token("other", "agent"), "shell", "403"},
		{"another namespace", elsewhere.token("coding", "agent"), "shell", "403"},
		{"no pod claim", ns.token("coding", ""), "shell", "401"},
		{"a token for a year", ns.token("coding", "agent", "--duration=8760h"), "shell", "401"},
		{"a tool that is not granted", own, "absent", "404"},
		{"no encryption", own, "shell -scheme http", "403"},
	} {
		ns.check(c.what, equal(agent.runnerStatus(c.token, c.tool), c.want))
	}

	ns.kubectl("patch", "ttp/coding", "--type=merge", "-p", `{"spec": {"serviceAccountNames": ["trusted"]}}`)
	ns.promptly("an account that is no longer listed to be refused", func() error { return equal(agent.runnerStatus(own, "shell"), "403") })
}

// checkKeyRotation publishes a key of the test's own in the operator's place, which must be down.
// It is also the way to an expired token, since the API server issues none for under ten minutes.
func (p pod) checkKeyRotation() {
	ns := p.ns
	ns.Helper()
	name := "configmap/" + v1alpha1.SlotConfigMapName("coding", snapshot.CallersSlot)
	callers, issuer := decode[snapshot.Callers](ns, ns.field(name, `.data.callers\.json`)), identitytest.NewRSA(ns)
	callers.Keys = issuer.Callers().Keys
	files, err := snapshot.EncodeCallers(callers)
	ns.must("", err)
	ns.kubectl("patch", name, "-p", fmt.Sprintf(`{"data": {%q: %q}}`, snapshot.CallersFile, files[snapshot.CallersFile]))

	claims := identitytest.ClaimsFor("coding", ns.field("pod/"+p.name, ".metadata.uid"))
	claims.Issuer, claims.Namespace = callers.Issuer, ns.name
	ns.eventually("the new key to be taken", func() error {
		p.runner().refreshMounts()
		return equal(p.runnerStatus(issuer.Sign(claims), "shell"), "200")
	})
	ns.check("a token of the withdrawn key", equal(p.runnerStatus(ns.token("coding", p.name), "shell"), "401"))
	claims.Issued = time.Now().Add(-2 * claims.Lifetime)
	ns.check("an expired token", equal(p.runnerStatus(issuer.Sign(claims), "shell"), "401"))
}

func TestDeletedToolIsRevokedEvenWhenPinned(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	agent := ns.startAgents(append(shellToolset(""),
		resource("Tool", "greet", "description: Greet., run: {runner: coding, command: [echo, first]}")), "agent")[0]
	ns.awaitTools(2)
	agent.prepareDirectCalls()
	prints := func(word string) func() error {
		return func() error { return agent.succeeds("greet", "{}", word) }
	}
	ns.promptly("the first command", prints("first"))
	revision := ns.field("ttp/coding", ".status.revision")

	ns.kubectl("patch", "tool/greet", "--type=merge", "-p", `{"spec": {"run": {"command": ["echo", "second"]}}}`)
	ns.promptly("the edited command", prints("second"))
	ns.must(run("", "bin/toolcrib", "-n", ns.name, "rollback", revision))
	ns.promptly("the pinned command", prints("first"))

	token := ns.token("coding", "agent")
	ns.kubectl("delete", "tool/greet")
	ns.promptly("the runner to refuse it", func() error { return equal(agent.runnerStatus(token, "greet"), "404") })
	ns.check("the tool that remains", agent.shell("echo on").is(call.OK, "on"))

	ns.kubectl("delete", "ttp/coding")
	ns.promptly("the runner to refuse the policy", func() error { return equal(agent.runnerStatus(token, "shell"), "404") })
}

func TestARunnerMayHaveItsOwnCertificate(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	certificate, key := ns.selfSigned(v1alpha1.RunnerWorkloadName("coding") + "." + ns.name + ".svc")
	ns.kubectl("create", "secret", "generic", "runner-tls", "--from-literal=tls.crt="+certificate, "--from-literal=tls.key="+key)
	agent := ns.startAgents(shellToolset(fmt.Sprintf("tls: {secretName: runner-tls, caBundle: %q}", certificate)), "agent")[0]

	ns.check("a call", agent.shell("echo encrypted").is(call.OK, "encrypted"))
}

func (ns namespace) selfSigned(host string) (certificate, key string) {
	ns.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	ns.must("", err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{host},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	ns.must("", err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(private)
	ns.must("", err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}))
}
