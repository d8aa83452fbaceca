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
	"github.com/toolcrib/toolcrib/internal/runner/files"
)

// cachedPrefix is a catalog.CachedPrefix in words.
type cachedPrefix struct {
	words []string
	ttl   time.Duration
}

// parsePrefixes puts the longest first, so that it is the one that counts.
func parsePrefixes(prefixes []catalog.CachedPrefix) []cachedPrefix {
	var parsed []cachedPrefix
	for _, p := range prefixes {
		if words, simple := catalog.ShellWords(p.Prefix); simple {
			parsed = append(parsed, cachedPrefix{words, p.TTL})
		}
	}
	slices.SortStableFunc(parsed, func(a, b cachedPrefix) int { return len(b.words) - len(a.words) })
	return parsed
}

// effect says whether a call may write, and if not, how long its result may be kept.
func (t *tool) effect(arguments *schema.Node) (writes bool, ttl time.Duration) {
	if len(t.prefixes) > 0 {
		words, _ := catalog.ShellWords(arguments.Get("command").Str())
		for _, prefix := range t.prefixes {
			if len(words) >= len(prefix.words) && slices.Equal(words[:len(prefix.words)], prefix.words) {
				return false, prefix.ttl
			}
		}
	}
	if t.isReadOnly() {
		return false, t.Run.Cache.TTL
	}
	return true, 0
}

// entryFor returns an entry that lacks only its result, or nil if the call's may not be kept.
func (r *Runner) entryFor(j *job, ttl time.Duration) *cacheEntry {
	isRead := j.tool.Run.Builtin == catalog.Read
	// Another replica's writes to a claim go unseen, except in a file's own stamp.
	if ttl <= 0 || r.config.Workspace.Claimed && !r.isLocal() && !isRead {
		return nil
	}
	arguments := j.bound.Arguments.Clone()
	slices.SortFunc(arguments.Members, func(a, b schema.Member) int { return strings.Compare(a.Key, b.Key) })
	text := arguments.Marshal()
	entry := &cacheEntry{
		key:     cacheKey{scope: j.scope, tool: j.tool.digest, arguments: sha256.Sum256(text)},
		epoch:   j.scope.now(),
		expires: time.Now().Add(ttl),
	}
	if j.seat == nil {
		return entry
	}
	entry.key.generation = j.seat.generation
	if j.tool.backend() == fileBackend {
		entry.key.maxTokens = j.request.MaxTokens
	} else {
		entry.key.caller = j.caller.ID
	}
	checkable := true
	if isRead {
		entry.stamp, checkable = j.seat.files.Stamp(text)
	} else if r.isLocal() {
		// The user's own editor tells the runner nothing.
		entry.key.generation, checkable = j.seat.files.Version()
	}
	if !checkable {
		return nil
	}
	return entry
}

func (r *Runner) recall(j *job) (call.Result, bool) {
	_, ttl := j.tool.effect(j.bound.Arguments)
	wanted := r.entryFor(j, ttl)
	if wanted == nil {
		return call.Result{}, false
	}
	result, hit := r.cache.get(wanted.key, wanted.stamp, time.Now())
	if !hit {
		r.metrics.cacheLookups.Inc("miss")
		return result, false
	}
	r.metrics.cacheLookups.Inc("hit")
	if wanted.stamp != (files.Stamp{}) {
		j.seat.reads.Note(wanted.stamp)
	}
	result.Cached = true
	return result, true
}

func (r *Runner) runAndRemember(ctx context.Context, j *job) call.Result {
	writes, ttl := j.tool.effect(j.bound.Arguments)
	if writes {
		j.scope.addWriters(+1)
		defer j.scope.addWriters(-1)
	}
	entry := r.entryFor(j, ttl)
	result := r.run(ctx, j)
	if entry != nil && result.Status == call.OK {
		entry.result = result
		// The two ends would otherwise keep all of a long text in memory.
		entry.result.Stdout.Head, entry.result.Stdout.Tail = strings.Clone(result.Stdout.Head), strings.Clone(result.Stdout.Tail)
		r.cache.put(entry)
	}
	return result
}
