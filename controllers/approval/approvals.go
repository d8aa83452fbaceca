package approval

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/rules"
)

const (
	// No more approvals than these may be pending. All of a user's sessions count as one.
	maxPerSession = 5
	maxPerPolicy  = 50
	// An agent can make sessions at will, so the last of a policy's places are kept for agents with fewer than maxPerSession.
	reservedPlaces = 25
	// pollEvery is how often a waiting call looks at the cache.
	pollEvery = 25 * time.Millisecond
	// cacheLag is the longest that the cache is waited for.
	cacheLag = 5 * time.Second
)

func (q *query) call() v1alpha1.ApprovalCall {
	// What follows the slash counts the session's pods. An approval outlasts the loss of one.
	uid, _, _ := strings.Cut(q.caller.Session, "/")
	return v1alpha1.ApprovalCall{
		Policy: q.policy.Name, Rule: q.Rule, Message: q.Message, ServiceAccountName: q.caller.ServiceAccount, User: q.caller.User.Name, Pod: q.caller.PodName,
		Session: q.caller.SessionName, SessionUID: uid, Tool: q.Tool, Digest: q.Digest, Arguments: q.Arguments,
	}
}

// identityOf leaves out what may differ when the same call is made again.
func identityOf(c v1alpha1.ApprovalCall) v1alpha1.ApprovalCall {
	c.Rule, c.Message, c.Pod = "", "", ""
	return c
}

// askerOf leaves only who makes the call, which an agent cannot choose.
func askerOf(c v1alpha1.ApprovalCall) v1alpha1.ApprovalCall {
	c.Rule, c.Message, c.Session, c.SessionUID, c.Tool, c.Digest, c.Arguments = "", "", "", "", "", "", ""
	return c
}

// namePrefix and a number name the call's approvals, so that racing repeats make only one.
// The hash is too long for a model to find a harmless call with the name of a harmful one.
func namePrefix(c v1alpha1.ApprovalCall) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", identityOf(c)))
	tool := strings.TrimLeft(strings.ReplaceAll(c.Tool, "_", "-"), "-")
	return strings.TrimLeft(strings.ToLower(fmt.Sprintf("%.30s-%s-", tool, base32.StdEncoding.EncodeToString(sum[:10]))), "-")
}

func replyFor(a *v1alpha1.ToolApproval) rules.Reply {
	approval := rules.Approval{Name: a.Name, State: rules.State(a.PhaseAt(time.Now()))}
	if d := a.Spec.Decision; d != nil {
		approval.By, approval.Reason = d.By, d.Reason
	}
	return rules.Reply{Approval: approval}
}

// isOpen reports whether the approval answers a repeat of its call. A denial stands until it expires, so that nobody is asked twice.
func isOpen(a *v1alpha1.ToolApproval, now time.Time) bool {
	return a.Status.UsedBy == "" && now.Before(a.Spec.ExpiresAt.Time)
}

// ask returns the call's open approval, which it makes if there is none and there is room.
func (o *operator) ask(ctx context.Context, q *query) (rules.Reply, error) {
	q.state.creating.Lock()
	defer q.state.creating.Unlock()
	var all v1alpha1.ToolApprovalList
	err := o.client.List(ctx, &all, client.InNamespace(q.policy.Namespace), client.MatchingFields{policyIndex: q.policy.Name}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return rules.Reply{}, err
	}
	wanted, now := q.call(), time.Now()
	prefix, last, inPolicy, inSession, ofAsker := namePrefix(wanted), 0, 0, 0, 0
	for i := range all.Items {
		a := &all.Items[i]
		if suffix, isRepeat := strings.CutPrefix(a.Name, prefix); isRepeat {
			number, _ := strconv.Atoi(suffix)
			last = max(last, number)
			if isOpen(a, now) && identityOf(a.Spec.Call) == identityOf(wanted) {
				return replyFor(a), nil
			}
		}
		if a.PhaseAt(now) == v1alpha1.ApprovalPending {
			if inPolicy++; a.Spec.Call.SessionUID == wanted.SessionUID || wanted.User != "" && a.Spec.Call.User == wanted.User {
				inSession++
			}
			if askerOf(a.Spec.Call) == askerOf(wanted) {
				ofAsker++
			}
		}
	}
	if inPolicy >= maxPerPolicy || inSession >= maxPerSession || inPolicy >= maxPerPolicy-reservedPlaces && ofAsker >= maxPerSession {
		return rules.Reply{Approval: rules.Approval{State: rules.Crowded}}, nil
	}
	return o.create(ctx, q, prefix+strconv.Itoa(last+1))
}

