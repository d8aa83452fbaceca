// Package call defines a tool call, the interface that carries it from the
// gateway to a back end, its result, and the text that a model reads of it.
package call

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

// AudiencePrefix and a policy's name make the audience of the token
// that identifies a pod to the runners. A policy of another namespace is named NAMESPACE/NAME.
const AudiencePrefix = "toolcrib.dev/policy/"

// Handler takes a call one step nearer to its back end. Whatever the model
// should read, failures included, is a Result. An error, usually an *Error, is
// for the agent's author.
type Handler interface {
	Call(ctx context.Context, call *Invocation, events Events) (Result, error)
}

// HandlerFunc is a function as a Handler.
type HandlerFunc func(ctx context.Context, call *Invocation, events Events) (Result, error)

// Call calls f.
func (f HandlerFunc) Call(ctx context.Context, call *Invocation, events Events) (Result, error) {
	return f(ctx, call, events)
}

// Step is a handler around the next one, which it calls or answers for.
type Step func(ctx context.Context, call *Invocation, events Events, next Handler) (Result, error)

// Chain returns a handler that takes a call through the steps in order, and then to last.
func Chain(last Handler, steps ...Step) Handler {
	for _, step := range slices.Backward(steps) {
		next := last
		last = HandlerFunc(func(ctx context.Context, call *Invocation, events Events) (Result, error) {
			return step(ctx, call, events, next)
		})
	}
	return last
}

// Invocation is one call. It names a tool and its arguments, never a command
// line. A gateway can send a runner only the fields that have a JSON name.
type Invocation struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Digest names the definition that the gateway saw. A runner runs no other.
	Digest string `json:"digest,omitempty"`
	// MaxTokens, unless it is zero, is what the result's text will be cut to.
	// A tool that can continue later stops before that.
	MaxTokens int `json:"maxTokens,omitzero"`
	// WantsOutput asks for a command's output as events, as well as in the result.
	WantsOutput bool `json:"wantsOutput,omitzero"`
	// Query, if it is set, asks for a part of a kept result, and no tool runs.
	Query *Query `json:"query,omitzero"`
	// Resource, if it is set, asks for a resource that a result of the tool linked to, and no tool runs.
	Resource string `json:"resource,omitempty"`
	// Modes are the ways in which the client can ask its user a question.
	Modes []Mode `json:"modes,omitempty"`
	// Resume, if it is set, continues an earlier call that waits for an answer.
	Resume *Resumption `json:"resume,omitzero"`
	// Session is the name that the agent gave, or empty for its pod's own session.
	Session string `json:"-"`
	// Arguments is a JSON object, or empty for none.
	Arguments json.RawMessage `json:"-"`
	// Transfer is nil unless the call moves a whole file.
	Transfer *Transfer `json:"-"`

	// The runner's steps fill these in, in this order.
	Caller Caller `json:"-"`
	// Ask is nil if the client takes no questions.
	Ask      AskFunc       `json:"-"`
	Granted  *Granted      `json:"-"`
	Limits   Limits        `json:"-"`
	Bound    catalog.Bound `json:"-"`
	Overflow Overflow      `json:"-"`
}

// Caller is who makes a call, as the runner has verified it.
type Caller struct {
	Policy string
	// Namespace is that of the agent's pod. IsGuest says that it is not the policy's.
	Namespace string
	IsGuest   bool
	// Pod is the UID of that pod.
	Pod string
	// A guest's PodName and ServiceAccount are NAMESPACE/NAME.
	PodName, ServiceAccount string
	// User is the person for whom the call is made, if any.
	User User
	// SessionName is what the agent calls the session. A pod's own has no name.
	SessionName string
	// Session identifies the state that the runner keeps for the caller.
	Session string
	// Notice tells the model, once, what its session has lost.
	Notice string
}

// Granted is the runner's own definition of a tool, compiled.
type Granted struct {
	catalog.Definition
	Binder *catalog.Binder
}

// Limits bound one call.
type Limits struct {
	Timeout         time.Duration
	KillAfterOutput int64
	KeepOutput      int64
	Memory          int64
	Processes       int
}
