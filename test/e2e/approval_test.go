//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
)

// sre is what the guide to approvals sets up: examples/sre, an agent, and a Deployment named web in staging and in production.
type sre struct {
	namespace
	agent pod
	page  reader
}

func startSRE(t testing.TB) sre {
	s := sre{namespace: namespace{TB: t, name: "sre"}}
	// The clean-up must not delete a namespace that the cluster had already.
	s.eventually("the example's namespaces to be free", func() error {
		return equal(s.kubectl("get", "namespace", "sre", "staging", "production", "--ignore-not-found", "-o", "name"), "")
	})
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := s.try("get", "toolrunners,tooltierpolicies,toolapprovals,pods,events", "-o", "wide")
			log, _ := s.try("logs", "-l", v1alpha1.RunnerLabel, "-c", "runner", "--tail=30")
			t.Logf("%s\n%s", state, log)
		}
		s.kubectl("delete", "-f", "examples/sre/access.yaml", "--wait=false", "--ignore-not-found")
		s.kubectl("delete", "namespace", "staging", "production", "--wait=false", "--ignore-not-found")
	})
	// The longer wait is for a loaded machine, and the pods that are scaled up cost nothing, since none can be placed.
	s.page = s.open("docs/guides/approvals.md", "\n  audit:\n", "\n  approvals: {wait: 3m}\n  audit:\n")
	s.page.through("kubectl run agent")
	for _, name := range []string{"staging", "production"} {
		namespace{TB: t, name: name}.kubectl("patch", "deployment/web", "-p", `{"spec": {"template": {"spec": {"nodeSelector": {"absent": "true"}}}}}`)
	}
	s.agent = s.pod("agent").in("incident-7")
	return s
}

func scaling(namespace string, replicas int) string {
	return fmt.Sprintf(`{"namespace": %q, "deployment": "web", "replicas": %d}`, namespace, replicas)
}

func (s sre) replicas(in string) string {
	return namespace{TB: s.TB, name: in}.field("deployment/web", ".spec.replicas")
}

// as runs toolcrib as a user of a group.
func (s sre) as(user, group string, args ...string) (string, error) {
	loaded, err := clientcmd.Load([]byte(s.kubectl("config", "view", "--minify", "--flatten")))
	s.must("", err)
	for _, account := range loaded.AuthInfos {
		account.Impersonate, account.ImpersonateGroups = user, []string{group}
	}
	config := s.TempDir() + "/kubeconfig"
	s.must("", clientcmd.WriteToFile(*loaded, config))
	return run("", "bin/toolcrib", append(args, "--kubeconfig", config, "-n", s.name)...)
}

func (s sre) toolcrib(args ...string) string {
	s.Helper()
	return s.must(run("", "bin/toolcrib", append(args, "-n", s.name)...))
}

// ask starts a call for production, and returns its approval's name and a way to wait for its reply.
func (s sre) ask(replicas int) (name string, finish func() reply) {
	s.Helper()
	replies := make(chan reply, 1)
	go func() {
		r, err := s.agent.tryCall("scale", scaling("production", replicas))
		if err != nil {
			r.Text = err.Error()
		}
		replies <- r
	}()
	s.promptly("the request for approval", func() error {
		for _, a := range decode[[]v1alpha1.ToolApproval](s.namespace, s.toolcrib("approvals", "-o", "json")) {
			if strings.Contains(a.Spec.Call.Arguments, fmt.Sprintf(`"replicas":%d}`, replicas)) {
				name = a.Name
				return nil
			}
		}
		return errors.New("there is none")
	})
	return name, func() reply { return <-replies }
}

func (s sre) auditLog() (records []call.Record) {
	for line := range strings.Lines(s.kubectl("logs", "-l", v1alpha1.RunnerLabel, "-c", "runner", "--tail=-1")) {
		if strings.Contains(line, `"event":"audit"`) {
			records = append(records, decode[call.Record](s.namespace, line))
		}
	}
	return records
}

