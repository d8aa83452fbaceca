package session_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/controllers/internal/runnerpod"
	"github.com/toolcrib/toolcrib/controllers/internal/signer"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	sessions "github.com/toolcrib/toolcrib/controllers/session"
	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/controllers/users"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// fixture is a runner and an agent's pod. The test plays the ReplicaSet and the kubelet.
type fixture struct {
	*testenv.Env
	t      testing.TB
	key    ed25519.PrivateKey
	runner *v1alpha1.ToolRunner
	agent  *corev1.Pod
	token  string
	client *http.Client
	// pods answers for every runner pod. states are what it says of each session, and orders what it was told.
	pods           *httptest.Server
	states, orders sync.Map
}

var settings = workload.Settings{Image: "toolcrib:1"}

func newFixture(t testing.TB, workspace v1alpha1.Workspace) *fixture {
	f := &fixture{Env: testenv.New(t), t: t, key: sessiontest.NewKey()}
	f.client = &http.Client{Transport: &http.Transport{TLSClientConfig: session.ClientTLS(session.PublicKeyOf(f.key))}}
	f.runner = &v1alpha1.ToolRunner{ObjectMeta: metav1.ObjectMeta{Name: "coding"}, Spec: v1alpha1.ToolRunnerSpec{Image: "busybox", Workspace: workspace}}
	f.Create(f.runner, &v1alpha1.ToolTierPolicy{ObjectMeta: metav1.ObjectMeta{Name: "coding"}, Spec: v1alpha1.ToolTierPolicySpec{ServiceAccountNames: []string{"default", "other"}}})
	f.agent, f.token = f.newAgent("default")

	mux := http.NewServeMux()
	mux.HandleFunc("GET "+session.StatePath+"{key}", func(w http.ResponseWriter, r *http.Request) {
		if state, known := f.states.Load(r.PathValue("key")); known {
			_ = json.NewEncoder(w).Encode(state)
		} else {
			http.NotFound(w, r)
		}
	})
	mux.HandleFunc("POST "+session.StatePath+"{key}", func(w http.ResponseWriter, r *http.Request) {
		signed, _ := call.ReadBody(w, r, 1<<20)
		order, _ := session.Verify(string(signed), session.PublicKeyOf(f.key))
		f.orders.Store(order.ID+" "+order.Directory, order.Ended)
	})
	f.pods = httptest.NewServer(mux)
	t.Cleanup(f.pods.Close)
	return f
}

// newAgent returns a pod of that account, and its gateway's token.
func (f *fixture) newAgent(account string) (*corev1.Pod, string) {
	return f.newAgentIn(f.Env, account)
}

func (f *fixture) newAgentIn(home *testenv.Env, account string) (*corev1.Pod, string) {
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: home.Namespace, Name: account}}
	f.Must(client.IgnoreAlreadyExists(f.Client.Create(f.t.Context(), owner)))
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "agent-", Labels: map[string]string{v1alpha1.PolicyLabel: "coding"}},
		Spec:       corev1.PodSpec{ServiceAccountName: account, Containers: []corev1.Container{{Name: "main", Image: "agent"}}},
	}
	home.Create(pod)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:      []string{call.AudiencePrefix + identity.Qualify(home.Namespace, f.Namespace, "coding")},
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name},
	}}
	f.Must(f.Client.SubResource("token").Create(f.t.Context(), owner, request))
	return pod, request.Status.Token
}

// replica is one of the operator's.
type replica struct {
	*fixture
	address string
	stop    func()
	// userToken goes with each request, unless it is empty.
	userToken string
}

func (f *fixture) start() replica {
	r := replica{fixture: f, address: fmt.Sprint("127.0.0.1:", f.FreePort())}
	r.stop = f.Start(func(m *controllers.Manager) error {
		keys, err := signer.New(m, 0)
		routes := http.NewServeMux()
		userKeys, usersErr := users.Setup(m, []string{"127.0.0.1"}, routes)
		return errors.Join(err, usersErr, sessions.Setup(m, sessions.Options{
			Settings: settings, RunnerPods: m.RunnerPods, Signer: keys, Users: userKeys, Key: f.key, Listen: r.address, Routes: routes,
		}))
	})
	f.Eventually(func() error { return testkit.Listening(r.address)(f.t.Context()) })
	return r
}

