// Package compile turns resources into a revision, and a revision into the
// files that pods mount. The operator and the command line share this one
// path. It reads no clock, file or cluster: equal input gives equal bytes.
package compile

import (
	"context"
	"maps"
	"runtime"
	"sync"

	"k8s.io/client-go/util/workqueue"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// Compiler remembers what it worked out for each tool, so that an edit costs
// one tool's work. It is safe for concurrent use, and never changes its input.
// What it returns may be shared, and must not be changed either.
type Compiler struct {
	mu sync.Mutex
	// tools is by namespace, and then by the Tool's name.
	tools  map[string]map[string]*cachedTool
	packer Packer
}

// cachedTool is all that the compiler remembers of one Tool.
type cachedTool struct {
	mu sync.Mutex
	// spec is the last one seen, and member or err is what it compiled to.
	spec   *v1alpha1.ToolSpec
	member *Member
	err    error
	// prepared has each form in which the tool was published since its last
	// edit. Only pins, folds and old revisions make that more than one.
	prepared map[string]*preparedTool
}

// New returns a Compiler that remembers nothing yet.
func New() *Compiler { return &Compiler{tools: map[string]map[string]*cachedTool{}} }

func (c *Compiler) cached(namespace, name string) *cachedTool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tools[namespace] == nil {
		c.tools[namespace] = map[string]*cachedTool{}
	}
	if c.tools[namespace][name] == nil {
		c.tools[namespace][name] = &cachedTool{prepared: map[string]*preparedTool{}}
	}
	return c.tools[namespace][name]
}

// Retain forgets all of a namespace's Tools but the given ones.
func (c *Compiler) Retain(namespace string, tools []v1alpha1.Tool) {
	exists := make(map[string]bool, len(tools))
	for i := range tools {
		exists[tools[i].Name] = true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.tools[namespace], func(name string, _ *cachedTool) bool { return !exists[name] })
	if len(tools) == 0 {
		delete(c.tools, namespace)
	}
}

// forEach calls do with each index below n, on every processor. Its chunks are small enough to share out a few huge tools.
func forEach(n int, do func(i int)) {
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), n, do, workqueue.WithChunkSize(1+n/256))
}