func TestTheApprovalsGuide(t *testing.T) {
	t.Parallel()
	s := startSRE(t)
	s.page.through("kubectl logs")
	s.check("a default and a corrected argument", s.agent.succeeds("scale", `{"deployment": "web", "replicas": "2"}`, "scaled"))
	s.check("staging's replicas", equal(s.replicas("staging"), "2"))
	s.check("through call_tool", s.agent.call("call_tool", `{"name": "scale", "arguments": `+scaling("kube-system", 0)+"}").is(call.Denied, "no-system"))
	s.check("a dry run", contains(s.toolcrib("call", "scale", scaling("production", 3), "--dry-run", "--pod", "agent"), `Ask, by the rule "production"`))

	name, finish := s.ask(3)
	s.check("the running calls", contains(s.toolcrib("calls"), "awaitingApproval", name, "denied (no-system)"))
	s.kubectl("create", "rolebinding", "editors", "--clusterrole=edit", "--group=editors")
	_, err := s.as("editor", "editors", "approve", name)
	s.check("approval by an editor", contains(fmt.Sprint(err), "forbidden", "toolcrib-approver"))
	patch := func(user, group, body string) string {
		_, err := s.try("patch", "toolapproval", name, "--type=merge", "-p", body, "--as", user, "--as-group", group)
		return fmt.Sprint(err)
	}
	s.check("an editor's patch", contains(patch("editor", "editors", `{"spec": {"decision": {"approved": true, "by": "editor"}}}`), "forbidden"))
	s.check("another's name", contains(patch("approver", "on-call", `{"spec": {"decision": {"approved": true, "by": "another"}}}`), "must be your own name"))
	s.check("an edit", contains(patch("approver", "on-call", `{"spec": {"call": {"arguments": "{}"}}}`), "cannot be edited"))
	s.check("production's replicas before", equal(s.replicas("production"), "1"))

	s.check("approval", contains(s.must(s.as("approver", "on-call", "approve", name)), "Approved by approver", `"replicas": 3`))
	s.check("the approved call", finish().is(call.OK, "scaled"))
	s.check("production's replicas", equal(s.replicas("production"), "3"))
	s.check("the approval's phase", equal(s.field("toolapproval/"+name, ".status.phase"), "Used"))
	s.promptly("the audit line", func() error {
		log := s.auditLog()
		i := slices.IndexFunc(log, func(r call.Record) bool { return r.Approval == name })
		if i < 0 {
			return fmt.Errorf("it is not among %+v", log)
		}
		r := log[i]
		return equal(fmt.Sprintln(r.Pod, r.ServiceAccount, r.Session, r.Tool, string(r.Arguments), r.Decision, r.DecidedBy, r.Status),
			`agent default incident-7 scale {"namespace":"production","deployment":"web","replicas":3} approved approver ok`+"\n")
	})

	again, finish := s.ask(3)
	s.must(s.as("approver", "on-call", "deny", again, "--reason", "Once is enough."))
	s.check("the repeated call", finish().is(call.Denied, "Once is enough."))

	s.checkCancelling()

	s.freeze()
	s.check("production's replicas at the end", equal(s.replicas("production"), "3"))
	s.page.finish()
}

func (s sre) checkCancelling() {
	follow := exec.CommandContext(s.Context(), "bin/toolcrib", "calls", "--follow", "-o", "json", "-n", s.name)
	output, err := follow.StdoutPipe()
	s.must("", errors.Join(err, follow.Start()))
	defer func() { _ = follow.Process.Kill(); _ = follow.Wait() }()
	defer time.AfterFunc(patience, func() { _ = follow.Process.Kill() }).Stop()
	lines := json.NewDecoder(output)
	await := func(approval, status string) (r call.Record) {
		for r.Approval != approval || r.Status != status {
			r = call.Record{}
			s.must("", lines.Decode(&r))
		}
		return r
	}
	name, finish := s.ask(4)
	s.toolcrib("cancel", await(name, "").ID)
	s.check("a cancelled call", finish().is(call.Cancelled, "A person cancelled"))
	await(name, string(call.Cancelled))
}

// freeze adds a rule while a call waits for approval, and returns how long the call then takes to be denied.
func (s sre) freeze() time.Duration {
	name, finish := s.ask(5)
	s.promptly("the call to wait", func() error { return contains(s.toolcrib("calls"), "awaitingApproval", name) })
	started := time.Now()
	s.kubectl("patch", "ttp/sre", "--type=json", "-p", `[{"op": "add", "path": "/spec/rules/0", "value": {"name": "freeze", "action": "Deny"}}]`)
	s.check("a waiting call under a new rule", finish().is(call.Denied, "freeze"))
	return time.Since(started)
}

// BenchmarkNewRule includes starting kubectl.
func BenchmarkNewRule(b *testing.B) {
	s := startSRE(b)
	var times []time.Duration
	for b.Loop() {
		times = append(times, s.freeze())
		s.kubectl("patch", "ttp/sre", "--type=json", "-p", `[{"op": "remove", "path": "/spec/rules/0"}]`)
		s.promptly("the rule to go", func() error { return s.agent.succeeds("scale", scaling("staging", 1), "scaled") })
		time.Sleep(3 * time.Second) // This keeps within the example's rate limit.
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1000, "max-ms")
}
