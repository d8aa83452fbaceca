package approval_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/controllers/approval"
	"github.com/toolcrib/toolcrib/controllers/internal/signer"
	sessions "github.com/toolcrib/toolcrib/controllers/session"
	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/runner/results"
	"github.com/toolcrib/toolcrib/internal/runner/runnertest"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
	"github.com/toolcrib/toolcrib/internal/testkit/stack"
)

func TestMain(m *testing.M) {
	results.RunIfRequested()
	testenv.Main(m)
}

// fixture is a policy whose one tool adds a line to a file, with real runners and real replicas of the operator.
type fixture struct {
	*testenv.Env
	t      testing.TB
	key    ed25519.PrivateKey
	policy *v1alpha1.ToolTierPolicy
	tool   catalog.Definition
	token  string
	runs   string
	signer signer.Signer
}

func asking(wait time.Duration) v1alpha1.ToolTierPolicySpec {
	return v1alpha1.ToolTierPolicySpec{Rules: []v1alpha1.Rule{{Name: "ask", Action: "Ask"}}, Approvals: v1alpha1.Approvals{Wait: &metav1.Duration{Duration: wait}}}
}

func newFixture(t testing.TB, spec v1alpha1.ToolTierPolicySpec) *fixture {
	f := &fixture{Env: testenv.New(t), t: t, key: sessiontest.NewKey(), runs: filepath.Join(t.TempDir(), "runs")}
	f.policy = &v1alpha1.ToolTierPolicy{ObjectMeta: metav1.ObjectMeta{Name: "sre"}, Spec: spec}
	f.tool = catalog.Definition{
		Tool: catalog.Tool{Name: "_Scale", InputSchema: []byte(`{"type":"object","properties":{"n":{},"password":{}}}`)}, Run: &catalog.Run{Script: "echo >>" + f.runs},
	}
	f.Create(f.policy, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "bot"}})
	f.callAs("agent")
	return f
}

// callAs makes an agent's pod, from which later calls come.
func (f *fixture) callAs(name string) {
	f.Create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{ServiceAccountName: "bot", Containers: []corev1.Container{{Name: "main", Image: "agent"}}}})
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: []string{call.AudiencePrefix + "sre"}, BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: name},
	}}
	f.Must(f.Client.SubResource("token").Create(f.t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "bot"}}, request))
	f.token = request.Status.Token
}

// replica is one of the operator's. It keeps its address when it is started again.
type replica struct {
	*fixture
	address string
	stop    func()
}

func (f *fixture) newReplica() *replica {
	r := &replica{fixture: f, address: fmt.Sprint("127.0.0.1:", f.FreePort())}
	r.start()
	return r
}

func (r *replica) start() {
	r.stop = r.Start(func(m *controllers.Manager) error {
		keys, err := signer.New(m, 0)
		r.Must(err)
		r.signer, err = keys.Get(r.t.Context())
		routes := http.NewServeMux()
		return errors.Join(err,
			sessions.Setup(m, sessions.Options{RunnerPods: m.RunnerPods, Signer: keys, Key: r.key, Listen: r.address, Routes: routes}),
			approval.Setup(m, approval.Options{Signer: keys, Key: r.key, Routes: routes, NotifyHosts: []string{"127.0.0.1"}}))
	})
	r.Eventually(func() error { return testkit.Listening(r.address)(r.t.Context()) })
}

// pod is a runner that asks one replica.
type pod struct {
	*fixture
	*stack.Pod
}

func (r *replica) newPod() *pod {
	grant, err := snapshot.NewGrant(r.tool, "sre")
	r.Must(err)
	grants := snapshot.Grants{Policies: map[string]snapshot.Access{"sre": compile.Access(&r.policy.Spec)}, Tools: []snapshot.Grant{grant}}
	return &pod{r.fixture, stack.StartPod(r.t, stack.PodSpec{Options: runnertest.Options(r.t)}, grants, snapshot.Callers{
		Namespace: r.Namespace, Issuer: r.signer.Issuer, Keys: r.signer.Keys, OperatorKey: string(session.PublicKeyOf(r.key)), OperatorURL: "https://" + r.address,
	})}
}

