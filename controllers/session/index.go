package session

import (
	"fmt"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// maxRemembered bounds the deletions and the reservations that are remembered.
const maxRemembered = 10_000

// index is what a replica knows about sessions, so that a claim lists nothing.
type index struct {
	// deleted are the sessions that were lately deleted while they had something to lose, with the notice of any earlier loss.
	deleted *lru.Cache[client.ObjectKey, string]
	// reserved are the spare pods that claims here have chosen, which the cache may still show as spare.
	reserved *lru.Cache[types.UID, time.Time]

	mu       sync.Mutex
	byRunner map[client.ObjectKey]*runnerSessions
}

type runnerSessions struct {
	all map[string]struct{}
	// served are the named sessions that have a pod, and counted adds those that are being given one.
	served, counted map[string]struct{}
	ended           map[string]struct{}
	// users has the user of each counted session that has one.
	users map[string]string
}

func (r *runnerSessions) count(s *v1alpha1.ToolSession, counts bool) {
	include(r.counted, s.Name, counts)
	if delete(r.users, s.Name); counts && s.Spec.UserID != "" {
		r.users[s.Name] = s.Spec.UserID
	}
}

func (r *runnerSessions) countOf(user string) (count int) {
	for _, other := range r.users {
		if other == user {
			count++
		}
	}
	return count
}

func newIndex() *index {
	x := &index{byRunner: map[client.ObjectKey]*runnerSessions{}}
	// Only a size below 1 fails.
	x.deleted, _ = lru.New[client.ObjectKey, string](maxRemembered)
	x.reserved, _ = lru.New[types.UID, time.Time](maxRemembered)
	return x
}

func runnerOf(s *v1alpha1.ToolSession) client.ObjectKey {
	return client.ObjectKey{Namespace: s.Namespace, Name: s.Spec.Runner}
}

// change runs an edit of the sessions of s's runner.
func (x *index) change(s *v1alpha1.ToolSession, edit func(*runnerSessions)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	r := x.byRunner[runnerOf(s)]
	if r == nil {
		r = &runnerSessions{all: map[string]struct{}{}, served: map[string]struct{}{}, counted: map[string]struct{}{}, ended: map[string]struct{}{}, users: map[string]string{}}
		x.byRunner[runnerOf(s)] = r
	}
	if edit(r); len(r.all)+len(r.counted) == 0 {
		delete(x.byRunner, runnerOf(s))
	}
}

func include(set map[string]struct{}, name string, belongs bool) {
	if belongs {
		set[name] = struct{}{}
	} else {
		delete(set, name)
	}
}

func (x *index) record(s *v1alpha1.ToolSession, exists bool) {
	x.change(s, func(r *runnerSessions) {
		include(r.all, s.Name, exists)
		served := exists && s.Spec.Name != "" && s.Status.PodName != ""
		include(r.served, s.Name, served)
		r.count(s, served)
		include(r.ended, s.Name, exists && s.Status.Phase == v1alpha1.SessionEnded)
	})
}

// OnAdd, OnUpdate and OnDelete follow the cache of sessions.
func (x *index) OnAdd(object any, _ bool) { x.record(object.(*v1alpha1.ToolSession), true) }

func (x *index) OnUpdate(_, object any) { x.OnAdd(object, false) }

func (x *index) OnDelete(object any) {
	if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	s := object.(*v1alpha1.ToolSession)
	x.record(s, false)
	var earlierLoss string
	if s.Status.Phase == v1alpha1.SessionEnded {
		earlierLoss = s.Status.Notice
	}
	x.deleted.Add(client.ObjectKeyFromObject(s), earlierLoss)
}

// admit counts a named session at once, before the cache shows its pod, or says why there is no room for it.
func (x *index) admit(s *v1alpha1.ToolSession, maxSessions, maxForUser int) (refusal error) {
	x.change(s, func(r *runnerSessions) {
		switch _, counted := r.counted[s.Name]; {
		case counted || s.Spec.Name == "":
		case len(r.counted) >= maxSessions:
			refusal = busy(fmt.Sprintf("The runner %q has %d sessions, which is its workspace.maxSessions, so the call did not run. Try it again when one has ended.", s.Spec.Runner, maxSessions))
		case s.Spec.UserID != "" && r.countOf(s.Spec.UserID) >= maxForUser:
			refusal = busy(fmt.Sprintf("You have %d sessions on the runner %q, which is the policy's users.maxSessions, so the call did not run. Use one of them, or end one.", maxForUser, s.Spec.Runner))
		default:
			r.count(s, true)
		}
	})
	return refusal
}

// withdraw undoes admit, for a claim that failed. A racing claim of the same session may have succeeded.
func (x *index) withdraw(s *v1alpha1.ToolSession) {
	x.change(s, func(r *runnerSessions) {
		_, served := r.served[s.Name]
		r.count(s, served)
	})
}

// reservedFor is how long a claim may take to make a spare its own.
const reservedFor = 10 * time.Second

// reserve reports false if another claim has just chosen the pod.
func (x *index) reserve(pod types.UID) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if at, taken := x.reserved.Get(pod); taken && time.Since(at) < reservedFor {
		return false
	}
	x.reserved.Add(pod, time.Now())
	return true
}

func (x *index) endedCount(s *v1alpha1.ToolSession) (count int) {
	x.change(s, func(r *runnerSessions) { count = len(r.ended) })
	return count
}

func (x *index) sessionsOf(runner client.ObjectKey) (requests []ctrl.Request) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if r := x.byRunner[runner]; r != nil {
		for name := range r.all {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: runner.Namespace, Name: name}})
		}
	}
	return requests
}
