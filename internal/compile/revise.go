package compile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

// Why a selected Tool is not in a revision as it is written.
const (
	ReasonInvalid      = "Invalid"
	ReasonNameConflict = "NameConflict"
)

// Problem is a selected Tool that a revision leaves out, or holds at its last good definition.
type Problem struct {
	// Resource is the metadata.name of the Tool.
	Resource string
	Reason   string
	// Field is a path below the Tool's spec, if one is at fault.
	Field   string
	Message string
}

// FieldOf returns the path below a resource's spec that an error is about, or "".
func FieldOf(err error) string {
	if fault, ok := errors.AsType[*catalog.FieldError](err); ok {
		return fault.Field
	}
	return ""
}

// Selects returns the test for the Tools that a policy grants.
func Selects(p *v1alpha1.ToolTierPolicy) (func(*v1alpha1.Tool) bool, error) {
	selector, err := metav1.LabelSelectorAsSelector(&p.Spec.Selector)
	if err != nil {
		return nil, catalog.InField("selector", err)
	}
	return func(t *v1alpha1.Tool) bool {
		return t.Namespace == p.Namespace && t.DeletionTimestamp == nil &&
			selector.Matches(labels.Set(t.Labels)) && (!p.Spec.ReadOnly || isReadOnly(&t.Spec))
	}, nil
}

// candidate is a selected Tool, and what it compiled to.
type candidate struct {
	tool   *v1alpha1.Tool
	member *Member
	err    error
}

// Revise returns the revision that a policy makes of tools, in whatever order.
// An invalid Tool keeps the definition that it has in previous, which may be
// nil. An error means that the policy itself is invalid.
func (c *Compiler) Revise(p *v1alpha1.ToolTierPolicy, tools []v1alpha1.Tool, previous *Revision) (*Revision, []Problem, error) {
	selects, err := Selects(p)
	if err != nil {
		return nil, nil, err
	}
	rules, err := defineRules(&p.Spec)
	if err = cmp.Or(err, checkAccess(&p.Spec)); err != nil {
		return nil, nil, err
	}
	var candidates []candidate
	for i := range tools {
		if selects(&tools[i]) {
			candidates = append(candidates, candidate{tool: &tools[i]})
		}
	}
	forEach(len(candidates), func(i int) {
		candidates[i].member, candidates[i].err = c.Define(candidates[i].tool)
	})
	candidates, invalid := keepLastGood(candidates, previous, p.Spec.ReadOnly)
	members, conflicts := resolveNames(candidates, p.Name)
	problems := slices.Concat(invalid, conflicts)
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Resource, b.Resource) })
	revision, err := newRevision(rules, members)
	return revision, problems, err
}

// keepLastGood gives invalid candidates their member in previous, and drops those that have none.
func keepLastGood(candidates []candidate, previous *Revision, readOnly bool) ([]candidate, []Problem) {
	lastGood := map[string]*Member{}
	if previous != nil && slices.ContainsFunc(candidates, func(c candidate) bool { return c.err != nil }) {
		for _, member := range previous.Tools {
			if !readOnly || member.Definition.ReadOnly {
				lastGood[member.Resource] = member
			}
		}
	}
	var problems []Problem
	for i, c := range candidates {
		if c.err == nil {
			continue
		}
		problem := Problem{Resource: c.tool.Name, Reason: ReasonInvalid, Field: FieldOf(c.err), Message: c.err.Error()}
		candidates[i].member = lastGood[c.tool.Name]
		if candidates[i].member != nil {
			problem.Message += " (its last good definition is still served)"
		}
		problems = append(problems, problem)
	}
	return slices.DeleteFunc(candidates, func(c candidate) bool { return c.member == nil }), problems
}

// resolveNames returns the members by name. Of those that claim one, the oldest keeps it.
func resolveNames(candidates []candidate, policy string) ([]*Member, []Problem) {
	slices.SortFunc(candidates, func(a, b candidate) int {
		if order := cmp.Compare(a.member.Definition.Name, b.member.Definition.Name); order != 0 {
			return order
		}
		return cmp.Or(a.tool.CreationTimestamp.Compare(b.tool.CreationTimestamp.Time), cmp.Compare(a.tool.Name, b.tool.Name))
	})
	members := make([]*Member, 0, len(candidates))
	var problems []Problem
	for _, c := range candidates {
		name := c.member.Definition.Name
		if last := len(members) - 1; last >= 0 && members[last].Definition.Name == name {
			problems = append(problems, Problem{Resource: c.tool.Name, Reason: ReasonNameConflict, Field: "name", Message: fmt.Sprintf(
				"the name %q belongs to Tool %q in policy %q: give one of them another spec.name", name, members[last].Resource, policy)})
			continue
		}
		members = append(members, c.member)
	}
	return members, problems
}

// Restrict returns the revision without the members that the policy no longer
// grants: their Tool is gone or not selected, or they write and the policy is
// read-only. The digest stays, so a restricted revision is served, never stored.
func (r *Revision) Restrict(p *v1alpha1.ToolTierPolicy, tools []v1alpha1.Tool) *Revision {
	selected := map[string]bool{}
	// An invalid selector selects nothing.
	if selects, err := Selects(p); err == nil {
		for i := range tools {
			if selects(&tools[i]) {
				selected[tools[i].Name] = true
			}
		}
	}
	revoked := func(m *Member) bool { return !selected[m.Resource] || p.Spec.ReadOnly && !m.Definition.ReadOnly }
	if !slices.ContainsFunc(r.Tools, revoked) {
		return r
	}
	restricted := *r
	restricted.Tools = slices.DeleteFunc(slices.Clone(r.Tools), revoked)
	return &restricted
}
