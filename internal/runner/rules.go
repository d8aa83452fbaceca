package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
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

// errDecideAgain sends a call back to the rules, because they or its grant changed while it waited.
var errDecideAgain = errors.New("the rules have changed")

// enforcement is one call's way through the rules.
type enforcement struct {
	*Runner
	c      *call.Invocation
	events call.Events
	entry  *entry
	// approved and counted keep a call that is decided again from needing a second approval, or counting twice.
	approved, counted bool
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
	if r.grants.Load().policies[c.Caller.Policy] != entryOf(ctx).decidedBy {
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
	e.entry.decidedBy = policy
	seen, decision := e.decide(ctx, policy)
	switch {
	case decision.Fault() != "":
		return refuse(call.Denied, "The call did not run, because the rule %q could not be checked: %s.", decision.Rule.Name, decision.Fault()), nil
	case decision.Action == snapshot.Deny:
		return refuse(call.Denied, "The rule %q denies this call, so it did not run. %s", decision.Rule.Name, cmp.Or(decision.Rule.Message, "Do not repeat it.")), nil
	case decision.Action == snapshot.Ask && !e.approved:
		return e.askAndCount(ctx, policy, seen, decision.Rule)
	}
	return e.count(ctx, policy)
}

// decide applies the rules, and records what they saw and said.
func (e *enforcement) decide(ctx context.Context, policy *policyRules) (seen rules.Call, decision rules.Decision) {
	decision.Action = snapshot.Allow
	if len(policy.Rules) > 0 || policy.Audit.Arguments {
		seen = rules.NewCall(e.c, func(path string) (string, error) { return workspace.FromContext(ctx).Files.Resolve(path) })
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
		case e.approved:
		case decision.Action == snapshot.Ask:
			r.Decision = call.VerdictPending
		default:
			r.Decision = call.VerdictAllowed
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

// askAndCount uses the approval last, so that a call that is over a rate limit does not waste it.
func (e *enforcement) askAndCount(ctx context.Context, policy *policyRules, seen rules.Call, rule snapshot.Rule) (*call.Result, error) {
	request := rules.Request{Tool: e.c.Tool, Digest: e.c.Digest, Arguments: rules.Canonical(seen.Arguments), Rule: rule.Name, Message: rule.Message}
	if seen.Upload || len(request.Arguments) > rules.MaxRequestBytes {
		e.entry.update(func(r *call.Record) { r.Decision = call.VerdictDenied })
		return refuse(call.Denied, "The call did not run. The rule %q needs a person's approval, and nobody can be shown an upload, or arguments of over %d KiB.",
			rule.Name, rules.MaxRequestBytes>>10), nil
	}
	authority, err := rules.AuthorityOf(ctx)
	if err != nil {
		return nil, err
	}
	approval, err := e.await(ctx, authority, policy, request)
	if err != nil {
		return nil, err
	}
	if approval.State == rules.Approved {
		// A link in a file's path may have changed during the wait.
		if now, _ := e.decide(ctx, policy); rules.Canonical(now.Arguments) != request.Arguments {
			return nil, errDecideAgain
		}
		e.record(approval)
		if refusal, err := e.count(ctx, policy); refusal != nil || err != nil {
			return refusal, err
		}
		if e.approved, err = authority.Use(ctx, request, approval.Name); e.approved || err != nil {
			return nil, err
		}
		approval.State = rules.Used
	}
	e.record(approval)
	refusal := explainApproval(approval, rule)
	refusal.Approval = approval.Name
	return refusal, nil
}

// await waits for a person, but not past a change to the call's rules or grant, or the runner's stopping.
func (e *enforcement) await(ctx context.Context, authority rules.Authority, policy *policyRules, request rules.Request) (rules.Approval, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watched := &call.Invocation{Caller: e.c.Caller, Tool: e.c.Tool, Digest: e.c.Digest}
	go func() {
		for {
			replaced := e.grants.Load().replaced
			if g, err := e.findGrant(watched); err != nil || g.policy != policy {
				cancel(errDecideAgain)
			}
			select {
			case <-replaced:
			case <-e.queue.stopping:
				cancel(errStopping)
				return
			case <-ctx.Done():
				return
			}
		}
	}()
	approval, err := authority.Approve(ctx, e.c, request, policy.ApprovalWait, func(name string) {
		e.entry.update(func(r *call.Record) { r.Approval = name })
		e.events(call.Event{Message: strings.TrimSpace("Waiting for a person's approval " + name)})
	})
	return approval, cmp.Or(context.Cause(ctx), err)
}

func (e *enforcement) record(approval rules.Approval) {
	e.entry.update(func(r *call.Record) {
		r.Approval, r.DecidedBy = approval.Name, approval.By
		switch approval.State {
		case rules.Approved:
			r.Decision = call.VerdictApproved
		case rules.Pending:
			r.Decision = call.VerdictPending
		case rules.Denied:
			r.Decision = call.VerdictDenied
		default:
			r.Decision, r.DecidedBy, r.Reason = call.VerdictDenied, "", "the approval is "+strings.ToLower(string(approval.State))
		}
	})
}

// crowdedRetry is a guess, since room is made by people.
const crowdedRetry = time.Minute

func explainApproval(approval rules.Approval, rule snapshot.Rule) *call.Result {
	switch approval.State {
	case rules.Pending:
		return refuse(call.PendingApproval, "The call has not run: the rule %q needs a person's approval, which has been requested as %s. "+
			"Make exactly the same call again to get the decision.", rule.Name, approval.Name)
	case rules.Crowded:
		return tooSoon(crowdedRetry, "The call needs a person's approval, and too many others are waiting for theirs")
	case rules.Used:
		return refuse(call.Denied, "This call did not run, because an identical one has used its approval. Repeat it only if it should run a second time.")
	case rules.Denied:
		if approval.By == "" {
			return refuse(call.Denied, "The call did not run. The rule %q needs a person's approval, and %s.", rule.Name, approval.Reason)
		}
		return refuse(call.Denied, "A person denied this call, so it did not run. %s", cmp.Or(approval.Reason, "Do not repeat it."))
	}
	return refuse(call.Denied, "The call did not run, because its request for approval expired or was deleted. The same call would ask again.")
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
