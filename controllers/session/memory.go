package session

import (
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

// memory is what a replica knows about sessions, so that a claim lists nothing.
type memory struct {
	// deleted are the sessions that were lately deleted while they had something to lose, with the notice of any earlier loss.
	deleted *lru.Cache[client.ObjectKey, string]
	// reserved are the spare pods that claims here have chosen, which the cache may still show as spare.
	reserved *lru.Cache[types.UID, time.Time]

	mu       sync.Mutex
	byRunner map[client.ObjectKey]*runnerSessions
}

type runnerSessions struct {
	all map[string]struct{}
	// counted are the named sessions that have a pod, or are being given one, and ended those that have ended.
	counted, ended map[string]struct{}
}

func newMemory() *memory {
	m := &memory{byRunner: map[client.ObjectKey]*runnerSessions{}}
	// Only a size below 1 fails.
	m.deleted, _ = lru.New[client.ObjectKey, string](maxRemembered)
	m.reserved, _ = lru.New[types.UID, time.Time](maxRemembered)
	return m
}

func runnerOf(s *v1alpha1.ToolSession) client.ObjectKey {
	return client.ObjectKey{Namespace: s.Namespace, Name: s.Spec.Runner}
}

// change runs an edit of the sessions of s's runner.
func (m *memory) change(s *v1alpha1.ToolSession, edit func(*runnerSessions)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.byRunner[runnerOf(s)]
	if r == nil {
		r = &runnerSessions{all: map[string]struct{}{}, counted: map[string]struct{}{}, ended: map[string]struct{}{}}
		m.byRunner[runnerOf(s)] = r
	}
	if edit(r); len(r.all)+len(r.counted) == 0 {
		delete(m.byRunner, runnerOf(s))
	}
}

func include(set map[string]struct{}, name string, belongs bool) {
	if belongs {
		set[name] = struct{}{}
	} else {
		delete(set, name)
	}
}

func (m *memory) record(s *v1alpha1.ToolSession, exists bool) {
	m.change(s, func(r *runnerSessions) {
		include(r.all, s.Name, exists)
		include(r.counted, s.Name, exists && s.Spec.Name != "" && s.Status.PodName != "")
		include(r.ended, s.Name, exists && s.Status.Phase == v1alpha1.SessionEnded)
	})
}

// OnAdd, OnUpdate and OnDelete follow the cache of sessions.
func (m *memory) OnAdd(object any, _ bool) { m.record(object.(*v1alpha1.ToolSession), true) }

func (m *memory) OnUpdate(_, object any) { m.OnAdd(object, false) }

func (m *memory) OnDelete(object any) {
	if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	s := object.(*v1alpha1.ToolSession)
	m.record(s, false)
	m.deleted.Add(client.ObjectKeyFromObject(s), "")
	if s.Status.Phase == v1alpha1.SessionEnded {
		m.deleted.Add(client.ObjectKeyFromObject(s), s.Status.Notice)
	}
}

// admit counts a named session at once, before the cache shows its pod. It reports false if the runner has no room.
func (m *memory) admit(s *v1alpha1.ToolSession, maxSessions int) (admitted bool) {
	m.change(s, func(r *runnerSessions) {
		_, counted := r.counted[s.Name]
		admitted = counted || s.Spec.Name == "" || len(r.counted) < maxSessions
		include(r.counted, s.Name, admitted && s.Spec.Name != "")
	})
	return admitted
}

// withdraw undoes admit, for a session that got no pod.
func (m *memory) withdraw(s *v1alpha1.ToolSession) {
	m.change(s, func(r *runnerSessions) { delete(r.counted, s.Name) })
}

// reservedFor is how long a claim may take to make a spare its own.
const reservedFor = 10 * time.Second

// reserve reports false if another claim has just chosen the pod.
func (m *memory) reserve(pod types.UID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if at, taken := m.reserved.Get(pod); taken && time.Since(at) < reservedFor {
		return false
	}
	m.reserved.Add(pod, time.Now())
	return true
}

func (m *memory) endedCount(s *v1alpha1.ToolSession) (count int) {
	m.change(s, func(r *runnerSessions) { count = len(r.ended) })
	return count
}

func (m *memory) sessionsOf(runner client.ObjectKey) (requests []ctrl.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.byRunner[runner]; r != nil {
		for name := range r.all {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: runner.Namespace, Name: name}})
		}
	}
	return requests
}
