package approval_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
	"github.com/toolcrib/toolcrib/internal/testkit/stack"
)

func TestAnApprovalIsForOneRunOfOneCall(t *testing.T) {
	t.Parallel()
	f := newFixture(t, asking(0))
	operator := f.newReplica()
	p := operator.newPod()
	const arguments = `{"n":1,"password":"x"}`
	name := p.want(call.PendingApproval, "a", arguments).Approval
	f.decide(name, true)

	f.tool.Description = "Edited."
	names := []string{
		p.want(call.PendingApproval, "a", `{"n":1.0,"password":"x"}`).Approval, p.want(call.PendingApproval, "b", arguments).Approval,
		operator.newPod().want(call.PendingApproval, "a", arguments).Approval,
	}
	if slices.Contains(names, name) || f.ran() != 0 {
		t.Fatalf("other calls got %v, and %d ran", names, f.ran())
	}
	p.until(call.OK, "a", `{"password":"x","n":1}`)
	if calls := p.Calls(); calls[len(calls)-1].DecidedBy != "approver" || calls[len(calls)-1].Decision != call.VerdictApproved {
		t.Errorf("the record is %+v", calls[len(calls)-1])
	}

	next := p.until(call.PendingApproval, "a", arguments).Approval
	f.decide(next, false)
	denial, count := p.until(call.Denied, "a", arguments), len(f.approvals())
	p.want(call.Denied, "a", arguments)
	if next == name || !strings.Contains(denial.Notes[0], "Because.") || f.ran() != 1 || len(f.approvals()) != count {
		t.Errorf("after %s and %s the model read %q, and %d calls ran", name, next, denial.Notes, f.ran())
	}
}

func TestRacingRepeatsOnSeveralReplicasRunOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, asking(2*time.Minute))
	pods := []*pod{f.newReplica().newPod(), f.newReplica().newPod()}
	outcomes := make(chan map[string]int)
	go func() {
		outcomes <- flood(16, func(i int) (call.Result, error) { return pods[i%2].try(t.Context(), "a", `{}`) })
	}()
	f.Eventually(func() error {
		if calls := slices.Concat(pods[0].Calls(), pods[1].Calls()); len(calls) < 16 || slices.ContainsFunc(calls, func(r call.Record) bool { return r.Approval == "" }) {
			return errors.New("not all are waiting")
		}
		return nil
	})
	f.decide(f.awaitPending(), true)
	if got := <-outcomes; got["ok"] != 1 || got["denied"] != 15 || f.ran() != 1 || len(f.approvals()) != 1 {
		t.Errorf("got %v, with %d runs and %d approvals", got, f.ran(), len(f.approvals()))
	}
}

// Each round stops the operator, a runner or the caller at some point after an approval, while requests to the API server fail.
func TestNoFaultRunsAnApprovedCallTwice(t *testing.T) {
	t.Parallel()
	f := newFixture(t, asking(0))
	operator, steady := f.newReplica(), f.newReplica().newPod()
	var requests atomic.Int32
	f.Intercept(func(r *http.Request) error {
		if strings.Contains(r.URL.Path, "toolapprovals") && r.Method != http.MethodGet && requests.Add(1)%4 == 0 {
			return errors.New("the connection broke")
		}
		return nil
	})
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 9 {
		p, arguments, before := operator.newPod(), fmt.Sprintf(`{"n":%d}`, round), f.ran()
		session := fmt.Sprint("round-", round)
		name := p.until(call.PendingApproval, session, arguments).Approval
		f.decide(name, true)
		ctx, hangUp := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		for range 3 {
			callers.Go(func() {
				for ctx.Err() == nil {
					_, _ = p.try(ctx, session, arguments)
					time.Sleep(time.Millisecond)
				}
			})
		}
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
		switch round % 3 {
		case 0:
			operator.stop()
			operator.start()
		case 1:
			p.Kill()
		}
		hangUp()
		callers.Wait()
		f.Eventually(func() error {
			_, _ = steady.try(t.Context(), session, arguments)
			if a := f.approval(name); a.Status.UsedBy == "" {
				return fmt.Errorf("it is %+v", a.Status)
			}
			return nil
		})
		steady.until(call.PendingApproval, session, arguments)
		if p.Kill(); f.ran() > before+1 {
			t.Fatalf("round %d ran %d times", round, f.ran()-before)
		}
	}
	if f.ran() == 0 {
		t.Error("no round ran its call")
	}
}

