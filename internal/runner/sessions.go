package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/backend/job"
	"github.com/toolcrib/toolcrib/internal/runner/backend/mcp"
	"github.com/toolcrib/toolcrib/internal/runner/files"
)

const (
	newWorkspaceNote = "Your workspace is new, because its directory was removed: files from earlier calls are gone."
	jobsLostNote     = "Your jobs are gone, because the runner was restarted or the session was ended. Start again any that you need."
	// hadJobs is in the marker of a session whose last result left jobs running.
	hadJobs = "jobs"
)

// sessionState is what the runner keeps for one session.
type sessionState struct {
	id    string
	reads files.Reads
	jobs  job.Session
	// open ends, and with it the session's calls and jobs, when the session does.
	open context.Context
	end  context.CancelFunc

	// The table's mutex guards the rest.
	// calls counts the running calls and jobs.
	calls    int
	lastUsed time.Time
	// news waits for a result that somebody will read.
	news []string
	// generation is that of the workspace at the last call.
	generation string
	// marked is what the session's marker holds.
	marked string
}

// sessions is the table of the sessions that the runner has state for.
type sessions struct {
	// markers is a directory with a file for each session that has had a
	// result, so that a restarted runner knows which have lost their state.
	markers     string
	max         int
	idleTimeout time.Duration
	hasServer   bool
	jobs        *job.Backend
	// release frees what the back ends hold for a session.
	release func(id string)

	mu   sync.Mutex
	byID map[string]*sessionState
	// ended are the latest sessions that were ended, whose tickets other gateways may still hold.
	ended *simplelru.LRU[string, struct{}]
}

type sessionKey struct{}

// enter gives a call its session's state, and adds to its result what the model has yet to be told.
func (t *sessions) enter(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	s, err := t.hold(c.Caller)
	if errors.Is(err, errTooManySessions) {
		return call.Notef(call.Busy, "The runner is serving %d sessions, which is its limit, so the call did not run. Try it again shortly.", t.max), nil
	} else if err != nil {
		return call.Result{}, err
	}
	inSession, cancel := context.WithCancel(context.WithValue(ctx, sessionKey{}, s))
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()
	result, err := next.Call(inSession, c, events)

	t.mu.Lock()
	defer t.mu.Unlock()
	s.calls, s.lastUsed = s.calls-1, time.Now()
	// No model reads the result of a transfer or a resource, and a page of a kept result has no room to spare.
	if err == nil && ctx.Err() == nil && c.Transfer == nil && c.Resource == "" && c.Query == nil {
		result.Notes = t.addNews(s, result.Notes)
	}
	return result, err
}

// addNews puts the news around a result's own notes, and records that it has been told.
func (t *sessions) addNews(s *sessionState, notes []string) []string {
	ofJobs, running := t.jobs.News(&s.jobs)
	mark := ""
	if running {
		mark = hadJobs
	}
	if s.news != nil || mark != s.marked {
		_ = os.WriteFile(t.marker(s.id), []byte(mark), 0o600) // Without it, the worst is that news is told twice.
	}
	notes, s.news, s.marked = slices.Concat(s.news, notes, ofJobs), nil, mark
	return notes
}

// holdForJob keeps a session in use until release is called.
func (t *sessions) holdForJob(s *sessionState) (release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.calls++
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		s.calls, s.lastUsed = s.calls-1, time.Now()
	}
}

var errTooManySessions = errors.New("too many sessions")

func (t *sessions) hold(caller call.Caller) (*sessionState, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended.Contains(caller.Session) {
		return nil, call.Errorf(call.Unavailable, "the session has ended")
	}
	s := t.byID[caller.Session]
	if s == nil {
		if len(t.byID) >= t.max && !t.dropLeastRecent() {
			return nil, errTooManySessions
		}
		s = &sessionState{id: caller.Session, news: []string{}}
		s.open, s.end = context.WithCancel(context.Background())
		s.jobs = job.Session{Open: s.open, Hold: func() func() { return t.holdForJob(s) }}
		mark, err := os.ReadFile(t.marker(s.id))
		if string(mark) == hadJobs {
			s.news = append(s.news, jobsLostNote)
		}
		if err != nil && caller.Notice != "" {
			s.news = append(s.news, caller.Notice)
		} else if err == nil && t.hasServer {
			s.news = append(s.news, mcp.StateLostNote)
		}
		t.byID[s.id] = s
	}
	s.calls++
	return s, nil
}

func (t *sessions) marker(id string) string {
	return filepath.Join(t.markers, fmt.Sprintf("session-%x", sha256.Sum256([]byte(id))))
}

func (t *sessions) dropLeastRecent() bool {
	var oldest *sessionState
	for _, s := range t.byID {
		if s.calls == 0 && (oldest == nil || s.lastUsed.Before(oldest.lastUsed)) {
			oldest = s
		}
	}
	if oldest != nil {
		t.drop(oldest)
	}
	return oldest != nil
}

func (t *sessions) drop(s *sessionState) {
	delete(t.byID, s.id)
	s.end()
	t.release(s.id)
}

// dropIdle runs until ctx ends.
func (t *sessions) dropIdle(ctx context.Context) {
	for ticks := time.Tick(t.idleTimeout / 4); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		t.mu.Lock()
		for _, s := range t.byID {
			// The session with no name lasts as long as the runner.
			if s.id != "" && s.calls == 0 && time.Since(s.lastUsed) >= t.idleTimeout {
				t.drop(s)
			}
		}
		t.mu.Unlock()
	}
}

// sawWorkspace queues news for a session whose workspace is not the one of its last call.
func (t *sessions) sawWorkspace(s *sessionState, generation string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.generation != "" && s.generation != generation {
		s.news = append(s.news, newWorkspaceNote)
	}
	s.generation = generation
}

// ResetSession cancels a session's calls, ends its jobs and drops its state. Its next call starts afresh.
func (r *Runner) ResetSession(id string) {
	t := r.sessions
	t.mu.Lock()
	s := t.byID[id]
	if s != nil {
		t.drop(s)
	}
	t.mu.Unlock()
	if s != nil {
		t.jobs.WaitFor(&s.jobs)
	}
}

// EndSession is ResetSession, and also refuses the session's later calls. It reports false if the session had ended already.
func (r *Runner) EndSession(id string) bool {
	t := r.sessions
	t.mu.Lock()
	again := t.ended.Contains(id)
	t.ended.Add(id, struct{}{})
	t.mu.Unlock()
	r.ResetSession(id)
	_ = os.Remove(t.marker(id)) // A session that had no result has none.
	return !again
}

// LastUse says when a session last had a call, which is now if a call or a job is running.
func (r *Runner) LastUse(id string) (at time.Time, known bool) {
	t := r.sessions
	t.mu.Lock()
	defer t.mu.Unlock()
	switch s := t.byID[id]; {
	case s == nil:
		return time.Time{}, false
	case s.calls > 0:
		return time.Now(), true
	default:
		return s.lastUsed, true
	}
}
