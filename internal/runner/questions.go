package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
)

const maxQuestions = 1024

// askingCall is a call that can outlast the request that began it. That request ends
// with a question, and the one that brings the answer takes the call over.
type askingCall struct {
	modes []call.Mode
	// session and tool say who may answer.
	session, tool string
	cancel        context.CancelFunc
	questions     chan *question
	// done is closed once result and err are set.
	done   chan struct{}
	result call.Result
	err    error

	mu     sync.Mutex
	events call.Events
}

type question struct {
	call.Question
	from   *askingCall
	answer chan call.Answer
	expiry *time.Timer
}

// questions are those that have gone to a gateway, by ID.
type questions struct {
	mu   sync.Mutex
	open map[string]*question
}

// allowQuestions gives a call its Ask, if its client takes questions, and brings answers to the calls that wait for them.
func (r *Runner) allowQuestions(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	if c.Resume != nil {
		return r.resume(ctx, c, events)
	} else if len(c.Modes) == 0 {
		return next.Call(ctx, c, events)
	}
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	a := &askingCall{
		modes: c.Modes, session: c.Caller.Session, tool: c.Tool, cancel: cancel, questions: make(chan *question), done: make(chan struct{}), events: events,
	}
	c.Ask = a.ask
	go func() {
		defer close(a.done)
		defer cancel()
		defer context.AfterFunc(r.open, cancel)()
		a.result, a.err = next.Call(detached, c, a.send)
	}()
	return r.questions.await(ctx, a)
}

func (r *Runner) resume(ctx context.Context, c *call.Invocation, events call.Events) (call.Result, error) {
	q := r.questions.take(c.Resume.ID, c.Caller.Session, c.Tool)
	if q == nil {
		return call.Notef(call.Failed, "No call is waiting for that answer: it has ended, or waited for over %s. It may have run in part.", call.AnswerTimeout), nil
	}
	if r.isGranted(c.Caller, c.Tool) {
		q.from.sendTo(events)
		q.answer <- c.Resume.Answer
	} else {
		q.from.cancel()
	}
	return r.questions.await(ctx, q.from)
}

// await returns the call's result, or its next question.
func (t *questions) await(ctx context.Context, a *askingCall) (call.Result, error) {
	defer a.sendTo(call.NoEvents)
	defer context.AfterFunc(ctx, a.cancel)()
	for {
		select {
		case <-a.done:
			return a.result, a.err
		case q := <-a.questions:
			if id, added := t.add(q); added {
				return call.Result{Status: call.InputRequired, Waiting: &call.Waiting{ID: id, Question: q.Question}}, nil
			}
			q.answer <- call.Answer{Action: call.Cancel}
		}
	}
}

func (t *questions) add(q *question) (id string, added bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.open) >= maxQuestions {
		return "", false
	}
	id = rand.Text()
	t.open[id] = q
	q.expiry = time.AfterFunc(call.AnswerTimeout, func() {
		if t.take(id, q.from.session, q.from.tool) != nil {
			q.from.cancel()
		}
	})
	return id, true
}

// take returns a question once, and only to the session and the tool that it came from.
func (t *questions) take(id, session, tool string) *question {
	t.mu.Lock()
	defer t.mu.Unlock()
	q := t.open[id]
	if q == nil || q.from.session != session || q.from.tool != tool {
		return nil
	}
	delete(t.open, id)
	q.expiry.Stop()
	return q
}

func (a *askingCall) ask(ctx context.Context, asked call.Question) (call.Answer, error) {
	if !slices.Contains(a.modes, cmp.Or(asked.Mode, call.FormMode)) {
		return call.Answer{}, call.ErrCannotAsk
	}
	q := &question{Question: asked, from: a, answer: make(chan call.Answer, 1)}
	for queue := a.questions; ; queue = nil {
		select {
		case queue <- q:
		case answer := <-q.answer:
			return answer, nil
		case <-ctx.Done():
			return call.Answer{}, ctx.Err()
		}
	}
}

func (a *askingCall) send(event call.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.events(event)
}

func (a *askingCall) sendTo(events call.Events) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.events = events
}