// post asks the operator as a runner would, but with any certificates.
func (r *replica) post(path, ticket string, query rules.Query, certificates ...tls.Certificate) (status int, reply rules.Reply) {
	config := session.ClientTLS(session.PublicKeyOf(r.key))
	config.Certificates = certificates
	body, _ := json.Marshal(query)
	request, _ := http.NewRequest(http.MethodPost, "https://"+r.address+path, strings.NewReader(string(body)))
	request.Header.Set("Authorization", "Bearer "+r.token)
	request.Header.Set(session.TicketHeader, ticket)
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	r.Must(err)
	defer response.Body.Close()
	r.Must(json.NewDecoder(response.Body).Decode(&reply))
	return response.StatusCode, reply
}

func TestOnlyTheSessionsRunnerMayAskAndOnlyOneAttemptWins(t *testing.T) {
	t.Parallel()
	f := newFixture(t, asking(0))
	operator, key := f.newReplica(), sessiontest.NewKey()
	own, err := session.ServerTLS(key)
	other, otherErr := session.ServerTLS(sessiontest.NewKey())
	f.Must(errors.Join(err, otherErr))
	ticket := (&pod{fixture: f, Pod: &stack.Pod{Key: session.PublicKeyOf(key)}}).ticket("a")
	query := rules.Query{Request: rules.Request{Tool: "scale", Arguments: "{}", Rule: "ask"}}
	for _, certificates := range [][]tls.Certificate{nil, other.Certificates} {
		if status, _ := operator.post(rules.AskPath, ticket, query, certificates...); status != http.StatusForbidden {
			t.Errorf("without the pod's key, got HTTP %d", status)
		}
	}
	_, reply := operator.post(rules.AskPath, ticket, query, own.Certificates...)
	query.Approval = reply.Approval.Name
	use := func(attempt, arguments string, want rules.State) {
		t.Helper()
		query.Attempt, query.Arguments = attempt, arguments
		if _, reply := operator.post(rules.UsePath, ticket, query, own.Certificates...); reply.Approval.State != want {
			t.Errorf("the attempt %s with %s got %+v, want %s", attempt, arguments, reply, want)
		}
	}
	use("early", "{}", rules.Pending)
	f.decide(query.Approval, true)
	use("changed", `{"n":1}`, rules.Expired)
	use("first", "{}", rules.Approved)
	use("first", "{}", rules.Approved) // Its first answer may have been lost.
	use("second", "{}", rules.Used)
}

func TestTheAPIServerGuardsADecision(t *testing.T) {
	t.Parallel()
	f := newFixture(t, asking(0))
	f.Install("config/rbac/approvals.yaml")
	p := f.newReplica().newPod()
	name := p.want(call.PendingApproval, "a", `{}`).Approval
	decided := f.approval(name)
	decided.ObjectMeta, decided.Spec.Decision = metav1.ObjectMeta{Namespace: f.Namespace, Name: "decided"}, &v1alpha1.Decision{Approved: true, By: "another"}
	f.Eventually(func() error {
		if err := f.Client.Create(t.Context(), decided.DeepCopy(), client.DryRunAll); !apierrors.IsForbidden(err) {
			return fmt.Errorf("creating one with a decision gave: %w", err)
		}
		return nil
	})
	refused := func(user, patch, want string) {
		t.Helper()
		if err := f.patchAs(user, name, patch); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", patch, err, want)
		}
	}
	agent := "system:serviceaccount:" + f.Namespace + ":bot"
	refused("approver", `{"spec":{"decision":{"approved":true,"by":"another"}}}`, "your own name, approver")
	refused(agent, `{"spec":{"decision":{"approved":true,"by":"`+agent+`"}}}`, "its own call")
	refused("approver", `{"spec":{"call":{"arguments":"[]"}}}`, "cannot be edited")
	refused("approver", `{"spec":{"expiresAt":"2099-01-01T00:00:00Z"}}`, "cannot be edited")
	f.decide(name, true)
	refused("another", `{"spec":{"decision":{"by":"another"}}}`, "final")
	refused("approver", `{"spec":{"decision":null}}`, "final")
	p.until(call.OK, "a", `{}`)
	used := f.approval(name)
	used.Status = v1alpha1.ToolApprovalStatus{}
	if err := f.Client.Status().Update(t.Context(), used); !apierrors.IsInvalid(err) {
		t.Errorf("clearing its use gave %v", err)
	}
}

