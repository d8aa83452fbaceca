package selector

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

const (
	// maxSelectQuery is in characters, with room for a user's whole message.
	maxSelectQuery = 32 << 10
	// maxNames bounds a request's lists of names, at twice the size of the largest catalogue.
	maxNames = 20_000
)

// Mode says what becomes of the active tools when others are found.
type Mode string

// The modes.
const (
	Replace Mode = "replace"
	Add     Mode = "add"
)

// Transport says how a selection reaches the model.
type Transport string

// The transports.
const (
	// Subset sends only the selected tools.
	Subset Transport = "subset"
	// Stable sends every tool in the same bytes each turn, and names the callable ones apart.
	Stable Transport = "stable"
	// Deferred sends the core tools, and has the provider load each tool that a discovery finds.
	Deferred Transport = "deferred"
)

// check also bounds the longest of a request's lists of names.
func (t Transport) check(names int) error {
	switch {
	case t != "" && t != Subset && t != Stable && t != Deferred:
		return call.Errorf(call.BadRequest, "transport is %.40q, and must be subset, stable or deferred", t)
	case names > maxNames:
		return call.Errorf(call.BadRequest, "active and discovered may each hold %d names", maxNames)
	}
	return nil
}

// SelectRequest asks for the tools of the next turn.
type SelectRequest struct {
	Query string `json:"query,omitempty"`
	// Group limits Query to one group. Without a Query, all of the group's tools match.
	Group string `json:"group,omitempty"`
	// Limit bounds the matches, and defaults to DefaultLimit.
	Limit int `json:"limit,omitempty"`
	// Active is the last selection's names.
	Active []string `json:"active,omitempty"`
	// Discovered is a discovery's names, best first. It takes the place of Query and Group.
	// For Deferred, it is the names of all the conversation's discoveries.
	Discovered []string `json:"discovered,omitempty"`
	// Mode defaults to Replace, and Transport to Subset.
	Mode      Mode      `json:"mode,omitempty"`
	Transport Transport `json:"transport,omitempty"`
}

// Selection is the tools for one turn.
type Selection struct {
	// Names are the callable tools: the core ones and then the others, each sorted so that the bytes are stable.
	Names []string `json:"names"`
	// Levels has the level of each of Names, when the transport is Subset.
	Levels []catalog.Level `json:"-"`
	// Tools is the provider's tools array. It may be shared, and must not be changed.
	Tools json.RawMessage `json:"tools"`
	// Tokens is the cost of Tools.
	Tokens   int   `json:"tokens"`
	Budget   int   `json:"budget"`
	Revision int64 `json:"revision"`
	// Omitted names the tools that were wanted, but did not fit the budget.
	Omitted []string `json:"omitted,omitempty"`
	// ToolChoice and AvailabilityMessage are for Stable. The message is set when Names differs from the request's Active.
	ToolChoice          json.RawMessage `json:"toolChoice,omitempty"`
	AvailabilityMessage string          `json:"availabilityMessage,omitempty"`
	Report
}

// Select picks the tools for the next turn. Its errors are *call.Error.
func (s *Selector) Select(ctx context.Context, request SelectRequest) (Selection, error) {
	q, err := request.check()
	if err != nil {
		return Selection{}, err
	}
	if request.Transport == Deferred {
		return s.selectDeferred(request)
	}
	var stable stableTools
	if request.Transport == Stable { // A catalogue that is too large is refused before any service is called.
		if stable, err = s.stable(); err != nil {
			return Selection{}, err
		}
	}
	selection := Selection{Budget: s.view.Manifest.Budget, Revision: s.view.Manifest.Revision}
	found := s.resolve(request.Discovered)
	if len(request.Discovered) == 0 && !q.isEmpty() {
		var hits []hit
		if hits, selection.Report, err = s.rank(ctx, q); err != nil {
			return Selection{}, err
		}
		for _, h := range hits {
			found = append(found, h.tool)
		}
	}
	set := s.choose(found, request)
	if request.Transport == Stable { // The whole catalogue may have left no room for read_result.
		set.tools = slices.DeleteFunc(set.tools, func(p toolLevel) bool {
			return p.tool >= len(s.view.Plan.Tools) && !slices.ContainsFunc(stable.tools, func(held toolLevel) bool { return held.tool == p.tool })
		})
	}
	selection.Names = make([]string, len(set.tools))
	for i, p := range set.tools {
		selection.Names[i] = s.tools[p.tool].Name
		if request.Transport != Stable {
			selection.Levels = append(selection.Levels, levels[p.level])
		}
	}
	for _, tool := range set.omitted {
		selection.Omitted = append(selection.Omitted, s.tools[tool].Name)
	}
	if request.Transport != Stable {
		selection.Tokens = s.total(&set)
		selection.Tools, err = s.join(set.tools)
		return selection, err
	}
	selection.Tools, selection.Tokens = stable.json, stable.tokens
	selection.ToolChoice = s.view.Manifest.Format.ToolChoice(selection.Names)
	selection.AvailabilityMessage = availability(selection.Names, request.Active)
	return selection, nil
}

