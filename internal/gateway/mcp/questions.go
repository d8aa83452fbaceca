package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	// questionKey names the one request in a result that asks for input.
	questionKey = "question"
	// dismissTimeout is how long a tool has to end after its client has left a question unanswered.
	dismissTimeout = 2 * time.Second
)

// clientCapabilities are those that this server uses.
type clientCapabilities struct {
	Elicitation *struct {
		Form *struct{} `json:"form"`
		URL  *struct{} `json:"url"`
	} `json:"elicitation"`
}

func (c *clientCapabilities) modes() (modes []call.Mode) {
	if c == nil || c.Elicitation == nil {
		return nil
	}
	// A client that names no mode takes forms.
	if c.Elicitation.Form != nil || c.Elicitation.URL == nil {
		modes = append(modes, call.FormMode)
	}
	if c.Elicitation.URL != nil {
		modes = append(modes, call.URLMode)
	}
	return modes
}

// withModes adds a legacy client's modes to its session ID, since nothing else is kept of its handshake.
func withModes(id string, modes []call.Mode) string {
	for _, mode := range modes {
		id += "." + string(mode)
	}
	return id
}

func modesIn(id string) (modes []call.Mode) {
	for _, mode := range []call.Mode{call.FormMode, call.URLMode} {
		if slices.Contains(strings.Split(id, "."), string(mode)) {
			modes = append(modes, mode)
		}
	}
	return modes
}

// inputRequired gives a modern client a question. It repeats its call with the answer.
func inputRequired(r *request, waiting *call.Waiting) *reply {
	const format = `{"jsonrpc":"2.0","id":%s,"result":{"resultType":"input_required","requestState":%s,"inputRequests":{%q:{"method":"elicitation/create","params":%s}}}}`
	return &reply{message: message{fmt.Appendf(nil, format, r.ID, encode(waiting.ID), questionKey, encode(waiting.Question))}}
}

// resumption returns the answer that a modern client's call brings, or nil.
func (r *request) resumption() *call.Resumption {
	if r.Params.RequestState == "" {
		return nil
	}
	return &call.Resumption{ID: r.Params.RequestState, Answer: answerIn(r.Params.InputResponses[questionKey])}
}

// answerIn takes anything but an answer, such as a client's error, to mean that the person made no choice.
func answerIn(result json.RawMessage) (answer call.Answer) {
	if json.Unmarshal(result, &answer) != nil || answer.Action != call.Accept && answer.Action != call.Decline {
		return call.Answer{Action: call.Cancel}
	}
	return answer
}

// callAndAsk puts each of a call's questions to a legacy client, and returns the final result.
func (s *Server) callAndAsk(ctx context.Context, c client, tool Call, events call.Events) (Result, error) {
	result, err := s.call(ctx, tool, events)
	for err == nil && result.Waiting != nil {
		answer := s.ask(ctx, c, result.Waiting.Question)
		// The token that began the call may have expired while the person thought.
		ctx := call.WithUser(ctx, answer.from)
		tool.Resume = &call.Resumption{ID: result.Waiting.ID, Answer: answer.Answer}
		if ctx.Err() != nil {
			// The tool would otherwise wait for minutes.
			brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), dismissTimeout)
			_, _ = s.call(brief, tool, call.NoEvents)
			cancel()
			return Result{}, ctx.Err()
		}
		result, err = s.call(ctx, tool, events)
	}
	return result, err
}

// legacyAnswer is an answer, and the user with whose latest token it came.
type legacyAnswer struct {
	call.Answer
	from call.User
}

func (s *Server) ask(ctx context.Context, c client, question call.Question) legacyAnswer {
	id, answered := encode(rand.Text()), make(chan legacyAnswer, 1)
	key := requestKey{c.session, string(id)}
	s.questions.Store(key, answered)
	defer s.questions.Delete(key)
	if question.Mode == call.URLMode && question.ElicitationID == "" {
		question.ElicitationID = rand.Text() // Only the legacy revisions require one.
	}
	c.send(message{fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"method":"elicitation/create","params":%s}`, id, encode(question))})
	select {
	case answer := <-answered:
		return answer
	case <-ctx.Done():
	case <-s.stopping.Done():
	case <-time.After(call.AnswerTimeout):
	}
	return legacyAnswer{call.Answer{Action: call.Cancel}, call.UserOf(ctx)}
}

// receiveAnswer takes a legacy client's response to a question, and reports whether that was open.
func (s *Server) receiveAnswer(ctx context.Context, c client, r *request) bool {
	answered, ok := s.questions.LoadAndDelete(requestKey{c.session, string(r.ID)})
	if ok {
		answered.(chan legacyAnswer) <- legacyAnswer{answerIn(r.Result), call.UserOf(ctx)}
	}
	return ok
}