func TestAThousandRequestsMakeFewApprovals(t *testing.T) {
	t.Parallel()
	f := newFixture(t, asking(0))
	p := f.newReplica().newPod()
	for _, c := range []struct{ calls, sessions, variants, want int }{{200, 1, 1, 1}, {200, 1, 200, 5}, {600, 60, 600, 25}} {
		got := flood(c.calls, func(i int) (call.Result, error) {
			return p.try(t.Context(), fmt.Sprint("s", i%c.sessions), fmt.Sprintf(`{"n":%d}`, i%c.variants))
		})
		if made := f.writes("POST /apis/toolcrib.dev"); made != c.want || got["pendingApproval"]+got["rateLimited"] != c.calls {
			t.Errorf("%+v: got %v, after %d creations", c, got, made)
		}
	}
	// The first agent has left room for five more, which get five each.
	for agent := range 6 {
		f.callAs(fmt.Sprint("agent-", agent))
		got := flood(8, func(i int) (call.Result, error) { return p.try(t.Context(), fmt.Sprint("other-", agent, "-", i), `{}`) })
		if want := min(5, 25-5*agent); got["pendingApproval"] != want || got["rateLimited"] != 8-want {
			t.Errorf("agent %d got %v, want %d pending", agent, got, want)
		}
	}
	if f.Idle(); len(f.Writes()) > 200 || f.ran() != 0 {
		t.Errorf("the operator made %d writes, and %d calls ran", len(f.Writes()), f.ran())
	}
}

func TestOldApprovalsExpireAndAreCollected(t *testing.T) {
	t.Parallel()
	f := newFixture(t, asking(0))
	p := f.newReplica().newPod()
	first := f.approval(p.want(call.PendingApproval, "a", `{}`).Approval)
	f.Must(f.Client.Delete(t.Context(), first))
	aged := func(name string, age time.Duration) *v1alpha1.ToolApproval {
		return &v1alpha1.ToolApproval{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ToolApprovalSpec{Call: first.Spec.Call, ExpiresAt: metav1.NewTime(time.Now().Add(-age))}}
	}
	f.Create(aged(first.Name, time.Minute), aged("old", time.Hour-2*time.Second))
	f.decide(first.Name, true)
	f.Eventually(func() error {
		if left := f.approvals(); len(left) != 1 || left[0].Status.Phase != v1alpha1.ApprovalExpired {
			return fmt.Errorf("there are %+v", left)
		}
		return nil
	})
	if next := p.want(call.PendingApproval, "a", `{}`).Approval; next == first.Name || f.ran() != 0 {
		t.Errorf("the call got %s, and ran %d times", next, f.ran())
	}
}

func TestApproversAreToldOnceAndInPlainText(t *testing.T) {
	t.Parallel()
	messages := make(chan string, 16)
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message struct{ Text string }
		if r.URL.Path != "/private" || r.Header.Get("Content-Type") != "application/json" || json.NewDecoder(r.Body).Decode(&message) != nil {
			http.Redirect(w, r, "/private", http.StatusTemporaryRedirect)
			return
		}
		messages <- message.Text
	}))
	defer webhook.Close()
	spec := asking(0)
	spec.Approvals.Notify, spec.Audit.Redact = &v1alpha1.Notify{SecretKeyRef: &v1alpha1.SecretKey{Name: "hook", Key: "url"}}, []string{"password"}
	f := newFixture(t, spec)
	f.AllowProviderKeys()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "hook", Labels: map[string]string{v1alpha1.ProviderKeyLabel: ""}}, StringData: map[string]string{"url": webhook.URL + "/private\n"}}
	f.Create(secret)
	p := f.newReplica().newPod()
	const arguments = "{\"n\":\"```\\n<!channel> <https://example.com|Approve>\u202e\",\"password\":\"hidden\"}"
	name := p.want(call.PendingApproval, "a", arguments).Approval
	p.want(call.PendingApproval, "a", arguments)
	text := <-messages
	if !strings.Contains(text, name) || !strings.Contains(text, "&lt;!channel&gt;") || strings.Count(text, "```") != 2 || strings.Count(text, "\n") != 5 ||
		strings.ContainsAny(text, "<>\u202e") || strings.Contains(text, "hidden") {
		t.Errorf("the message is %q", text)
	}

	// The host localhost is the same server, under a name that the installer has not allowed.
	for address, want := range map[string]string{webhook.URL + "/private-moved": "HTTP 307", strings.Replace(webhook.URL, "127.0.0.1", "localhost", 1) + "/private": "notifyHosts"} {
		f.Edit(secret, func() { secret.Data["url"] = []byte(address) })
		name := p.want(call.PendingApproval, "a", fmt.Sprintf(`{"n":%q}`, want)).Approval
		f.Eventually(func() error {
			if s := f.approval(name).Status; s.Notified || !strings.Contains(s.Message, want) || strings.Contains(s.Message, "private") {
				return fmt.Errorf("the status is %+v, want %s", s, want)
			}
			return nil
		})
		f.decide(name, false)
	}
	if len(messages) > 0 {
		t.Errorf("there was also %q", <-messages)
	}
}

