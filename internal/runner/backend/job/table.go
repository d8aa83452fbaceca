package job

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
)

const (
	// sharedFactor times a session's limit is the most jobs that all of a runner's sessions have running.
	sharedFactor = 8
	// The most jobs that are kept after their end, for one session and for all.
	maxEndedInSession = 16
	maxEnded          = 256
	// idLength is short, for a model to copy. An ID opens nothing outside its session.
	idLength = 6
)

// Session is the part of a runner's session that its jobs need.
type Session struct {
	// Open ends when the session does.
	Open context.Context
	// Hold keeps the session from being idle, until release is called.
	Hold func() (release func())

	// news is what the model has yet to be told. The back end's mutex guards it.
	news []announcement
}

type announcement struct{ job, text string }

// announce replaces the news of a job. An empty text only removes it.
func (s *Session) announce(id, text string) {
	s.news = slices.DeleteFunc(s.news, func(a announcement) bool { return a.job == id })
	if text != "" {
		s.news = append(s.news, announcement{id, text})
	}
}

// News returns, once, what has happened to the session's jobs that no call has reported.
func (b *Backend) News(s *Session) (notes []string, running bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, a := range s.news {
		notes = append(notes, a.text)
	}
	s.news = nil
	return notes, len(b.filter(s, false)) > 0
}

// filter returns the jobs that have ended, or those that have not, of one session or with nil of all.
func (b *Backend) filter(s *Session, ended bool) (jobs []*job) {
	for _, j := range b.jobs {
		if (s == nil || j.session == s) && j.hasEnded() == ended {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// start returns a job that has been set going, or else the reason why there is none.
func (b *Backend) start(ctx context.Context, c *call.Invocation, s *Session, a arguments) (*job, call.Result) {
	// The runner asks for news while it holds the lock that Hold needs, so Hold comes before the back end's lock.
	release := s.Hold()
	j, refusal := b.add(c, s, a)
	if j == nil {
		release()
		return nil, refusal
	}
	command := b.options.Commands.Prepare(ctx, c)
	command.Console, command.Output, command.Limits.KillAfterOutput = j.console, j.receive, 0
	if a.TTY {
		// The model reads plain text, so programs should not draw screens.
		command.Env = append(command.Env, "TERM=dumb")
	}
	endWrites, run := workspace.FromContext(ctx).Writes.Begin(), c.Granted.Run
	ended := b.options.Track(ctx, j.id, j.title, func() { j.stop(errEnded) })
	go func() {
		defer b.running.Done()
		result := b.options.Commands.Run(j.open, command, run)
		j.console.Close()
		endWrites()
		release()
		b.finish(j, result)
		ended(j.result)
	}()
	return j, call.Result{}
}

func (b *Backend) add(c *call.Invocation, s *Session, a arguments) (*job, call.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	limit := b.options.MaxJobs()
	if own := b.filter(s, false); len(own) >= limit {
		return nil, call.Notef(call.Busy, "The command did not start: a session may have %d jobs running. Kill one, or wait for one to end:\n%s", limit, describe(own))
	}
	if len(b.filter(nil, false)) >= sharedFactor*limit {
		return nil, call.Notef(call.Busy, "The command did not start: the runner has too many jobs running. Try it again later.")
	}
	console, err := process.NewConsole(a.TTY)
	if err != nil {
		return nil, call.Notef(call.Failed, "The command could not be started: %v.", err)
	}
	j := &job{
		session: s, caller: c.Caller, tool: c.Tool, definition: &c.Granted.Definition, title: title(a.Command), started: time.Now(),
		console: console, limits: c.Limits, store: b.options.Results, unread: newUnread(b.options.Results, c.Limits), done: make(chan struct{}),
	}
	for j.id == "" || slices.ContainsFunc(b.jobs, func(other *job) bool { return other.id == j.id }) {
		j.id = strings.ToLower(rand.Text()[:idLength])
	}
	j.open, j.stop = context.WithCancelCause(s.Open)
	b.jobs = append(b.jobs, j)
	b.running.Add(1)
	// The grant may have been withdrawn since the runner checked it.
	b.checkGrant(j)
	return j, call.Result{}
}

// finish records a job's end, and forgets the jobs that ended longest ago.
func (b *Backend) finish(j *job, result call.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	j.end(result)
	if j.known {
		j.session.announce(j.id, j.announcement())
	}
	b.trim(b.filter(j.session, true), maxEndedInSession)
	b.trim(b.filter(nil, true), maxEnded)
}

func (b *Backend) trim(ended []*job, limit int) {
	if len(ended) > limit {
		b.forget(slices.MinFunc(ended, func(x, y *job) int { return x.ended.Compare(y.ended) }))
	}
}

func (b *Backend) forget(j *job) {
	j.takeUnread().whole.Close()
	b.jobs = slices.DeleteFunc(b.jobs, func(other *job) bool { return other == j })
}

// introduce records that the model is given the job's ID. If the call that started
// the job was cancelled, as by a client's timeout, the next result must give it.
func (b *Backend) introduce(j *job, cancelled bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case j.known:
	case j.hasEnded():
		j.session.announce(j.id, j.announcement())
	case cancelled:
		j.session.announce(j.id, fmt.Sprintf("Job %s (%s) is still running, though the call that started it was cancelled.", j.id, j.title))
	}
	j.known = true
}

// settle records that a call reports the job's end. It forgets a job whose ID nobody was given, and then returns false.
func (b *Backend) settle(j *job) (known bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	j.session.announce(j.id, "")
	if !j.known {
		b.forget(j)
	}
	return j.known
}

func (b *Backend) find(s *Session, id string) *job {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, j := range b.jobs {
		if j.session == s && j.id == id {
			return j
		}
	}
	return nil
}

func (b *Backend) list(s *Session) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	jobs := append(b.filter(s, false), b.filter(s, true)...)
	for _, j := range jobs {
		j.known = true
	}
	return describe(jobs)
}

func describe(jobs []*job) string {
	lines := make([]string, len(jobs))
	for i, j := range jobs {
		lines[i] = fmt.Sprintf("%s (%s) %s", j.id, j.title, j.state())
	}
	return strings.Join(lines, "\n")
}

// CheckGrants ends each job whose caller may no longer call the tool that started it.
func (b *Backend) CheckGrants() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, j := range b.filter(nil, false) {
		b.checkGrant(j)
	}
}

func (b *Backend) checkGrant(j *job) {
	if !b.options.Granted(j.caller, j.tool) {
		j.stop(errWithdrawn)
	}
}

// WaitFor returns when nothing is left of the jobs of a session that has ended.
func (b *Backend) WaitFor(s *Session) {
	b.mu.Lock()
	jobs := b.filter(s, false)
	b.mu.Unlock()
	for _, j := range jobs {
		<-j.done
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, j := range b.filter(s, true) {
		b.forget(j)
	}
}

// Running counts the jobs of all sessions that have not ended.
func (b *Backend) Running() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.filter(nil, false))
}
