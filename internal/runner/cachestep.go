package runner

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
)

// useCache answers from the cache if it can, and otherwise keeps the result if it may.
func (r *Runner) useCache(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	_, ttl := effect(c)
	if ttl <= 0 {
		return next.Call(ctx, c, events)
	}
	w := workspace.FromContext(ctx)
	key, cacheable := r.cacheKey(c, w)
	if !cacheable {
		return next.Call(ctx, c, events)
	}
	entry := &cacheEntry{key: key, epoch: key.writes.Epoch(), expires: time.Now().Add(ttl)}
	if result, hit := r.cache.get(key, time.Now()); hit && r.isReadable(c, result) {
		r.metrics.cacheLookups.WithLabelValues("hit").Inc()
		if c.Granted.Run.Builtin == catalog.Read {
			w.Reads.Note(key.stamp)
		}
		result.Cached = true
		return result, nil
	}
	r.metrics.cacheLookups.WithLabelValues("miss").Inc()
	result, err := next.Call(ctx, c, events)
	if err == nil && result.Status == call.OK && !result.Asked {
		entry.result = detached(result)
		r.cache.put(entry)
	}
	return result, err
}

// detached copies a result's bytes, which may be small parts of a long reply that would otherwise stay in memory.
func detached(result call.Result) call.Result {
	result.Content, result.Structured = slices.Clone(result.Content), slices.Clone(result.Structured)
	for i := range result.Content {
		block := &result.Content[i]
		block.JSON, block.Head, block.Tail = slices.Clone(block.JSON), strings.Clone(block.Head), strings.Clone(block.Tail)
	}
	return result
}

// trackWrites tells the cache of a call that may change something.
func (r *Runner) trackWrites(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	if writes, _ := effect(c); writes {
		defer r.writesIn(workspace.FromContext(ctx)).Begin()()
	}
	return next.Call(ctx, c, events)
}

func (r *Runner) writesIn(w *workspace.View) *workspace.Writes {
	if w == nil {
		return &r.serverWrites
	}
	return &w.Writes
}

// effect says whether a call may write, and if not, how long its result may be kept.
func effect(c *call.Invocation) (writes bool, ttl time.Duration) {
	cache := c.Granted.Run.Cache
	if c.Granted.IsReadOnly() {
		ttl = cache.TTL
	}
	longest := 0
	if len(cache.Prefixes) > 0 {
		command, _ := catalog.ShellWords(c.Bound.Arguments.Get("command").Str())
		for _, prefix := range cache.Prefixes {
			if words, _ := catalog.ShellWords(prefix.Prefix); len(words) > longest && slices.Equal(command[:min(len(words), len(command))], words) {
				longest, ttl = len(words), prefix.TTL
			}
		}
	}
	return longest == 0 && !c.Granted.IsReadOnly(), ttl
}

// cacheKey reports false if there would be no way to tell that the result is out of date.
func (r *Runner) cacheKey(c *call.Invocation, w *workspace.View) (key cacheKey, cacheable bool) {
	arguments := c.Bound.Arguments.Clone()
	slices.SortFunc(arguments.Members, func(a, b schema.Member) int { return strings.Compare(a.Key, b.Key) })
	text := arguments.Marshal()
	key = cacheKey{tool: c.Digest, user: c.Caller.User.ID, arguments: sha256.Sum256(text), writes: r.writesIn(w)}
	run := c.Granted.Run
	if (run.Backend() == catalog.MCPBackend || run.Backend() == catalog.HTTPBackend) && !r.config.Workspace.Shared {
		key.session = c.Caller.Session
	}
	switch {
	case w == nil:
		return key, true
	case run.Builtin == catalog.Read:
		key.maxTokens = c.MaxTokens
		key.stamp, cacheable = w.Files.Stamp(text)
		return key, cacheable
	case run.Backend() == catalog.FileBackend:
		key.maxTokens = c.MaxTokens
	}
	key.version, cacheable = w.Version()
	return key, cacheable
}
