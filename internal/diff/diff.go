// Package diff compares two revisions: field by field, and by what they cost one model.
package diff

import (
	"cmp"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Side is a revision and one of its views. The zero value has no tools and no rules.
type Side struct {
	Revision *compile.Revision
	View     snapshot.View
}

// Report is what differs between two sides.
type Report struct {
	From Totals `json:"from"`
	To   Totals `json:"to"`
	// Rules are the policy's own fields.
	Rules []Field `json:"rules"`
	// Tools are sorted by name.
	Tools []Tool `json:"tools"`
}

// Totals describe one side.
type Totals struct {
	// Revision is 0 for one that is not stored.
	Revision int64  `json:"revision"`
	Digest   string `json:"digest"`
	Tools    int    `json:"tools"`
	// Listed is how many of them the model sees only by name. The names are part of Tokens.
	Listed int `json:"listed"`
	// Tokens is what the view costs, and FullTokens what every tool would at Full.
	Tokens     int `json:"tokens"`
	Budget     int `json:"budget"`
	FullTokens int `json:"fullTokens"`
}

// Change is what happened to a tool.
type Change string

// The changes. A Moved tool is defined as before, but is shown at another
// level or cost, as when others push it out of the budget.
const (
	Added   Change = "added"
	Removed Change = "removed"
	Changed Change = "changed"
	Moved   Change = "moved"
)

// Tool is one tool that differs.
type Tool struct {
	Name   string `json:"name"`
	Change Change `json:"change"`
	From   Place  `json:"from,omitzero"`
	To     Place  `json:"to,omitzero"`
	// Fields are set for a Changed tool.
	Fields []Field `json:"fields,omitempty"`
}

// Place is a tool in a view.
type Place struct {
	Level      catalog.Level `json:"level"`
	Tokens     int           `json:"tokens"`
	FullTokens int           `json:"fullTokens"`
}

// Count returns how many tools had a change.
func (r Report) Count(change Change) (count int) {
	for _, tool := range r.Tools {
		if tool.Change == change {
			count++
		}
	}
	return count
}

// Compare returns what changed from one side to the other.
func Compare(from, to Side) Report {
	report := Report{From: from.totals(), To: to.totals(), Rules: []Field{}, Tools: []Tool{}}
	if from.Revision != nil && to.Revision != nil {
		report.Rules = compare(report.Rules, "", writtenRules(from.Revision.Rules), writtenRules(to.Revision.Rules))
	}
	before, after := from.tools(), to.tools()
	for name, was := range before {
		if _, kept := after[name]; !kept {
			report.Tools = append(report.Tools, Tool{Name: name, Change: Removed, From: was.place})
		}
	}
	for name, is := range after {
		was, existed := before[name]
		tool := Tool{Name: name, From: was.place, To: is.place}
		switch {
		case !existed:
			tool.Change = Added
		case was.Digest != is.Digest || was.Resource != is.Resource:
			tool.Change, tool.Fields = Changed, compare(nil, "", writtenTool(was.Member), writtenTool(is.Member))
		case was.place != is.place:
			tool.Change = Moved
		default:
			continue
		}
		report.Tools = append(report.Tools, tool)
	}
	slices.SortFunc(report.Tools, func(a, b Tool) int { return cmp.Compare(a.Name, b.Name) })
	return report
}

func (s Side) totals() Totals {
	if s.Revision == nil {
		return Totals{}
	}
	m := s.View.Manifest
	totals := Totals{Revision: m.Revision, Digest: s.Revision.Digest, Tools: len(s.Revision.Tools), Listed: m.Listed, Tokens: m.Tokens, Budget: m.Budget}
	for _, placement := range s.View.Plan.Tools {
		totals.FullTokens += placement.Tokens.Full
	}
	return totals
}

type placed struct {
	*compile.Member
	place Place
}

func (s Side) tools() map[string]placed {
	if s.Revision == nil {
		return nil
	}
	places := map[string]Place{}
	for _, p := range s.View.Plan.Tools {
		places[p.Name] = Place{Level: p.Level, Tokens: p.Tokens.At(p.Level), FullTokens: p.Tokens.Full}
	}
	tools := make(map[string]placed, len(s.Revision.Tools))
	for _, member := range s.Revision.Tools {
		tools[member.Definition.Name] = placed{member, places[member.Definition.Name]}
	}
	return tools
}
