package job

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	maxPattern = 1024
	// maxBacklog is how much output waits to be matched. When a job prints faster than that, the oldest is skipped.
	maxBacklog = 4 << 20
	// matchStep is how much is matched at a time, so that a slow pattern cannot delay the end of a wait for long.
	matchStep = 16 << 10
	// matchOverlap is how much earlier output each step sees again, as a match may span two writes.
	matchOverlap = 4 << 10
)

// compileUntil returns nil for an empty pattern. ^ and $ match at each line.
func compileUntil(pattern string) (*regexp.Regexp, error) {
	switch {
	case pattern == "":
		return nil, nil
	case len(pattern) > maxPattern:
		return nil, fmt.Errorf("it is longer than %d bytes", maxPattern)
	}
	return regexp.Compile("(?m)" + pattern)
}

// watcher is one call's wait for a job. It matches on the call's own goroutine, so that no pattern slows the job.
type watcher struct {
	until  *regexp.Regexp
	events call.Events
	// arrived says that there is a backlog, and replaced that a later call waits for the job.
	arrived, replaced chan struct{}
	// earlier is the end of what has been matched.
	earlier string

	mu      sync.Mutex
	backlog []byte
}

func (w *watcher) receive(event call.Event) {
	w.events(event)
	if w.until == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backlog = append(w.backlog[max(len(w.backlog)-maxBacklog, 0):], event.Output...)
	w.wake()
}

func (w *watcher) wake() {
	select {
	case w.arrived <- struct{}{}:
	default:
	}
}

// wait blocks until something happens. It returns what to tell the model if the job is then still running.
func (w *watcher) wait(ctx context.Context, done, stopping <-chan struct{}, limit time.Duration) string {
	const advice = "You will be told when it ends. To wait for that, use one long wait, such as 600."
	for timeout := time.After(limit); ; {
		select {
		case <-w.arrived:
			if w.matchNext() {
				return "Its output matched until."
			}
			continue
		case <-timeout:
			if w.until != nil {
				return "Its output has not matched until. " + advice
			}
			return advice
		case <-stopping:
			return "The runner is stopping, which will end it."
		case <-ctx.Done():
		case <-done:
		case <-w.replaced:
		}
		return ""
	}
}

// matchNext matches the next part of the backlog as the model would read it, without colours or carriage returns.
func (w *watcher) matchNext() bool {
	w.mu.Lock()
	step := min(len(w.backlog), matchStep)
	text := w.earlier + string(w.backlog[:step])
	if w.backlog = w.backlog[step:]; len(w.backlog) > 0 {
		w.wake()
	}
	w.mu.Unlock()

	w.earlier = text[max(len(text)-matchOverlap, 0):]
	// Starting within a line would let ^ match there.
	if _, lines, found := strings.Cut(w.earlier, "\n"); found && len(text) > matchOverlap {
		w.earlier = lines
	}
	return w.until.MatchString(call.Plain(text))
}
