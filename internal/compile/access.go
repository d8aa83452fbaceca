package compile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Access returns what runners enforce of a policy. It is no part of a revision, so a pin does not hold it back.
func Access(spec *v1alpha1.ToolTierPolicySpec) snapshot.Access {
	access := snapshot.Access{ServiceAccountNames: sortedSet(spec.ServiceAccountNames), Audit: snapshot.Audit(spec.Audit)}
	for _, r := range spec.Rules {
		access.Rules = append(access.Rules, snapshot.Rule{Name: r.Name, Tools: patterns(r.Tools), When: r.When, Action: snapshot.Action(r.Action), Message: r.Message})
		access.ApprovalWait = spec.Approvals.WaitTime()
	}
	for _, l := range spec.RateLimits {
		access.RateLimits = append(access.RateLimits, snapshot.RateLimit{
			Tools: patterns(l.Tools), Calls: int(l.Calls), Per: l.Per.Duration, By: cmp.Or(snapshot.Scope(l.By), snapshot.ByPolicy),
		})
	}
	return access
}

func patterns(written []v1alpha1.ToolPattern) (sorted snapshot.Patterns) {
	for _, pattern := range sortedSet(written) {
		sorted = append(sorted, string(pattern))
	}
	return sorted
}

// checkAccess finds the faults in rules and rate limits.
func checkAccess(spec *v1alpha1.ToolTierPolicySpec) error {
	for i, r := range spec.Rules {
		if err := rules.Check(r.When); err != nil {
			return catalog.InField(fmt.Sprintf("rules[%d].when", i), err)
		}
	}
	return CheckAccessForm(Access(spec))
}

// CheckAccessForm repeats the API server's checks of rules and rate limits, for files that none has seen. It compiles no condition.
func CheckAccessForm(access snapshot.Access) error {
	for i, r := range access.Rules {
		field := fmt.Sprintf("rules[%d]", i)
		switch {
		case r.Name == "" || slices.ContainsFunc(access.Rules[:i], func(earlier snapshot.Rule) bool { return earlier.Name == r.Name }):
			return catalog.InField(field, errors.New("give each rule a name of its own"))
		case r.Action != snapshot.Allow && r.Action != snapshot.Deny && r.Action != snapshot.Ask:
			return catalog.InField(field+".action", fmt.Errorf("it is %.40q: write Allow, Deny or Ask", r.Action))
		case !wellFormed(r.Tools):
			return catalog.InField(field+".tools", errBadPattern)
		}
	}
	for i, l := range access.RateLimits {
		field := fmt.Sprintf("rateLimits[%d]", i)
		switch {
		case l.Calls < 1 || l.Per <= 0:
			return catalog.InField(field, errors.New("give at least 1 for calls, and a duration for per"))
		case l.By != snapshot.BySession && l.By != snapshot.ByUser && l.By != snapshot.ByPolicy:
			return catalog.InField(field+".by", fmt.Errorf("it is %.40q: write Session, User or Policy", l.By))
		case !wellFormed(l.Tools):
			return catalog.InField(field+".tools", errBadPattern)
		}
	}
	return nil
}

var (
	patternSyntax = regexp.MustCompile(`^[A-Za-z0-9_*-]+$`)
	errBadPattern = errors.New("write tools' names, with * for any characters")
)

func wellFormed(p snapshot.Patterns) bool {
	return !slices.ContainsFunc(p, func(pattern string) bool { return !patternSyntax.MatchString(pattern) })
}

// accessNotices reports the rules and limits that restrict less than they seem to.
func accessNotices(in Input) (notices []Notice) {
	access := Access(&in.Policy.Spec)
	if !access.HasRules() {
		return nil
	}
	check := func(field, what string, tools snapshot.Patterns, restricts bool) {
		messages := unmatched(tools, in.Revision.Tools)
		if restricts {
			messages = append(messages, unenforced(tools, access.Rules, in.Revision.Tools)...)
		}
		for _, message := range messages {
			notices = append(notices, Notice{Field: field, Message: what + " " + message})
		}
	}
	for i, r := range access.Rules {
		check(fmt.Sprintf("rules[%d]", i), fmt.Sprintf("rule %q", r.Name), r.Tools, r.Action != snapshot.Allow)
	}
	for i, l := range access.RateLimits {
		check(fmt.Sprintf("rateLimits[%d]", i), fmt.Sprintf("rate limit %d", i+1), l.Tools, true)
	}
	return notices
}

func unmatched(tools snapshot.Patterns, members []*Member) []string {
	missing := slices.DeleteFunc(slices.Clone(tools), func(pattern string) bool {
		return slices.ContainsFunc(members, func(m *Member) bool { return snapshot.Patterns{pattern}.Cover(m.Definition.Name) })
	})
	if len(missing) == 0 {
		return nil
	}
	return []string{"names tools that the policy does not grant: " + listNames(missing)}
}

// unenforced finds the covered tools that no runner runs, and the shells that can do a covered tool's work unchecked.
func unenforced(tools snapshot.Patterns, all []snapshot.Rule, members []*Member) (messages []string) {
	var inAgent, shells []string
	runners := map[string]bool{}
	for _, m := range members {
		if d := &m.Definition; tools.Cover(d.Name) && d.Run == nil {
			inAgent = append(inAgent, d.Name)
		} else if tools.Cover(d.Name) {
			runners[d.Run.Runner] = true
		}
	}
	for _, m := range members {
		d := &m.Definition
		isShell := d.Run != nil && (d.Run.Builtin == catalog.Shell || d.Run.Builtin == catalog.Start) && d.Arguments.Fixed["command"] == nil
		if isShell && runners[d.Run.Runner] && !tools.Cover(d.Name) && !isClosed(d.Name, all) {
			shells = append(shells, d.Name)
		}
	}
	if len(inAgent) > 0 {
		messages = append(messages, "does not hold for tools that the agent runs itself: "+listNames(inAgent))
	}
	if len(shells) > 0 {
		messages = append(messages, fmt.Sprintf("can be bypassed with %s, which can run any command on the same runner: "+
			"use separate runners, or add a rule with no condition that asks or denies for the shell", listNames(shells)))
	}
	return messages
}

// isClosed reports whether a call of the tool that no condition matches is denied, or needs approval.
func isClosed(tool string, all []snapshot.Rule) bool {
	i := slices.IndexFunc(all, func(r snapshot.Rule) bool { return r.When == "" && r.Tools.Cover(tool) })
	return i >= 0 && all[i].Action != snapshot.Allow
}
