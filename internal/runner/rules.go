package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// policyRules is one version of what a policy allows. A runner keeps the same one for as long as that is unchanged.
type policyRules struct {
	snapshot.Access
	set rules.Set
}

// errDecideAgain sends a call back to the rules, because they, its grant or the file that it names changed while it waited.
var errDecideAgain = errors.New("the rules have changed")

// enforcement is one call's way through the rules.
type enforcement struct {
	*Runner
	c      *call.Invocation
	events call.Events
	entry  *entry
	// A call that is decided again needs no second approval of the same arguments, and is not counted twice.
	approvedArguments string
	counted           bool
}

// enforceRules lets a call through if its policy's rules, any person whom they ask, and its rate limits do.
func (r *Runner) enforceRules(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	e := enforcement{Runner: r, c: c, events: events, entry: entryOf(ctx)}
	for {
		refusal, err := e.admit(ctx)
		switch {
		case refusal != nil:
			return *refusal, nil
		case err != nil && ctx.Err() != nil:
			return cancelledEarly, nil //nolint:nilerr // A cancelled call is a result.
		case err == nil:
			if result, err := next.Call(ctx, c, events); !errors.Is(err, errDecideAgain) {
				return result, err
			}
		case !errors.Is(err, errDecideAgain):
			return call.Result{}, err
		}
	}
}

// recheckRules follows a step that can wait.
func (r *Runner) recheckRules(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	if !entryOf(ctx).isCurrent() {
		return call.Result{}, errDecideAgain
	}
	return next.Call(ctx, c, events)
}

func refuse(status call.Status, format string, args ...any) *call.Result {
	return new(call.Notef(status, format, args...))
}

// admit returns nil and no error if the call may go on.
func (e *enforcement) admit(ctx context.Context) (refusal *call.Result, err error) {
	g, err := e.findGrant(e.c)
	if err != nil {
		return nil, err
	}
	policy := g.policy
	seen, decision := e.decide(ctx, policy)
	switch {
	case decision.Fault() != "":
		return refuse(call.Denied, "The call did not run, because the rule %q could not be checked: %s.", decision.Rule.Name, decision.Fault()), nil
	case decision.Action == snapshot.Deny:
		return refuse(call.Denied, "The rule %q denies this call, so it did not run. %s", decision.Rule.Name, cmp.Or(decision.Rule.Message, "Do not repeat it.")), nil
	case decision.Action == snapshot.Ask && e.approvedArguments == "":
		return e.askAndCount(ctx, policy, seen, decision.Rule)
	}
	return e.count(ctx, policy)
}

// decide applies the rules, and records what they saw and said.
func (e *enforcement) decide(ctx context.Context, policy *policyRules) (seen rules.Call, decision rules.Decision) {
	decision.Action = snapshot.Allow
	isSameFile := func() bool { return true }
	e.entry.isCurrent = func() bool { return e.grants.Load().policies[e.c.Caller.Policy] == policy && isSameFile() }
	if len(policy.Rules) > 0 || policy.Audit.Arguments {
		seen = rules.NewCall(e.c, func(path string) (string, error) {
			files := workspace.FromContext(ctx).Files
			resolved, err := files.Resolve(path)
			isSameFile = func() bool {
				again, _ := files.Resolve(path) // It is empty after an error, as resolved is.
				return again == resolved
			}
			return resolved, err
		})
		if e.approvedArguments != "" && e.approvedArguments != rules.Canonical(seen.Arguments) {
			e.approvedArguments = ""
		}
		if asCommand, isInput := e.inputAsCommand(ctx, seen); isInput {
			decision = policy.set.DecideInput(ctx, seen, asCommand)
		} else {
			decision = policy.set.Decide(ctx, seen)
		}
	}
	arguments, cut := auditArguments(seen.Arguments, policy.Audit)
	e.entry.update(func(r *call.Record) {
		r.Digest, r.Rule, r.Reason, r.Arguments, r.ArgumentsCut = e.c.Digest, decision.Rule.Name, decision.Fault(), arguments, cut
		switch {
		case decision.Action == snapshot.Deny:
			r.Decision, r.DecidedBy = call.VerdictDenied, ""
		case e.approvedArguments != "":
		case decision.Action == snapshot.Ask:
			r.Decision, r.DecidedBy = call.VerdictPending, ""
		default:
			r.Decision, r.DecidedBy = call.VerdictAllowed, ""
		}
	})
	return seen, decision
}

// inputAsCommand returns what a call types into a job, as a command for the tool that started the job.
func (e *enforcement) inputAsCommand(ctx context.Context, seen rules.Call) (_ rules.Call, isInput bool) {
	input := seen.Arguments.Get("input")
	if e.c.Granted.Run.Builtin != catalog.Job || input.Str() == "" {
		return seen, false
	}
	seen.Tool = e.jobs.StartedBy(ctx, seen.Arguments.Get("id").Str())
	seen.Arguments = schema.NewObject(schema.Member{Key: "command", Value: input})
	return seen, seen.Tool != nil
}

func tooSoon(wait time.Duration, why string) *call.Result {
	seconds := int(math.Ceil(wait.Seconds()))
	refusal := refuse(call.RateLimited, "%s, so it did not run. Try it again in %s.", why, time.Duration(seconds)*time.Second)
	refusal.RetryAfter = seconds
	return refusal
}

func (e *enforcement) count(ctx context.Context, policy *policyRules) (*call.Result, error) {
	limits := policy.LimitsOn(e.c.Tool)
	if len(limits) == 0 || e.counted {
		return nil, nil
	}
	authority, err := rules.AuthorityOf(ctx)
	if err != nil {
		return nil, err
	}
	exceeded, err := authority.Count(ctx, e.c, limits)
	if exceeded != nil {
		return tooSoon(exceeded.RetryAfter, fmt.Sprint("The call is over the limit of ", rules.DescribeLimit(exceeded.Limit))), nil
	}
	e.counted = err == nil
	return nil, err
}
