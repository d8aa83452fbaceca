package session_test

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/session"
)

var withStorage = v1alpha1.Workspace{Storage: &v1alpha1.Storage{Size: resource.MustParse("1Gi")}}

func wantRefusal(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v, want %q", err, says)
	}
}

func TestASpareIsClaimedInTwoWritesAndBelongsToWhoeverTheSessionDoes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, v1alpha1.Workspace{})
	f.addSpares(5)
	r := f.start()
	named := r.claim("chat")
	if pod := f.pod(named); len(f.Writes()) != 2 || pod.Labels["pod-template-hash"] != "" || !metav1.IsControlledBy(pod, f.await(named, v1alpha1.SessionActive)) {
		t.Errorf("after %q, the pod is %+v", f.Writes(), pod.ObjectMeta)
	}
	own := r.claim("")
	if owner := f.await(own, v1alpha1.SessionActive).OwnerReferences[0]; owner.UID != f.agent.UID {
		t.Errorf("a pod's own session goes with %+v", owner)
	}

	as := func(account, name string) (session.Ticket, error) {
		_, token := f.newAgent(account)
		return r.ask(t.Context(), session.ClaimPath, token, session.Request{Name: name})
	}
	sameAgent, _ := as("default", "chat")
	otherPod, _ := as("default", "")
	otherAgent, _ := as("other", "chat")
	if sameAgent != named || otherPod.PodKey == own.PodKey || otherAgent.PodKey == named.PodKey || len(f.sessionPods()) != 4 {
		t.Errorf("got %+v, %+v and %+v", sameAgent, otherPod, otherAgent)
	}
	_, err := as("unlisted", "chat")
	wantRefusal(t, err, "serviceAccountNames")
	_, err = r.ask(t.Context(), session.ClaimPath, "forged", session.Request{})
	wantRefusal(t, err, "identity token")
	_, err = r.try("../chat")
	wantRefusal(t, err, "cannot name a session")
}

func TestRacingClaimsOnTwoReplicasGiveEachSessionOnePodOfItsOwn(t *testing.T) {
	t.Parallel()
	const sessions, claimsEach = 8, 4
	f := newFixture(t, v1alpha1.Workspace{})
	f.addSpares(3)
	f.runNewPods()
	replicas := []replica{f.start(), f.start()}
	var tickets [sessions][claimsEach]session.Ticket
	var claims sync.WaitGroup
	for s := range sessions {
		for c := range claimsEach {
			claims.Go(func() {
				var err error
				if tickets[s][c], err = replicas[c%2].try(fmt.Sprint("chat-", s)); err != nil {
					t.Error(err)
				}
			})
		}
	}
	claims.Wait()
	pods := map[session.PublicKey]bool{}
	for _, same := range tickets {
		for _, ticket := range same {
			if pods[ticket.PodKey] = true; ticket != same[0] || ticket.Notice != "" {
				t.Errorf("one session got %+v and %+v", same[0], ticket)
			}
		}
	}
	if f.awaitPods(sessions); len(pods) != sessions {
		t.Errorf("%d sessions have %d pods", sessions, len(pods))
	}
}

// A claim with storage takes four writes: the session, the pod, the volume's owner, and the session again.
func TestAnOperatorKilledAtAnyWriteOfAClaimLeaksAndSharesNothing(t *testing.T) {
	t.Parallel()
	for _, spares := range []int{0, 1} {
		for fatal := range int32(4) {
			t.Run(fmt.Sprintf("%d spares, write %d", spares, fatal), func(t *testing.T) {
				t.Parallel()
				f := newFixture(t, withStorage)
				f.addSpares(spares)
				f.runNewPods()
				var writes atomic.Int32
				f.Intercept(func(r *http.Request) error {
					if r.Method != http.MethodGet && writes.Add(1) > fatal {
						return errors.New("killed")
					}
					return nil
				})
				first := f.start()
				_, err := first.try("cut-off")
				wantRefusal(t, err, "killed")
				first.stop()
				f.Intercept(nil)

				// The second session may take the very spare that the first had named.
				next := f.start()
				other, resumed := next.claim("other"), next.claim("cut-off")
				f.awaitPods(2)
				for _, ticket := range []session.Ticket{other, resumed} {
					s := f.await(ticket, v1alpha1.SessionActive)
					volume := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: s.Status.Volume}}
					f.Must(f.Get(volume))
					owners := fmt.Sprint(volume.OwnerReferences)
					if !metav1.IsControlledBy(f.pod(ticket), s) || ticket.Notice != "" || len(volume.OwnerReferences) != 2 ||
						!strings.Contains(owners, string(s.UID)) || !strings.Contains(owners, string(f.pod(ticket).UID)) {
						t.Errorf("%+v has a volume of %s", ticket, owners)
					}
				}
			})
		}
	}
}

