package rules

import (
	"context"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Authority keeps what one runner cannot: people's decisions, and counts across runners. In a cluster it is the operator.
type Authority interface {
	// Approve returns the decision on a request, which may be Pending after wait. It calls waiting if it has to wait.
	Approve(ctx context.Context, c *call.Invocation, request Request, wait time.Duration, waiting func(approval string)) (Approval, error)
	// Use reports true for only one call, of all those that have the approval.
	Use(ctx context.Context, request Request, approval string) (bool, error)
	// Count counts a call against the limits that cover it, unless one has no room.
	Count(ctx context.Context, c *call.Invocation, limits []snapshot.RateLimit) (*Exceeded, error)
}

type authorityKey struct{}

// WithAuthority returns the context for a call that has that authority.
func WithAuthority(ctx context.Context, a Authority) context.Context {
	return context.WithValue(ctx, authorityKey{}, a)
}

// AuthorityOf returns a call's authority. Without one, nothing that needs it may run.
func AuthorityOf(ctx context.Context) (Authority, error) {
	if a, ok := ctx.Value(authorityKey{}).(Authority); ok {
		return a, nil
	}
	return nil, call.Errorf(call.NotRunnable, "the call needs an approval or a rate limit, and this runner has nobody to ask")
}

// MaxRequestBytes bounds the arguments that a person is asked to read.
const MaxRequestBytes = 64 << 10

// Request is a call that needs a person's approval.
type Request struct {
	Tool   string `json:"tool"`
	Digest string `json:"digest,omitempty"`
	// Arguments are Canonical.
	Arguments string `json:"arguments,omitempty"`
	// Rule and Message are those of the rule that asks.
	Rule    string `json:"rule,omitempty"`
	Message string `json:"message,omitempty"`
}

// State is what has come of a Request.
type State string

// The states. All but Crowded are a ToolApproval's phases.
const (
	Pending  State = "Pending"
	Approved State = "Approved"
	Denied   State = "Denied"
	Used     State = "Used"
	Expired  State = "Expired"
	// Crowded says that nobody was asked, because too many requests are waiting.
	Crowded State = "Crowded"
)

// Approval is the answer to a Request.
type Approval struct {
	// Name is the ToolApproval's, in a cluster.
	Name  string `json:"name,omitempty"`
	State State  `json:"state"`
	// By is who decided, if anybody did.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// The operator's routes for runners. Each takes a Query, with the caller's token and ticket,
// from a client that proves over TLS that it holds the key of the ticket's pod. Each gives a Reply.
const (
	// AskPath finds the request's approval, or makes one.
	AskPath = "/v1/rules/ask"
	// AwaitPath answers when the approval is no longer pending, or after the query's Wait.
	AwaitPath = "/v1/rules/await"
	// UsePath answers Approved to the first Attempt, however often that asks, and to no other.
	UsePath   = "/v1/rules/use"
	CountPath = "/v1/rules/count"
)

// Query is a runner's, to the operator. To have a call counted, it needs only the tool.
type Query struct {
	Request
	Approval string        `json:"approval,omitempty"`
	Wait     time.Duration `json:"wait,omitempty"`
	Attempt  string        `json:"attempt,omitempty"`
}

// Reply is the operator's answer.
type Reply struct {
	Approval Approval  `json:"approval,omitzero"`
	Counted  bool      `json:"counted,omitempty"`
	Exceeded *Exceeded `json:"exceeded,omitempty"`
}