func (r replica) ask(ctx context.Context, path, token string, request session.Request) (ticket session.Ticket, err error) {
	request.Runner = "coding"
	body, _ := json.Marshal(request)
	post, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+r.address+path, bytes.NewReader(body))
	post.Header.Set("Authorization", "Bearer "+token)
	post.Header.Set(call.UserTokenHeader, r.userToken)
	response, err := r.client.Do(post)
	if err != nil {
		return ticket, err
	}
	defer response.Body.Close()
	var answer struct {
		session.Claim
		call.ErrorBody
	}
	switch err := json.NewDecoder(response.Body).Decode(&answer); {
	case err != nil || path == session.EndPath && answer.Error == nil:
		return ticket, err
	case answer.Error != nil:
		return ticket, answer.Error
	case answer.Busy != "":
		return ticket, errors.New("busy: " + answer.Busy)
	}
	return session.Verify(answer.Ticket, session.PublicKeyOf(r.key))
}

func (r replica) try(name string) (session.Ticket, error) {
	return r.ask(r.t.Context(), session.ClaimPath, r.token, session.Request{Name: name})
}

func (r replica) claim(name string) session.Ticket {
	r.t.Helper()
	ticket, err := r.try(name)
	r.Must(err)
	return ticket
}

// addSpares makes pods as the runner's ReplicaSet would.
func (f *fixture) addSpares(count int) {
	template, err := runnerpod.Template(f.runner, settings, workload.Namespace{})
	f.Must(err)
	for range count {
		pod := &corev1.Pod{ObjectMeta: *template.ObjectMeta.DeepCopy(), Spec: template.Spec}
		pod.GenerateName, pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "spare-", "1"
		f.Create(pod)
		f.Must(f.run(pod))
	}
}

// run reports a pod ready, with its name for a key, and makes the volume that Kubernetes would.
func (f *fixture) run(pod *corev1.Pod) error {
	for _, volume := range pod.Spec.Volumes {
		if volume.Ephemeral != nil {
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: pod.Name + "-" + volume.Name}, Spec: volume.Ephemeral.VolumeClaimTemplate.Spec}
			claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}}
			if err := f.Client.Create(f.t.Context(), claim); client.IgnoreAlreadyExists(err) != nil {
				return err
			}
		}
	}
	address := netip.MustParseAddrPort(f.pods.Listener.Addr().String())
	report, _ := json.Marshal(session.Report{Key: session.PublicKey(pod.Name), Port: int(address.Port())})
	before := client.MergeFrom(pod.DeepCopy())
	pod.Status.PodIP, pod.Status.Conditions = address.Addr().String(), []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "install", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: string(report)}}}}
	return f.Client.Status().Patch(f.t.Context(), pod, before)
}

// runNewPods starts each pod that the operator makes, until the test ends.
func (f *fixture) runNewPods() {
	var kubelet sync.WaitGroup
	f.t.Cleanup(kubelet.Wait)
	kubelet.Go(func() {
		for ; f.t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
			for _, pod := range f.sessionPods() {
				if pod.Status.PodIP == "" {
					_ = f.run(&pod) // The next round tries again.
				}
			}
		}
	})
}

func (f *fixture) sessionPods() []corev1.Pod {
	var pods corev1.PodList
	_ = f.Client.List(f.t.Context(), &pods, client.InNamespace(f.Namespace), client.HasLabels{v1alpha1.SessionLabel})
	return pods.Items
}

func (f *fixture) pod(ticket session.Ticket) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: string(ticket.PodKey)}}
	f.Must(f.Get(pod))
	return pod
}

// await returns the session once it is in a phase.
func (f *fixture) await(ticket session.Ticket, phase v1alpha1.SessionPhase) *v1alpha1.ToolSession {
	f.t.Helper()
	s := &v1alpha1.ToolSession{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: ticket.Key}}
	f.Eventually(func() error {
		if err := f.Get(s); err != nil || s.Status.Phase == phase {
			return err
		}
		return fmt.Errorf("the session is %+v, want %s", s.Status, phase)
	})
	return s
}

func (f *fixture) awaitPods(count int) {
	f.t.Helper()
	f.Eventually(func() error {
		if pods := f.sessionPods(); len(pods) != count {
			return fmt.Errorf("sessions have %d pods, want %d", len(pods), count)
		}
		return nil
	})
}