func TestAPodThatStartsSlowlyCostsNoFurtherWrites(t *testing.T) {
	t.Parallel()
	f := newFixture(t, v1alpha1.Workspace{})
	f.addSpares(1)
	r := f.start()
	ticket := r.claim("chat")
	pod := f.pod(ticket)
	pod.Status.Conditions = nil
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "runner", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}}}}
	f.Must(f.Client.Status().Update(t.Context(), pod))
	// A gateway asks again and again, for longer than the reconciler leaves a new session alone.
	for range 15 {
		r.claim("chat")
		time.Sleep(200 * time.Millisecond)
	}
	if writes := f.Writes(); len(writes) != 2 {
		t.Errorf("the claim took %q", writes)
	}
}

func TestASpareOfAnEarlierSpecIsNotGivenOut(t *testing.T) {
	t.Parallel()
	f := newFixture(t, v1alpha1.Workspace{})
	f.addSpares(1)
	f.Edit(f.runner, func() { f.runner.Spec.Image = "alpine" })
	f.runNewPods()
	if image := f.pod(f.start().claim("chat")).Spec.Containers[0].Image; image != "alpine" {
		t.Errorf("the session runs %s", image)
	}
}

func TestWhatKeepsASessionFromAPodIsNamed(t *testing.T) {
	t.Parallel()
	t.Run("maxSessions", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t, v1alpha1.Workspace{MaxSessions: 1})
		f.addSpares(3)
		r := f.start()
		first := r.claim("first")
		_, err := r.try("second")
		wantRefusal(t, err, "busy: The runner \"coding\" has 1 sessions, which is its workspace.maxSessions")
		if r.claim(""); r.claim("first") != first {
			t.Error("a session was evicted for room")
		}
		_, err = r.ask(t.Context(), session.EndPath, f.token, session.Request{Name: "first"})
		f.Must(err)
		f.Eventually(func() error { _, err := r.try("second"); return err })
	})
	t.Run("a quota", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t, v1alpha1.Workspace{MaxSessions: 1})
		full := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}
		quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "few-pods"}, Spec: corev1.ResourceQuotaSpec{Hard: full}}
		f.Create(quota)
		quota.Status = corev1.ResourceQuotaStatus{Hard: full, Used: full}
		f.Must(f.Client.Status().Update(t.Context(), quota))
		r := f.start()
		_, err := r.try("first")
		wantRefusal(t, err, "exceeded quota: few-pods")
		f.addSparesPast(quota)
		f.Eventually(func() error { _, err := r.try("second"); return err })
	})
	t.Run("a full node", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t, v1alpha1.Workspace{})
		r, refused := f.start(), make(chan error)
		go func() { _, err := r.try("chat"); refused <- err }()
		f.awaitPods(1)
		pod := &f.sessionPods()[0]
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "Too many pods"}}
		f.Must(f.Client.Status().Update(t.Context(), pod))
		wantRefusal(t, <-refused, "has no node: Too many pods")
		f.runNewPods()
		if ticket := r.claim("chat"); string(ticket.PodKey) != pod.Name || ticket.Notice != "" {
			t.Errorf("once there is room: got %+v", ticket)
		}
	})
}

func (f *fixture) addSparesPast(quota *corev1.ResourceQuota) {
	f.Must(f.Client.Delete(f.t.Context(), quota))
	f.Eventually(func() error {
		return f.Client.Create(f.t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "probe"}, Spec: f.agent.Spec}, client.DryRunAll)
	})
	f.addSpares(1)
}

