package selector

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/toolcrib/toolcrib/internal/selector/remote"
)

const (
	// maxBoost is the largest share that past use adds to a score. It settles a near tie, but cannot lift a poor
	// match over a good one.
	maxBoost = 0.1
	// fullUse is the number of successful calls that earns the whole boost.
	fullUse = 4
	// maxUsed is the number of tools whose use is remembered.
	maxUsed = 256
	// maxQueries is the number of queries whose vectors are remembered.
	maxQueries = 512
)

// Memory is what a gateway learns as it runs: which tools were used, and the
// vectors of queries. It outlives snapshots, and is safe for concurrent use.
type Memory struct {
	// uses is replaced, never changed, so that ranking takes no lock.
	uses atomic.Pointer[useCounts]

	mu sync.Mutex
	// When recent holds half of maxQueries, it replaces older and a new one is started.
	recent, older map[string]*queryVector
}

// NewMemory returns an empty Memory.
func NewMemory() *Memory {
	m := &Memory{recent: map[string]*queryVector{}}
	m.uses.Store(&useCounts{})
	return m
}

type useCounts map[string]uint8

func (u useCounts) boost(tool string) float32 { return 1 + maxBoost*float32(u[tool])/fullUse }

// Used records a successful call of a tool.
func (m *Memory) Used(tool string) {
	if (*m.uses.Load())[tool] == fullUse {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	uses := maps.Clone(*m.uses.Load())
	for uses[tool] == 0 && len(uses) >= maxUsed {
		for name := range uses {
			uses[name]--
		}
		maps.DeleteFunc(uses, func(_ string, count uint8) bool { return count == 0 })
	}
	uses[tool] = min(uses[tool]+1, fullUse)
	m.uses.Store(&uses)
}

// queryVector is an embedding that is known once ready is closed.
type queryVector struct {
	ready  chan struct{}
	vector remote.Vector
	err    error
	// abandoned says that the caller who asked for it went away.
	abandoned bool
}

// vector returns the vector remembered under key, or else calls embed. Callers
// who want the same key at once share one call. A failure is not remembered.
func (m *Memory) vector(ctx context.Context, key string, embed func() (remote.Vector, error)) (remote.Vector, error) {
	for {
		entry, isNew := m.getOrAdd(key)
		if isNew {
			if entry.vector, entry.err = embed(); entry.err != nil {
				entry.abandoned = ctx.Err() != nil
				m.forget(key)
			}
			close(entry.ready)
			return entry.vector, entry.err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-entry.ready:
			if !entry.abandoned {
				return entry.vector, entry.err
			}
		}
	}
}

func (m *Memory) getOrAdd(key string) (entry *queryVector, isNew bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if entry = m.recent[key]; entry != nil {
		return entry, false
	}
	if entry = m.older[key]; entry == nil {
		entry, isNew = &queryVector{ready: make(chan struct{})}, true
	}
	if len(m.recent) >= maxQueries/2 {
		m.older, m.recent = m.recent, map[string]*queryVector{}
	}
	m.recent[key] = entry
	return entry, isNew
}

func (m *Memory) forget(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.recent, key)
	delete(m.older, key)
}
