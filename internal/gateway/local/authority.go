package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// authority is the rules.Authority of all the runners in this process.
type authority struct {
	// terminal is nil if there is none.
	terminal call.AskFunc

	mu     sync.Mutex
	counts rules.Counts
}

// Approve prefers the terminal, where the agent cannot answer for its user. Nothing keeps a question once
// its call has ended, so the call waits for as long as a person may take.
func (a *authority) Approve(ctx context.Context, c *call.Invocation, request rules.Request, _ time.Duration, waiting func(string)) (rules.Approval, error) {
	nobody := rules.Approval{State: rules.Denied, Reason: "there is neither a terminal nor an MCP client that can ask one"}
	ask, by := a.terminal, "terminal"
	if ask == nil {
		ask, by = c.Ask, "MCP client"
	}
	if ask == nil {
		return nobody, nil
	}
	waiting("")
	ctx, cancel := context.WithTimeout(ctx, call.AnswerTimeout)
	defer cancel()
	answer, err := ask(ctx, call.Question{
		Message: fmt.Sprintf("The rule %q asks whether %s may run with these arguments. %s\n%s", request.Rule, request.Tool, request.Message, rules.Display(request.Arguments)),
		Schema:  json.RawMessage(`{"type":"object","properties":{}}`),
	})
	switch {
	case errors.Is(err, call.ErrCannotAsk):
		return nobody, nil
	case errors.Is(err, context.DeadlineExceeded), answer.Action == call.Cancel:
		return rules.Approval{State: rules.Denied, Reason: "nobody answered"}, nil
	case answer.Action == call.Accept:
		return rules.Approval{State: rules.Approved, By: by}, err
	}
	return rules.Approval{State: rules.Denied, By: by}, err
}

// Use is always true, since each call has had a question of its own.
func (*authority) Use(context.Context, rules.Request, string) (bool, error) { return true, nil }

func (a *authority) Count(_ context.Context, c *call.Invocation, limits []snapshot.RateLimit) (*rules.Exceeded, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.counts.Take(time.Now(), limits, c.Caller), nil
}