func TestALostPodIsReplacedWithANoticeOfWhatWentWithIt(t *testing.T) {
	t.Parallel()
	for says, workspace := range map[string]v1alpha1.Workspace{
		"workspace is new, because its pod was stopped (Disk full.)": {},
		"stopped (Disk full.). The workspace's files are kept":       withStorage,
		"files are kept": {Scope: v1alpha1.ScopeSession, ClaimName: "code"},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, workspace)
			f.addSpares(1)
			f.runNewPods()
			r := f.start()
			before := r.claim("chat")
			lost, had := f.pod(before), f.await(before, v1alpha1.SessionActive).Status
			lost.Status.Phase, lost.Status.Message = corev1.PodFailed, "Disk full."
			f.Must(f.Client.Status().Update(t.Context(), lost))
			f.awaitPods(0)

			after := r.claim("chat")
			pod, has := fmt.Sprint(f.pod(after).Spec), f.await(after, v1alpha1.SessionActive).Status
			if after.ID == before.ID || !strings.Contains(after.Notice, says) || has.Volume != had.Volume || has.Directory != had.Directory ||
				!strings.Contains(pod, had.Volume) || !strings.Contains(pod, had.Directory) {
				t.Errorf("%+v became %+v, with %+v", had, has, after)
			}
		})
	}
}

func TestAPodThatEndsWithNoMessageIsNotSaidToBeDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, v1alpha1.Workspace{})
	f.addSpares(2)
	r := f.start()
	before := r.claim("chat")
	f.await(before, v1alpha1.SessionActive)
	evicted := f.pod(before)
	evicted.Status.Phase = corev1.PodSucceeded
	f.Must(f.Client.Status().Update(t.Context(), evicted))
	f.await(before, v1alpha1.SessionEnded)
	if notice := r.claim("chat").Notice; !strings.Contains(notice, "the node stopped its pod") {
		t.Errorf("got %q", notice)
	}
}

func TestAnIdleSessionCostsNoWritesAndThenEnds(t *testing.T) {
	t.Parallel()
	f := newFixture(t, v1alpha1.Workspace{IdleTimeout: &metav1.Duration{Duration: time.Second}})
	f.addSpares(3)
	r := f.start()
	own, inUse := r.claim(""), r.claim("in-use")
	f.states.Store(inUse.Key, session.State{LastUsed: time.Now()})
	idle := r.claim("idle")
	f.states.Store(idle.Key, session.State{LastUsed: time.Now(), Idle: 500 * time.Millisecond})
	time.Sleep(4 * time.Second)
	if writes := f.Writes(); len(writes) != 6 {
		t.Errorf("three claims and four quiet seconds took %q", writes)
	}

	f.states.Store(idle.Key, session.State{LastUsed: time.Now(), Idle: time.Second})
	f.await(idle, v1alpha1.SessionEnded)
	f.awaitPods(2)
	f.await(own, v1alpha1.SessionActive)
	r.stop()
	f.addSpares(1)
	if again := f.start().claim("idle"); !strings.Contains(again.Notice, "idle for 1s") {
		t.Errorf("after a restart of the operator: got %+v", again)
	}
}

func TestAnIdleSessionWithStorageIsSuspendedUntilItsVolumeExpires(t *testing.T) {
	t.Parallel()
	workspace := withStorage.DeepCopy()
	workspace.IdleTimeout = &metav1.Duration{Duration: time.Second}
	f := newFixture(t, *workspace)
	f.addSpares(1)
	f.runNewPods()
	r := f.start()
	volume := f.await(r.claim("chat"), v1alpha1.SessionSuspended).Status.Volume
	resumed := r.claim("chat")
	if !strings.Contains(resumed.Notice, "files are kept") || !strings.Contains(fmt.Sprint(f.pod(resumed).Spec.Volumes), volume) {
		t.Errorf("got %+v", resumed)
	}

	f.await(resumed, v1alpha1.SessionSuspended)
	f.Edit(f.runner, func() { f.runner.Spec.Workspace.Storage.Retain = &metav1.Duration{Duration: time.Second} })
	f.await(resumed, v1alpha1.SessionEnded)
	f.Eventually(func() error {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: volume}}
		if err := f.Get(claim); !apierrors.IsNotFound(err) && claim.DeletionTimestamp == nil {
			return errors.New("the volume is still there")
		}
		return nil
	})
	if fresh := r.claim("chat"); !strings.Contains(fresh.Notice, "not used for 1s: files from earlier calls are gone") {
		t.Errorf("got %+v", fresh)
	}
}

