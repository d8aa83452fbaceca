package runner

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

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
		if !e.entry.isCurrent() {
			return nil, errDecideAgain
		}
		e.record(approval)
		if refusal, err := e.count(ctx, policy); refusal != nil || err != nil {
			return refusal, err
		}
		if won, err := authority.Use(ctx, request, approval.Name); err != nil {
			return nil, err
		} else if won {
			e.approvedArguments = request.Arguments
			return nil, nil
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
