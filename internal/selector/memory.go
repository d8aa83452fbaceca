package selector

import (
	"context"
	"maps"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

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
	// maxUsers is the number of users whose use is remembered.
	maxUsers = 10_000
	// maxQueries is the number of queries whose vectors are remembered.
	maxQueries = 512
)

// Memory is what a gateway learns as it runs: which tools were used, and the
// vectors of queries. It outlives snapshots, and is safe for concurrent use.
type Memory struct {
	vectors *lru.Cache[string, *queryVector]

	mu sync.Mutex
	// uses is by the ID of a user, which may be empty.
	uses *lru.Cache[string, useCounts]
}

// NewMemory returns an empty Memory.
func NewMemory() *Memory {
	vectors, _ := lru.New[string, *queryVector](maxQueries) // It fails only for a size below 1.
	uses, _ := lru.New[string, useCounts](maxUsers)
	return &Memory{vectors: vectors, uses: uses}
}

type useCounts map[string]uint8

func (u useCounts) boost(tool string) float32 { return 1 + maxBoost*float32(u[tool])/fullUse }

// Used records a successful call of a tool, which changes the ranking for that user alone.
func (m *Memory) Used(user, tool string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	uses, known := m.uses.Get(user)
	if !known {
		uses = useCounts{}
		m.uses.Add(user, uses)
	}
	for uses[tool] == 0 && len(uses) >= maxUsed {
		for name := range uses {
			uses[name]--
		}
		maps.DeleteFunc(uses, func(_ string, count uint8) bool { return count == 0 })
	}
	uses[tool] = min(uses[tool]+1, fullUse)
}

func (m *Memory) useCounts(user string) useCounts {
	m.mu.Lock()
	defer m.mu.Unlock()
	uses, _ := m.uses.Get(user)
	return maps.Clone(uses)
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
		entry := &queryVector{ready: make(chan struct{})}
		earlier, known, _ := m.vectors.PeekOrAdd(key, entry)
		if !known {
			if entry.vector, entry.err = embed(); entry.err != nil {
				entry.abandoned = ctx.Err() != nil
				m.vectors.Remove(key)
			}
			close(entry.ready)
			return entry.vector, entry.err
		}
		m.vectors.Get(key) // This marks it as recently used.
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-earlier.ready:
			if !earlier.abandoned {
				return earlier.vector, earlier.err
			}
		}
	}
}
