// Package selector ranks a snapshot's tools for a query. On that one ranking
// it builds discovery, which finds tools, and selection, which picks the tools
// for a model's next turn.
package selector

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/selector/keyword"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// DefaultLimit is how many matches a request gets by default, and MaxLimit is the most that it may ask for.
const (
	DefaultLimit = 8
	MaxLimit     = 64
)

const (
	noTool = -1
	// maxGroup is far above the length of any group's name.
	maxGroup = 256
)

var priorities = catalog.Priorities()

// Options are all optional.
type Options struct {
	// KeyDir holds the services' key files.
	KeyDir string
	// Memory is shared by the selectors of successive snapshots.
	Memory *Memory
	// Logger gets one line for each failure of a service.
	Logger *slog.Logger
	// Observe is called after each use of a service.
	Observe func(Observation)
}

// Selector answers for one view, and is safe for concurrent use.
type Selector struct {
	view      *snapshot.View
	catalogue []snapshot.Entry
	discovery snapshot.Discovery
	options   Options

	// tools is the catalogue sorted by name, followed by the gateway's own tools. The other fields refer to a tool
	// by its index here.
	tools  []tool
	byName map[string]int
	// byLowerName has the names that hold a capital.
	byLowerName map[string]int
	// shown lists the catalogue's tools that a model may see, and unshown the folded and unsupported ones. groups
	// lists the shown tools by the lower-case name of their group.
	shown, unshown []int
	groups         map[string][]int

	index   *keyword.Index
	vectors vectors

	core     toolSet
	stable   func() (stableTools, error)
	deferred func() (*deferredTools, error)
}

type tool struct {
	*catalog.Tool
	tokens tier.Cost
	// nameTokens is the cost of naming the tool in a notice.
	nameTokens int
	// priority is an index of priorities.
	priority int
	// shownAs is the tool itself, the one that it is folded into, or noTool.
	shownAs int
	cache   renderCache
}

// New indexes a snapshot, which must not change afterwards.
func New(snap *snapshot.Snapshot, o Options) (*Selector, error) {
	entries := snap.Catalogue.Tools
	s := &Selector{catalogue: entries, discovery: snap.Catalogue.Settings.Discovery, options: o.withDefaults()}
	s.index = keyword.NewIndex(len(entries), func(i int) keyword.Document { return document(entries[i].Tool) })
	if s.discovery.Embeddings != nil {
		s.vectors = loadVectors(*s.discovery.Embeddings, &snap.Catalogue)
	}
	return s.ForView(&snap.View)
}

// ForView returns a selector for another view of the same catalogue. The two share their index.
func (s *Selector) ForView(view *snapshot.View) (*Selector, error) {
	if len(s.catalogue) != len(view.Plan.Tools) {
		return nil, errors.New("the snapshot's plan and catalogue list different tools")
	}
	s = &Selector{view: view, catalogue: s.catalogue, discovery: s.discovery, options: s.options, index: s.index, vectors: s.vectors}
	s.loadTools(s.catalogue)
	s.loadGroups(len(s.catalogue))
	s.core = s.fitCore()
	s.stable, s.deferred = sync.OnceValues(s.fitCatalogue), sync.OnceValues(s.fitDeferred)
	return s, nil
}

func (o Options) withDefaults() Options {
	o.Memory = cmp.Or(o.Memory, NewMemory())
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Observe == nil {
		o.Observe = func(Observation) {}
	}
	return o
}

func (s *Selector) loadTools(entries []snapshot.Entry) {
	plan := &s.view.Plan
	s.tools = make([]tool, len(entries)+len(plan.GatewayTools))
	s.byName, s.byLowerName = make(map[string]int, len(s.tools)), map[string]int{}
	for i := range s.tools {
		t := &s.tools[i]
		if i < len(entries) {
			t.Tool, t.tokens = &entries[i].Tool, plan.Tools[i].Tokens
		} else {
			own := &plan.GatewayTools[i-len(entries)]
			t.Tool, t.tokens = &own.Tool, tier.Cost{Full: own.Tokens, Compact: own.Tokens, Stub: own.Tokens}
		}
		t.shownAs, t.priority = i, slices.Index(priorities, cmp.Or(t.Priority, catalog.Medium))
		t.nameTokens = call.EstimateTokens(" " + t.Name)
		s.byName[t.Name] = i
		if lower := strings.ToLower(t.Name); lower != t.Name {
			s.byLowerName[lower] = i
		}
	}
	for i := range entries {
		s.tools[i].shownAs = s.foldTarget(i)
	}
}

// foldTarget follows a tool's folds to the tool that is shown for it, if there is one.
func (s *Selector) foldTarget(i int) int {
	placements := s.view.Plan.Tools
	for range placements {
		if placements[i].Level != catalog.Folded {
			if placements[i].Unsupported {
				break
			}
			return i
		}
		var ok bool
		if i, ok = s.byName[s.tools[i].FoldInto.Tool]; !ok || i >= len(placements) {
			break
		}
	}
	return noTool
}

// loadGroups makes the target of a fold a member of the folded tool's group too.
func (s *Selector) loadGroups(count int) {
	s.groups = map[string][]int{}
	for i := range count {
		t := &s.tools[i]
		if t.shownAs == i {
			s.shown = append(s.shown, i)
		} else {
			s.unshown = append(s.unshown, i)
		}
		if group := strings.ToLower(t.Group); group != "" && t.shownAs != noTool {
			s.groups[group] = append(s.groups[group], t.shownAs)
		}
	}
	for group, members := range s.groups {
		slices.Sort(members)
		s.groups[group] = slices.Compact(members)
	}
}

// members returns, in order, the tools that may be shown for a group.
func (s *Selector) members(group string) []int {
	if group == "" {
		return s.shown
	}
	return s.groups[strings.ToLower(group)]
}

// named returns the tool to show for a query that is a tool's name, or noTool. It ignores case and quotes, and
// reads "create a branch" as create_branch.
func (s *Selector) named(query string) int {
	name := strings.Trim(query, "`'\"")
	if i, ok := s.byName[name]; ok {
		return s.tools[i].shownAs
	}
	if len(name) > catalog.MaxNameLength {
		return noTool
	}
	words := slices.DeleteFunc(strings.Fields(strings.ToLower(name)), func(word string) bool {
		return word == "a" || word == "an" || word == "the"
	})
	for _, separator := range [...]string{"_", "-", ""} {
		name = strings.Join(words, separator)
		if i, ok := s.byName[name]; ok {
			return s.tools[i].shownAs
		}
		if i, ok := s.byLowerName[name]; ok {
			return s.tools[i].shownAs
		}
	}
	return noTool
}

// newSearch checks the fields that discovery and selection share.
func newSearch(query, group string, limit, maxQuery int) (search, error) {
	q := search{query: strings.TrimSpace(query), group: strings.TrimSpace(group), limit: cmp.Or(limit, DefaultLimit)}
	switch {
	case len(q.query) > maxQuery && utf8.RuneCountInString(q.query) > maxQuery:
		return q, call.Errorf(call.BadRequest, "query has %d characters, and the limit is %d", utf8.RuneCountInString(q.query), maxQuery)
	case len(q.group) > maxGroup:
		return q, call.Errorf(call.BadRequest, "group has %d bytes, and the limit is %d", len(q.group), maxGroup)
	case q.limit < 1 || q.limit > MaxLimit:
		return q, call.Errorf(call.BadRequest, "limit is %d, and must be from 1 to %d", limit, MaxLimit)
	}
	return q, nil
}