// create returns once the cache has the approval, so that the next request counts it.
func (o *operator) create(ctx context.Context, q *query, name string) (rules.Reply, error) {
	if err := q.state.pace.Wait(ctx); err != nil {
		return rules.Reply{}, err
	}
	// A caller that hangs up must not leave an approval that is not counted.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*cacheLag)
	defer cancel()
	a := &v1alpha1.ToolApproval{
		ObjectMeta: q.ownedByPolicy(name),
		Spec:       v1alpha1.ToolApprovalSpec{Call: q.call(), ExpiresAt: metav1.NewTime(time.Now().Add(q.policy.Spec.Approvals.Lifetime()))},
	}
	if err := o.client.Create(ctx, a); client.IgnoreAlreadyExists(err) != nil {
		return rules.Reply{}, fmt.Errorf("create the ToolApproval: %w", err)
	}
	q.Approval = name
	return o.poll(ctx, q, cacheLag, func(a *v1alpha1.ToolApproval) bool { return a != nil })
}

func (o *operator) await(ctx context.Context, q *query) (rules.Reply, error) {
	seen := false
	return o.poll(ctx, q, q.Wait, func(a *v1alpha1.ToolApproval) bool {
		// Another replica may have made the approval a moment ago.
		if seen = seen || a != nil; a == nil {
			return seen
		}
		return a.PhaseAt(time.Now()) != v1alpha1.ApprovalPending
	})
}

// poll returns the query's approval once the cache shows it done, or after timeout. done gets nil while there is none.
func (o *operator) poll(ctx context.Context, q *query, timeout time.Duration, done func(*v1alpha1.ToolApproval) bool) (rules.Reply, error) {
	var a *v1alpha1.ToolApproval
	// The end of the time is no failure.
	_ = wait.PollUntilContextTimeout(ctx, pollEvery, timeout, true, func(context.Context) (bool, error) {
		a, _ = q.get(ctx, o.client)
		return done(a), nil
	})
	if a == nil {
		var err error
		if a, err = o.getLive(ctx, q); a == nil {
			return gone(q), err
		}
	}
	return replyFor(a), nil
}

func gone(q *query) rules.Reply {
	return rules.Reply{Approval: rules.Approval{Name: q.Approval, State: rules.Expired}}
}

// get returns the approval that the query names, or nil if there is none for this very call.
func (q *query) get(ctx context.Context, reader client.Reader) (*v1alpha1.ToolApproval, error) {
	var a v1alpha1.ToolApproval
	err := reader.Get(ctx, client.ObjectKey{Namespace: q.policy.Namespace, Name: q.Approval}, &a)
	if err != nil || identityOf(a.Spec.Call) != identityOf(q.call()) {
		return nil, client.IgnoreNotFound(err)
	}
	return &a, nil
}

func (o *operator) getLive(ctx context.Context, q *query) (*v1alpha1.ToolApproval, error) {
	if err := q.state.pace.Wait(ctx); err != nil {
		return nil, err
	}
	return q.get(ctx, o.live)
}

// use records the attempt before it lets the call go on, so a failure at any point can lose a run but never add one.
func (o *operator) use(ctx context.Context, q *query) (rules.Reply, error) {
	if q.Attempt == "" {
		return rules.Reply{}, call.Errorf(call.BadRequest, "the runner's request names no attempt")
	}
	// The cache is enough for a first try, as a write from a stale copy fails, and nothing undoes a use.
	a, err := q.get(ctx, o.client)
	if a == nil || a.Spec.Decision == nil {
		a, err = o.getLive(ctx, q)
	}
	for ; a != nil; a, err = o.getLive(ctx, q) {
		reply := replyFor(a)
		if a.Status.UsedBy == q.Attempt {
			reply.Approval.State = rules.Approved
			return reply, nil
		} else if reply.Approval.State != rules.Approved {
			return reply, nil
		}
		a.Status.Phase, a.Status.UsedBy = v1alpha1.ApprovalUsed, q.Attempt
		if err := o.client.Status().Update(ctx, a); !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return reply, err
		}
	}
	return gone(q), err
}
