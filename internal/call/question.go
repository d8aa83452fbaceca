package call

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// AnswerTimeout is how long a call waits for a person before it is cancelled.
const AnswerTimeout = 10 * time.Minute

// Mode is a way to ask a person, as MCP's elicitation names it.
type Mode string

// A person fills in a form, or visits a URL.
const (
	FormMode Mode = "form"
	URLMode  Mode = "url"
)

// Question is for the person who uses the agent. As JSON, it is the parameters of MCP's elicitation/create.
type Question struct {
	// Mode is empty for a form, in older revisions of MCP.
	Mode    Mode   `json:"mode,omitempty"`
	Message string `json:"message"`
	// Schema describes a form's fields.
	Schema        json.RawMessage `json:"requestedSchema,omitzero"`
	URL           string          `json:"url,omitempty"`
	ElicitationID string          `json:"elicitationId,omitempty"`
}

// Action is what a person did with a question.
type Action string

// Cancel says that the person made no choice.
const (
	Accept  Action = "accept"
	Decline Action = "decline"
	Cancel  Action = "cancel"
)

// Answer is, as JSON, the result of MCP's elicitation/create.
type Answer struct {
	Action  Action          `json:"action"`
	Content json.RawMessage `json:"content,omitzero"`
}

// AskFunc puts a question to the person, and waits for the answer.
type AskFunc func(context.Context, Question) (Answer, error)

// ErrCannotAsk means that the agent's client does not take such a question.
var ErrCannotAsk = errors.New("the agent's client cannot ask its user this question")

// Waiting is a call that waits in its runner for an answer. Any gateway can bring that.
type Waiting struct {
	ID       string   `json:"id"`
	Question Question `json:"question"`
}

// Resumption answers the question of the Waiting with that ID.
type Resumption struct {
	ID     string `json:"id"`
	Answer Answer `json:"answer"`
}
