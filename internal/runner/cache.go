package runner

import (
	"container/list"
	"crypto/sha256"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/files"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
)

const (
	maxCacheBytes = 32 << 20
	// entryOverhead is about what an entry costs beside its text.
	entryOverhead = 512
)

type cacheKey struct {
	// version is the workspace's, and session is set if each has its own state in an MCP server.
	version, session string
	// user keeps results apart even in a workspace that everyone shares, since a tool may answer each in its own way.
	tool, user string
	arguments  [sha256.Size]byte
	// maxTokens is where a file tool stopped.
	maxTokens int
	// stamp is the version of a Read's file.
	stamp  files.Stamp
	writes *workspace.Writes
}

type cacheEntry struct {
	key     cacheKey
	result  call.Result
	epoch   uint64
	expires time.Time
}

func (e *cacheEntry) size() int {
	size := entryOverhead + len(e.result.Structured) + len(e.result.Meta)
	for _, block := range e.result.Content {
		size += block.Size()
	}
	return size
}

// cache holds results, and drops the least recently used.
type cache struct {
	mu      sync.Mutex
	entries map[cacheKey]*list.Element
	recent  list.List
	bytes   int
}

func newCache() *cache { return &cache{entries: map[cacheKey]*list.Element{}} }

func (c *cache) get(key cacheKey, now time.Time) (call.Result, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[key]
	if element == nil {
		return call.Result{}, false
	}
	entry := element.Value.(*cacheEntry)
	if !key.writes.NoneSince(entry.epoch) || !now.Before(entry.expires) {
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
	if !entry.key.writes.NoneSince(entry.epoch) || entry.size() > maxCacheBytes/8 {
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
