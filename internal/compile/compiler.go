// Package compile turns resources into a revision, and a revision into the
// files that pods mount. The operator and the command line share this one
// path. It reads no clock, file or cluster: equal input gives equal bytes.
package compile

import (
	"maps"
	"runtime"
	"slices"
	"sync"
	"weak"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// recentPolicies is how many policies keep their compressed parts. Those are
// the one thing that policies cannot share, and are quick to make again.
const recentPolicies = 8

// Compiler remembers what it worked out for each tool, so that an edit costs
// one tool's work. It is safe for concurrent use, and never changes its input.
// What it returns may be shared, and must not be changed either.
type Compiler struct {
	mu sync.Mutex
	// defined has the last spec seen of each Tool, and what it came to.
	defined map[types.NamespacedName]*definedTool
	// prepared finds a tool by digest, for as long as a Tool or a policy holds it.
	prepared map[string]weak.Pointer[preparedTool]
	// published holds the tools that each policy last published.
	published map[types.NamespacedName][]*preparedTool
	packers   *lru.Cache
}

// packers compress the parts of one policy.
type packers struct {
	sync.Mutex
	catalogue, vectors snapshot.Packer
}

// New returns a Compiler with empty caches.
func New() *Compiler {
	return &Compiler{
		defined:   map[types.NamespacedName]*definedTool{},
		prepared:  map[string]weak.Pointer[preparedTool]{},
		published: map[types.NamespacedName][]*preparedTool{},
		packers:   lru.New(recentPolicies),
	}
}

// KnownTools names the Tools for which something is kept.
func (c *Compiler) KnownTools() []types.NamespacedName {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.defined))
}

// ForgetTool drops what was kept for a deleted Tool.
func (c *Compiler) ForgetTool(namespace, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.defined, types.NamespacedName{Namespace: namespace, Name: name})
}

// ForgetPolicy drops what was kept for a deleted policy.
func (c *Compiler) ForgetPolicy(namespace, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := types.NamespacedName{Namespace: namespace, Name: name}
	delete(c.published, key)
	c.packers.Remove(key)
}

// retain keeps a policy's tools in place of its earlier ones, and returns its packers.
func (c *Compiler) retain(policy types.NamespacedName, tools []*preparedTool) *packers {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.published[policy] = tools
	if known, ok := c.packers.Get(policy); ok {
		return known.(*packers)
	}
	fresh := &packers{}
	c.packers.Add(policy, fresh)
	return fresh
}

// intern returns the one preparedTool for key, made from entry if none is alive.
func (c *Compiler) intern(key string, entry func() (snapshot.Entry, error)) *preparedTool {
	c.mu.Lock()
	tool := c.prepared[key].Value()
	if tool == nil {
		tool = &preparedTool{}
		c.prepared[key] = weak.Make(tool)
		runtime.AddCleanup(tool, c.release, key)
	}
	c.mu.Unlock()
	tool.once.Do(func() { tool.prepare(entry) })
	return tool
}

func (c *Compiler) release(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.prepared[key].Value() == nil {
		delete(c.prepared, key)
	}
}