func (p *pod) ticket(name string) string {
	signed, _ := session.Ticket{ // An Ed25519 key always signs.
		Key: name, Name: name, ID: name + "/" + string(p.Key), Owner: session.Owner{Policy: "sre", ServiceAccount: "bot"}, PodKey: p.Key,
	}.Sign(p.key)
	return signed
}

// try sends a call straight to the runner. Every call has the same ID, as a replayed one would.
func (p *pod) try(ctx context.Context, name, arguments string) (call.Result, error) {
	body := call.EncodeInvocation(&call.Invocation{ID: "same", Tool: p.tool.Name, Arguments: []byte(arguments)})
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+p.Address+call.Path, bytes.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+p.token)
	request.Header.Set(session.TicketHeader, p.ticket(name))
	response, err := p.Client.Do(request)
	if err != nil {
		return call.Result{}, err
	}
	defer response.Body.Close()
	return call.ReadReply(response.Body, call.NoEvents)
}

func (p *pod) want(status call.Status, name, arguments string) call.Result {
	p.t.Helper()
	result, err := p.try(p.t.Context(), name, arguments)
	if result.Status != status {
		p.t.Fatalf("%s in session %s: got %+v and %v, want %s", arguments, name, result, err, status)
	}
	return result
}

// until repeats a call while a replica's cache may be behind.
func (p *pod) until(status call.Status, name, arguments string) (result call.Result) {
	p.t.Helper()
	p.Eventually(func() (err error) {
		if result, err = p.try(p.t.Context(), name, arguments); result.Status != status {
			return fmt.Errorf("got %+v, want %s: %w", result, status, cmp.Or(err, errors.New("no error")))
		}
		return nil
	})
	return result
}

// flood makes calls, 16 at a time, and counts how they end.
func flood(calls int, try func(i int) (call.Result, error)) map[string]int {
	var mu sync.Mutex
	var workers sync.WaitGroup
	outcomes := map[string]int{}
	for worker := range 16 {
		workers.Go(func() {
			for i := worker; i < calls; i += 16 {
				result, err := try(i)
				mu.Lock()
				outcomes[call.Outcome(result.Status, err)]++
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return outcomes
}

func (f *fixture) ran() int {
	text, _ := os.ReadFile(f.runs)
	return strings.Count(string(text), "\n")
}

func (f *fixture) approvals() []v1alpha1.ToolApproval {
	var list v1alpha1.ToolApprovalList
	f.Must(f.Client.List(f.t.Context(), &list, client.InNamespace(f.Namespace)))
	return list.Items
}

func (f *fixture) approval(name string) *v1alpha1.ToolApproval {
	a := &v1alpha1.ToolApproval{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: name}}
	f.Must(f.Get(a))
	return a
}

func (f *fixture) patchAs(user, name, patch string) error {
	config := rest.CopyConfig(f.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: []string{"system:masters"}}
	kube, err := client.New(config, client.Options{Scheme: f.Client.Scheme(), Mapper: f.Client.RESTMapper()})
	f.Must(err)
	return kube.Patch(f.t.Context(), &v1alpha1.ToolApproval{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: name}}, client.RawPatch("application/merge-patch+json", []byte(patch)))
}

func (f *fixture) decide(name string, approved bool) {
	f.t.Helper()
	f.Must(f.patchAs("approver", name, fmt.Sprintf(`{"spec":{"decision":{"approved":%t,"by":"approver","reason":"Because."}}}`, approved)))
}

// awaitPending returns the name of the one approval that is pending.
func (f *fixture) awaitPending() (name string) {
	f.t.Helper()
	f.Eventually(func() error {
		for _, a := range f.approvals() {
			if a.PhaseAt(time.Now()) == v1alpha1.ApprovalPending {
				name = a.Name
				return nil
			}
		}
		return errors.New("none is pending")
	})
	return name
}

func (f *fixture) writes(fragment string) (count int) {
	for _, write := range f.Writes() {
		if strings.Contains(write, fragment) {
			count++
		}
	}
	return count
}
