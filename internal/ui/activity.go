package ui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/call"
)

// maxRows keeps each list quick to draw. The filter finds the rest.
const maxRows = 100

// rows are the first of Total.
type rows[T any] struct {
	Shown []T
	Total int
}

func (r *rows[T]) add(row T) {
	if r.Total++; r.Total <= maxRows {
		r.Shown = append(r.Shown, row)
	}
}

type activityTab struct {
	Filter   string
	Listed   result[[]v1alpha1.ToolSession]
	Sessions rows[v1alpha1.ToolSession]
	// CallsErr is why the calls of some pod cannot be read.
	CallsErr error
	// FollowedPods is set if there are more pods than that.
	FollowedPods int
	// Jobs and Running have the oldest first, so that a new one moves no button.
	Jobs, Running, Recent rows[podCall]
}

func (s *Server) activityTab(at place) *activityTab {
	t := &activityTab{Filter: at.Get("filter"), Listed: s.cluster.sessions.list()}
	words := strings.Fields(strings.ToLower(t.Filter))
	matches := func(fields ...string) bool {
		text := strings.ToLower(strings.Join(fields, " "))
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	}
	sessions := t.Listed.Value
	admin.SortSessions(sessions)
	// The operator keeps an ended session for a week, so those come last.
	for _, ended := range []bool{false, true} {
		for _, session := range sessions {
			state := session.Status
			if (state.Phase == v1alpha1.SessionEnded) == ended && matches(session.Spec.Name, session.Spec.Runner, state.Owner, state.PodName, string(state.Phase)) {
				t.Sessions.add(session)
			}
		}
	}
	if len(admin.ActivePods(sessions)) > maxPods {
		t.FollowedPods = maxPods
	}
	var calls []podCall
	calls, t.CallsErr = s.cluster.calls.read()
	calls = slices.DeleteFunc(calls, func(c podCall) bool {
		return !matches(c.Session, c.Runner, c.RunnerPod, c.User, c.Pod, c.Tool, c.Job, c.Command, admin.DescribeStatus(c.Record))
	})
	for _, c := range calls {
		if c.Status == "" && c.Event == call.JobEvent {
			t.Jobs.add(c)
		} else if c.Status == "" {
			t.Running.add(c)
		}
	}
	for _, c := range slices.Backward(calls) {
		if c.Status != "" {
			t.Recent.add(c)
		}
	}
	return t
}

type approvalsTab struct {
	Listed result[[]v1alpha1.ToolApproval]
	// Cards are the pending approvals, and those that were pending while the page showed them.
	Cards      []approvalCard
	HasDecided bool
	// Earlier are the rest, the newest first.
	Earlier rows[*v1alpha1.ToolApproval]
}

type approvalCard struct {
	*v1alpha1.ToolApproval
	Pending bool
}

// approvalsTab keeps each card that the page has in its place, and adds new ones below. So no
// decision, here or by someone else, brings another call's Approve under the pointer.
func (s *Server) approvalsTab(at place) *approvalsTab {
	t := &approvalsTab{Listed: s.cluster.approvals.list()}
	t.Listed.Err = admin.WithApproverRole(t.Listed.Err)
	approvals, shown := t.Listed.Value, at["shown"]
	admin.SortApprovals(approvals)
	for i := range slices.Backward(approvals) {
		a := &approvals[i]
		if pending := admin.IsPending(a); pending || slices.Contains(shown, string(a.UID)) {
			t.Cards, t.HasDecided = append(t.Cards, approvalCard{a, pending}), t.HasDecided || !pending
		} else {
			t.Earlier.add(a)
		}
	}
	slices.Reverse(t.Cards)
	position := func(card approvalCard) int {
		if i := slices.Index(shown, string(card.UID)); i >= 0 {
			return i
		}
		return len(shown)
	}
	slices.SortStableFunc(t.Cards, func(a, b approvalCard) int { return cmp.Compare(position(a), position(b)) })
	return t
}
