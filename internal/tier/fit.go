package tier

import (
	"fmt"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

// Tool is what fitting needs to know of a tool.
type Tool struct {
	Name     string
	Group    string
	Priority catalog.Priority
	ReadOnly bool
	Tokens   Cost
	Bytes    Cost
	// NameTokens is what the tool costs when it is Listed.
	NameTokens int
	// Excluded is Folded or Hidden for a tool that no tier can advertise.
	Excluded catalog.Level
}

// Request is one view to fit.
type Request struct {
	Tier Tier
	// Tools have distinct names. Their order affects only the order of the result.
	Tools  []Tool
	Limits Size
	// Overhead is the provider's fixed cost in tokens, once any tool is advertised.
	Overhead int
	// Gateway is nil for pods that have none.
	Gateway *Gateway
}

// Gateway is the room that the gateway's own tools take.
type Gateway struct {
	// Discovery is discover_tools and call_tool together. ReadOnlyCall is call_read_only_tool.
	Discovery, ReadOnlyCall Size
	// Listing is what discover_tools gains, besides the names, once any tool is Listed.
	Listing Size
	// ReadResult is read_result, or zero if the view has no use for it.
	ReadResult Size
}

// Result is a view that keeps within its limits.
type Result struct {
	// Placements are in the order of the request's tools.
	Placements []Placement
	// These say which of the gateway's tools the view includes.
	Discovery, ReadOnlyCall, ReadResult bool
	// ExhaustedLimit names the limit that left no room even for the gateway's tools, if one did.
	ExhaustedLimit string
}

// Placement is a tool's level in a view.
type Placement struct {
	Level catalog.Level
	// Demoted is set when a limit took the tool below its tier's level.
	Demoted bool
	// Pinned tools are Critical, or in the tier's full list.
	Pinned bool
	// Reason is empty for an excluded tool.
	Reason string
}

// Fit gives each tool the best level that the tier and the limits allow.
//
// Tools step down from their tier's level, lowest priority first, and then are
// listed or hidden by groups, lowest priority first. Critical tools and those that the
// tier names are touched only when every other is hidden. Room that is left
// goes back to the tools that remain.
func Fit(r Request) Result {
	f := newFitter(r)
	room := r.Limits.minus(Size{Tokens: r.Overhead})
	without := f.fitOrShowWhole(room)
	if r.Gateway == nil || r.Gateway.ReadResult == (Size{}) || r.Gateway.ReadResult.exceeds(room) != noLimit {
		return without
	}
	with := f.fitOrShowWhole(room.minus(r.Gateway.ReadResult))
	// read_result is dropped before a protected tool is lowered, and before the first tool is listed or hidden.
	begins := func(levels ...catalog.Level) bool { return with.demotesTo(levels...) && !without.demotesTo(levels...) }
	if with.ExhaustedLimit != "" || !f.protectsAsWell(with.outcomes(), without.outcomes()) || begins(catalog.Listed, catalog.Hidden) || begins(catalog.Hidden) {
		return without
	}
	with.ReadResult = true
	return with
}

func (r Result) outcomes() []outcome {
	outcomes := make([]outcome, len(r.Placements))
	for i, p := range r.Placements {
		outcomes[i].level = p.Level
	}
	return outcomes
}

// demotesTo reports whether a limit has taken a tool to one of the levels.
func (r Result) demotesTo(levels ...catalog.Level) bool {
	return slices.ContainsFunc(r.Placements, func(p Placement) bool { return p.Demoted && slices.Contains(levels, p.Level) })
}

// fit divides room between the tools and those for discovery.
func (f *fitter) fit(room Size) Result {
	r := f.Request
	withoutGateway := f.fill(room, catalog.Stub)
	if r.Gateway == nil || !f.withholds(withoutGateway, anyTool) {
		return f.result(withoutGateway)
	}

	withDiscovery := f.fillAndList(room.minus(r.Gateway.Discovery))
	if slices.ContainsFunc(withDiscovery, func(o outcome) bool { return o.level.NeedsDiscovery() }) {
		// If every tool fits at Compact without the gateway's tools, that is better than hiding some.
		allCompact := f.fill(room, catalog.Compact)
		if !f.withholds(allCompact, anyTool) && f.protectsAsWell(allCompact, withDiscovery) {
			return f.result(allCompact)
		}
	}
	if exceeded := r.Gateway.Discovery.exceeds(room); exceeded != noLimit {
		result := f.result(f.hideAll(exceeded))
		result.ExhaustedLimit = exceeded.describe(r.Limits)
		return result
	}

	chosen, readOnlyCall := withDiscovery, false
	room = room.minus(r.Gateway.Discovery)
	if f.withholds(withDiscovery, readOnlyTool) && r.Gateway.ReadOnlyCall.exceeds(room) == noLimit {
		// call_read_only_tool only saves approvals, so it neither lowers a protected tool nor hides the first one.
		withReadOnlyCall := f.fillAndList(room.minus(r.Gateway.ReadOnlyCall))
		hidesFirst := slices.ContainsFunc(withReadOnlyCall, outcome.hiddenByLimit) && !slices.ContainsFunc(withDiscovery, outcome.hiddenByLimit)
		if f.protectsAsWell(withReadOnlyCall, withDiscovery) && !hidesFirst {
			chosen, readOnlyCall = withReadOnlyCall, true
		}
	}
	result := f.result(chosen)
	result.Discovery = f.withholds(chosen, anyTool)
	result.ReadOnlyCall = readOnlyCall && f.withholds(chosen, readOnlyTool)
	return result
}

func anyTool(*Tool) bool        { return true }
func readOnlyTool(t *Tool) bool { return t.ReadOnly }

// withholds reports whether a matching tool is hidden, listed or a stub.
func (f *fitter) withholds(outcomes []outcome, matches func(*Tool) bool) bool {
	for i, o := range outcomes {
		if (o.level.NeedsDiscovery() || o.level == catalog.Stub) && matches(&f.Tools[i]) {
			return true
		}
	}
	return false
}

// protectsAsWell reports whether no protected tool is at a lower level in a than in b.
func (f *fitter) protectsAsWell(a, b []outcome) bool {
	for _, rank := range f.protected {
		for _, i := range rank.tools {
			if height(a[i].level) < height(b[i].level) {
				return false
			}
		}
	}
	return true
}

func (f *fitter) result(outcomes []outcome) Result {
	placements := make([]Placement, len(outcomes))
	for i, o := range outcomes {
		tool, rule := &f.Tools[i], f.rules[i]
		placements[i].Level = o.level
		if tool.Excluded != "" {
			continue
		}
		placements[i].Pinned = tool.Priority == catalog.Critical || rule.named && rule.level == catalog.Full
		placements[i].Reason = rule.reason
		if o.level != rule.level {
			placements[i].Demoted = true
			placements[i].Reason += "; " + f.explain(o, rule)
		}
	}
	return Result{Placements: placements}
}

func (f *fitter) explain(o outcome, r rule) string {
	limit, done := o.limit.describe(f.Limits), "hidden"
	if o.level == catalog.Listed {
		done = "listed by name"
	}
	switch {
	case o.level.Advertised():
		return fmt.Sprintf("lowered to %s to fit %s", o.level, limit)
	case r.level == catalog.Listed && f.Gateway == nil:
		return "hidden, since only a gateway can list it"
	case o.group != nil:
		first := f.Tools[o.group.tools[0]]
		return fmt.Sprintf("%s with group %s (%d %s tools) to fit %s", done, first.Group, len(o.group.tools), first.Priority, limit)
	default:
		return done + " to fit " + limit
	}
}
