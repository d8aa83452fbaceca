package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	methodElicit = "elicitation/create"
	// maxOpenQuestions and maxQuestionBytes keep a server from filling the memory with questions.
	maxOpenQuestions = 16
	maxQuestionBytes = 256 << 10
)

// capabilities are what this client tells a server that it can do.
type capabilities struct {
	Elicitation map[call.Mode]struct{} `json:"elicitation,omitempty"`
}

func offering(modes []call.Mode) *capabilities {
	c := &capabilities{Elicitation: map[call.Mode]struct{}{}}
	for _, mode := range modes {
		c.Elicitation[mode] = struct{}{}
	}
	return c
}

// ask puts a server's request to the person, if it is a question.
func (c Call) ask(ctx context.Context, m message) (call.Answer, error) {
	var question call.Question
	switch {
	case m.Method != methodElicit:
		return call.Answer{}, fmt.Errorf("a runner does not serve %.64q", m.Method)
	case c.Ask == nil:
		return call.Answer{}, call.ErrCannotAsk
	case len(m.Params) > maxQuestionBytes:
		return call.Answer{}, fmt.Errorf("the question is over %d KiB", maxQuestionBytes>>10)
	}
	if err := json.Unmarshal(m.Params, &question, allowDuplicates); err != nil {
		return call.Answer{}, fmt.Errorf("the question is malformed: %w", err)
	}
	return c.Ask(ctx, question)
}

// askAll answers the requests in a result of the stateless revision.
func (c Call) askAll(ctx context.Context, requests map[string]message) (map[string]call.Answer, error) {
	if len(requests) > maxOpenQuestions {
		return nil, fmt.Errorf("it has more than %d questions", maxOpenQuestions)
	}
	answers := map[string]call.Answer{}
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		var err error
		if answers[key], err = c.ask(ctx, requests[key]); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

// responder answers the requests that a server of an earlier revision sends of its own accord.
type responder struct {
	mu sync.Mutex
	// calls are those in flight that can ask, oldest first.
	calls []*asker
	open  int
}

type asker struct {
	Call
	ctx context.Context
}

// join lets a call take questions until leave is called.
func (r *responder) join(ctx context.Context, c Call) (a *asker, leave func()) {
	ctx, cancel := context.WithCancel(ctx)
	a = &asker{c, ctx}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, a)
	return a, func() {
		cancel()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.calls = slices.DeleteFunc(r.calls, func(other *asker) bool { return other == a })
	}
}

// respond reports whether the message is a request, and if so gives send its answer, now or later. A question
// that did not come on a call's own stream does not say which call it is for, and goes to the latest.
func (r *responder) respond(m message, a *asker, send func(line []byte)) bool {
	if m.Version == "" || m.Method == "" || !m.hasID() || len(m.ID) > 256 {
		return false
	}
	if m.Method == methodPing {
		send(response(m.ID, struct{}{}, nil))
	} else if a = r.admit(m, a); a == nil {
		send(response(m.ID, nil, errors.New("Method not found"))) //nolint:staticcheck // These are JSON-RPC's words.
	} else {
		go func() {
			answer, err := a.ask(a.ctx, m)
			r.mu.Lock()
			r.open--
			r.mu.Unlock()
			send(response(m.ID, answer, err))
		}()
	}
	return true
}

// admit counts a question as open, and returns the call that takes it, or nil.
func (r *responder) admit(m message, a *asker) *asker {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.Method != methodElicit || len(r.calls) == 0 || r.open == maxOpenQuestions {
		return nil
	}
	if r.open++; a == nil {
		return r.calls[len(r.calls)-1]
	}
	return a
}

func response(id jsontext.Value, result any, failure error) []byte {
	var m struct {
		Version string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Result  any            `json:"result,omitzero"`
		Error   *ServerError   `json:"error,omitzero"`
	}
	if m.Version, m.ID, m.Result = "2.0", id, result; failure != nil {
		m.Result, m.Error = nil, &ServerError{Code: jsonrpc.CodeMethodNotFound, Message: failure.Error()}
	}
	line, _ := json.Marshal(m, call.Lenient) // Its JSON has been checked.
	return append(line, '\n')
}