func (r *SelectRequest) check() (search, error) {
	switch {
	case r.Mode != "" && r.Mode != Replace && r.Mode != Add:
		return search{}, call.Errorf(call.BadRequest, "mode is %.40q, and must be replace or add", r.Mode)
	case r.Transport == Deferred && r.Query+r.Group != "":
		return search{}, call.Errorf(call.BadRequest, "transport deferred loads tools only when the model searches: send its query to /v1/discover")
	}
	if err := r.Transport.check(max(len(r.Active), len(r.Discovered))); err != nil {
		return search{}, err
	}
	return newSearch(r.Query, r.Group, r.Limit, maxSelectQuery)
}

// resolve returns the tools to show for names. It skips unknown names, since a revision may have removed their
// tools after the last turn.
func (s *Selector) resolve(names []string) []int {
	tools := make([]int, 0, len(names))
	for _, name := range names {
		if i, ok := s.byName[name]; ok && s.tools[i].shownAs != noTool {
			tools = append(tools, s.tools[i].shownAs)
		}
	}
	return tools
}

// choose returns the core tools, then the found ones, then the active ones that stay. Each is added at Full or
// omitted, except that one tool which could never fit at Full is shortened.
func (s *Selector) choose(found []int, request SelectRequest) toolSet {
	wanted := found
	if len(found) == 0 || request.Mode == Add {
		active := s.resolve(request.Active)
		s.sortByPriority(active)
		wanted = append(wanted, active...)
	}
	set := s.core
	set.tools = slices.Clone(set.tools)
	set.omitted = slices.Clone(set.omitted)
	decided := make([]bool, len(s.tools))
	for _, p := range set.tools {
		decided[p.tool] = true
	}
	for _, tool := range set.omitted {
		decided[tool] = true
	}
	mayShorten, postponed := true, noTool
	for place, tool := range wanted {
		oversize := mayShorten && s.cost(toolLevel{tool, full}) > s.remaining(&s.core)
		switch {
		case decided[tool]:
		case request.Transport == Stable:
			if tool < len(s.view.Plan.Tools) { // The stable array lacks call_tool and call_read_only_tool.
				set.tools = append(set.tools, toolLevel{tool: tool})
			}
		case oversize && place == 0 && len(found) > 0: // The best match is shortened, or it could never be selected.
			s.admit(&set, tool, full, stub)
			mayShorten = false
		case oversize && place >= len(found): // An active tool that is too large gets the room that the others leave.
			mayShorten, postponed = false, tool
		default:
			s.admit(&set, tool, full, full)
		}
		decided[tool] = true
	}
	if postponed != noTool {
		s.admit(&set, postponed, full, stub)
	}
	sortByName(set.tools[len(s.core.tools):])
	return set
}

// availability is the note that tells a model of a change in what it may call.
func availability(names, active []string) string {
	distinct := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	if slices.Equal(distinct(names), distinct(active)) {
		return ""
	}
	return "The tools that you can call now are: " + strings.Join(names, ", ") +
		". This replaces any earlier list. Call one of them if it fits the task; to get another tool, call discover_tools."
}

// AppendJSON appends the selection as the HTTP API returns it.
func (s Selection) AppendJSON(dst []byte) []byte { return append(dst, encode(s)...) }