func TestADeletedSessionLosesItsPodAndDirectoryAndIsToldSo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, v1alpha1.Workspace{Scope: v1alpha1.ScopePod, ClaimName: "code"})
	f.addSpares(1)
	f.runNewPods()
	r := f.start()
	first := r.claim("")
	directory := "pods/" + string(f.agent.UID)
	if mounts := fmt.Sprint(f.pod(first).Spec.Containers[0].VolumeMounts); !strings.Contains(mounts, "/workspace/"+directory+" "+directory) {
		t.Errorf("the pod mounts %s", mounts)
	}
	f.Must(f.Client.Delete(t.Context(), f.await(first, v1alpha1.SessionActive)))
	f.awaitPods(0)
	f.Eventually(func() error {
		if _, ordered := f.orders.Load(first.ID + " " + directory); !ordered {
			return errors.New("no pod was told to remove the directory")
		}
		return nil
	})
	if next := r.claim(""); !strings.Contains(next.Notice, "the session was ended") {
		t.Errorf("got %+v", next)
	}

	f.Must(f.Client.Delete(t.Context(), f.runner))
	f.awaitPods(0)
}

func TestOnASharedRunnerASessionKeepsToOneReplica(t *testing.T) {
	t.Parallel()
	f := newFixture(t, v1alpha1.Workspace{Scope: v1alpha1.ScopeShared})
	f.addSpares(3)
	replicas := []replica{f.start(), f.start()}
	first := replicas[0].claim("chat")
	for i := range 10 {
		if again := replicas[i%2].claim("chat"); again != first {
			t.Fatalf("%+v became %+v", first, again)
		}
	}
	_, err := replicas[0].ask(t.Context(), session.EndPath, f.token, session.Request{Name: "chat"})
	if _, told := f.orders.Load(first.ID + " "); err != nil || !told || f.pod(first).DeletionTimestamp != nil || len(f.sessionPods()) > 0 {
		t.Errorf("ending the session gave %v, and its pod was told: %t", err, told)
	}
}

func TestASessionLeavesAPodThatCannotServeIt(t *testing.T) {
	t.Parallel()
	for scope, notice := range map[string]string{v1alpha1.ScopeSession: "", v1alpha1.ScopeShared: "stopped answering"} {
		f := newFixture(t, v1alpha1.Workspace{Scope: scope})
		f.addSpares(1)
		r := f.start()
		broken := f.pod(r.claim("chat"))
		broken.Status.Conditions = nil
		if scope == v1alpha1.ScopeSession {
			broken.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "runner", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}}}
			f.Edit(f.runner, func() { f.runner.Spec.Image = "corrected" })
		}
		f.Must(f.Client.Status().Update(t.Context(), broken))
		f.addSpares(1)
		f.runNewPods()
		f.Eventually(func() error {
			next, err := r.try("chat")
			if string(next.PodKey) == broken.Name || (next.Notice == "") != (notice == "") || !strings.Contains(next.Notice, notice) {
				return fmt.Errorf("with the scope %s, the next ticket is %+v", scope, next)
			}
			return err
		})
	}
}

func TestRacingFirstCallsStillCountTowardsMaxSessions(t *testing.T) {
	t.Parallel()
	f := newFixture(t, v1alpha1.Workspace{MaxSessions: 1})
	f.addSpares(9)
	r := f.start()
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() { _, _ = r.try("first") })
	}
	calls.Wait()
	f.Eventually(func() error {
		if _, err := r.try("second"); err == nil || !strings.Contains(err.Error(), "maxSessions") {
			return fmt.Errorf("a second session got %w", err)
		}
		return nil
	})
}

// BenchmarkClaim times a claim of a spare while the runner has few sessions, and many.
func BenchmarkClaim(b *testing.B) {
	f := newFixture(b, v1alpha1.Workspace{MaxSessions: 10_000})
	r, made := f.start(), 0
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	claim := func(count int) (times []time.Duration) {
		f.addSpares(count)
		time.Sleep(100 * time.Millisecond)
		for range count {
			made++
			started := time.Now()
			r.claim(fmt.Sprint("chat-", made))
			times = append(times, time.Since(started))
		}
		return times
	}
	for _, sessions := range []int{10, 5000} {
		for made < sessions {
			claim(min(50, sessions-made))
		}
		var times []time.Duration
		for range 20 {
			times = append(times, claim(2)...)
		}
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, fmt.Sprintf("ms-at-%d", sessions))
		b.ReportMetric(heap(), fmt.Sprintf("heap-MiB-at-%d", sessions))
	}
	b.ReportMetric(0, "ns/op")
}
