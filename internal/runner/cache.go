package runner

import (
	"container/list"
	"crypto/sha256"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/files"
)

const (
	maxCacheBytes = 32 << 20
	// entryOverhead is about what an entry costs beside its text.
	entryOverhead = 512
)

// scope is a workspace, or an MCP server, as the cache sees it.
type scope struct {
	mu sync.Mutex
	// epoch moves on at the start and the end of each write. An entry of an earlier one is dead.
	epoch   uint64
	writers int
}

// localScope serves all of a program's local runners, because they write to one directory.
var localScope scope

// addWriters clears the scope, as a write starts (+1) or ends (-1).
func (s *scope) addWriters(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.epoch++
	s.writers += n
}

// now is taken before a read, for its entry.
func (s *scope) now() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.epoch
}

func (s *scope) quietSince(epoch uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.epoch == epoch && s.writers == 0
}

type cacheKey struct {
	scope *scope
	// generation is the workspace's, and caller is set if the result can depend on the caller's HOME.
	generation, caller string
	tool               string
	arguments          [sha256.Size]byte
	// maxTokens is where a file tool stopped.
	maxTokens int
}

type cacheEntry struct {
	key     cacheKey
	result  call.Result
	epoch   uint64
	expires time.Time
	// stamp is that of a Read's file.
	stamp files.Stamp
}

func (e *cacheEntry) size() int {
	r := &e.result
	size := entryOverhead + len(r.Stdout.Head) + len(r.Stdout.Tail) + len(r.Stderr.Head) + len(r.Stderr.Tail) + len(r.Structured)
	for _, block := range r.Media {
		size += len(block)
	}
	return size
}

// cache holds results, and gives up the least recently used.
type cache struct {
	mu      sync.Mutex
	entries map[cacheKey]*list.Element
	recent  list.List
	bytes   int
}

func newCache() *cache { return &cache{entries: map[cacheKey]*list.Element{}} }

func (c *cache) get(key cacheKey, stamp files.Stamp, now time.Time) (call.Result, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[key]
	if element == nil {
		return call.Result{}, false
	}
	entry := element.Value.(*cacheEntry)
	if !key.scope.quietSince(entry.epoch) || !now.Before(entry.expires) || entry.stamp != stamp {
		c.remove(element)
		return call.Result{}, false
	}
	c.recent.MoveToFront(element)
	return entry.result, true
}

// put keeps nothing that overlapped a write.
func (c *cache) put(entry *cacheEntry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !entry.key.scope.quietSince(entry.epoch) || entry.size() > maxCacheBytes/8 {
		return
	}
	if element := c.entries[entry.key]; element != nil {
		c.remove(element)
	}
	c.entries[entry.key] = c.recent.PushFront(entry)
	for c.bytes += entry.size(); c.bytes > maxCacheBytes; {
		c.remove(c.recent.Back())
	}
}

func (c *cache) remove(element *list.Element) {
	entry := c.recent.Remove(element).(*cacheEntry)
	delete(c.entries, entry.key)
	c.bytes -= entry.size()
}
