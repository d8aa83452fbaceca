package ui

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// signal wakes everyone who waits for the next change. The zero value is ready.
type signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// wait returns a channel that the next change closes.
func (s *signal) wait() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

func (s *signal) notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// result is what is known of something that takes time to read, or can fail.
type result[T any] struct {
	// Value is the last good one, if Ready is set.
	Value T
	Ready bool
	// Err is why the last attempt failed.
	Err error
}

// Loading reports whether there is nothing to show yet.
func (r result[T]) Loading() bool { return !r.Ready && r.Err == nil }

// cache works results out in the background, so that a slow one never holds up the rest of the page.
type cache[K comparable, T any] struct {
	ctx     context.Context
	changed *signal

	mu      sync.Mutex
	entries *simplelru.LRU[K, *cached[T]]
}

type cached[T any] struct {
	result[T]
	version  int64
	running  bool
	finished time.Time
}

const (
	// shortWait is how long a page waits for a result before it is drawn without it. Most need less, and so cause no flicker.
	shortWait = 250 * time.Millisecond
	// retryAfter is the pause before something that failed is tried again.
	retryAfter = 3 * time.Second
)

func newCache[K comparable, T any](ctx context.Context, changed *signal, size int) *cache[K, T] {
	entries, _ := simplelru.NewLRU[K, *cached[T]](size, nil) // Only a size below 1 fails.
	return &cache[K, T]{ctx: ctx, changed: changed, entries: entries}
}

// get returns the latest result for a key. If that is not of the given version, it starts compute, and signals its end.
func (c *cache[K, T]) get(key K, version int64, compute func(context.Context) (T, error)) result[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, known := c.entries.Get(key)
	if !known {
		e = &cached[T]{}
		c.entries.Add(key, e)
	}
	if isCurrent := known && e.version == version && (e.Err == nil || time.Since(e.finished) < retryAfter); isCurrent || e.running {
		return e.result
	}
	e.version, e.running = version, true
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.run(e, compute)
	}()
	c.mu.Unlock()
	select {
	case <-done:
	case <-time.After(shortWait):
	}
	c.mu.Lock()
	return e.result
}

func (c *cache[K, T]) run(e *cached[T], compute func(context.Context) (T, error)) {
	value, err := compute(c.ctx)
	defer c.changed.notify()
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.Err, e.running, e.finished = err, false, time.Now(); err == nil {
		e.Value, e.Ready = value, true
	}
}