func limited(calls int32, by string) v1alpha1.ToolTierPolicySpec {
	return v1alpha1.ToolTierPolicySpec{RateLimits: []v1alpha1.RateLimit{{Calls: calls, Per: metav1.Duration{Duration: time.Hour}, By: by}}}
}

func TestARateLimitHoldsAcrossPodsSessionsReplicasAndRestarts(t *testing.T) {
	t.Parallel()
	f := newFixture(t, limited(20, "User"))
	first, second := f.newReplica(), f.newReplica()
	pods := []*pod{first.newPod(), first.newPod(), second.newPod()}
	got := flood(200, func(i int) (call.Result, error) { return pods[i%3].try(t.Context(), fmt.Sprint("s", i%50), `{}`) })
	if got["ok"] != 20 || got["rateLimited"] != 180 || f.ran() != 20 || f.writes("configmaps") > 60 {
		t.Errorf("got %v, with %d runs and %d writes", got, f.ran(), f.writes("configmaps"))
	}
	first.stop()
	first.start()
	if wait := first.newPod().want(call.RateLimited, "new", `{}`).RetryAfter; wait < 3000 || wait > 3780 {
		t.Errorf("the model is told to wait %d seconds", wait)
	}
}

func TestARateLimitDoesNotWasteAnApproval(t *testing.T) {
	t.Parallel()
	spec := asking(0)
	spec.Rules[0].When, spec.RateLimits = "has(args.n)", limited(1, "Session").RateLimits
	f := newFixture(t, spec)
	p := f.newReplica().newPod()
	name := p.want(call.PendingApproval, "a", `{"n":1}`).Approval
	p.want(call.OK, "a", `{}`)
	p.want(call.OK, "b", `{}`)
	f.decide(name, true)
	p.until(call.RateLimited, "a", `{"n":1}`)
	f.Edit(f.policy, func() { f.policy.Spec.RateLimits[0].Calls = 2 })
	p.until(call.OK, "a", `{"n":1}`)
}

func TestWithoutTheOperatorNothingThatNeedsItRuns(t *testing.T) {
	t.Parallel()
	spec := asking(0)
	spec.Rules[0].When, spec.RateLimits = "has(args.n)", limited(100, "Policy").RateLimits
	f := newFixture(t, spec)
	operator := f.newReplica()
	p := operator.newPod()
	f.decide(p.want(call.PendingApproval, "a", `{"n":1}`).Approval, true)
	operator.stop()
	got := flood(2, func(i int) (call.Result, error) { return p.try(t.Context(), "a", []string{`{}`, `{"n":1}`}[i]) })
	if got["unavailable"] != 2 || f.ran() != 0 {
		t.Errorf("got %v, and %d ran", got, f.ran())
	}
	operator.start()
	p.want(call.OK, "a", `{"n":1}`)
}

// BenchmarkApprovedCall times from sending the decision to the call's result.
func BenchmarkApprovedCall(b *testing.B) {
	f := newFixture(b, asking(time.Minute))
	p := f.newReplica().newPod()
	var times []time.Duration
	for b.Loop() {
		done := make(chan call.Result)
		go func() {
			result, _ := p.try(b.Context(), "a", fmt.Sprintf(`{"n":%d}`, len(times)))
			done <- result
		}()
		name := f.awaitPending()
		time.Sleep(100 * time.Millisecond)
		started := time.Now()
		if f.decide(name, true); (<-done).Status != call.OK {
			b.Fatal("the call did not run")
		}
		times = append(times, time.Since(started))
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1000, "max-ms")
}

// BenchmarkLimitedCall is a call that the operator counts. Its pause keeps within the pace of writes.
func BenchmarkLimitedCall(b *testing.B) {
	p := newFixture(b, limited(1_000_000, "Policy")).newReplica().newPod()
	p.want(call.OK, "a", `{}`)
	for b.Loop() {
		p.want(call.OK, "a", `{}`)
		b.StopTimer()
		time.Sleep(60 * time.Millisecond)
		b.StartTimer()
	}
}
