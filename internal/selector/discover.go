package selector

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

const (
	// maxDiscoverQuery is the longest query of a discovery, in characters.
	maxDiscoverQuery = 512
	// maxDiscovery is the size of the largest reply, in bytes.
	maxDiscovery = 32 << 10
	// frameBytes is reserved for a reply's keys, notice and report.
	frameBytes = 1 << 10
	// matchBytes is set aside for each match's score and punctuation.
	matchBytes = 32
	// groupsNamed is how many groups a notice suggests.
	groupsNamed = 8
)

// These notices tell the model why it got fewer tools than it asked for.
const (
	noMatch     = "No tool matches. Try other words."
	noneInGroup = "No tool of that group matches. Leave the group out."
	noSuchGroup = "No such group. Leave it out"
	noRoom      = "Also matching (search for one by name to see it):"
)

// These are the tokens that a discovery's text costs apart from its matches.
var (
	frameTokens  = call.EstimateTokens(Discovery{Report: Report{Degraded: true}}.Text())
	noticeTokens = call.EstimateTokens(`,"notice":"` + noRoom + ` ..."`)
)

// DiscoverRequest asks for the tools that match a query. With only a group, it lists that group.
type DiscoverRequest struct {
	Query string `json:"query"`
	Group string `json:"group,omitempty"`
	// Limit defaults to DefaultLimit.
	Limit int `json:"limit,omitempty"`
	// Transport is that of the conversation's selections. Only Deferred changes the reply, and reads the other two.
	Transport Transport `json:"transport,omitempty"`
	// CallID is the provider's ID for the model's search.
	CallID string `json:"callId,omitempty"`
	// Discovered names the tools that the conversation has loaded, which are not loaded again.
	Discovered []string `json:"discovered,omitempty"`
}

func (r *DiscoverRequest) search() (search, error) {
	q, err := newSearch(r.Query, r.Group, r.Limit, maxDiscoverQuery)
	if err == nil && q.isEmpty() {
		err = call.Errorf(call.BadRequest, "query is empty: say what the tool should do")
	}
	return q, err
}

// Discovery is the tools that match a query, best first.
type Discovery struct {
	// Names has every match. Matches has those whose definitions fit the reply.
	Names   []string `json:"names"`
	Matches []Match  `json:"matches"`
	// Notice tells the model what was left out, or why nothing matched.
	Notice string `json:"notice,omitempty"`
	// ProviderResult is for Deferred. It answers the model's search, and loads the tools that Names then holds.
	ProviderResult json.RawMessage `json:"providerResult,omitempty"`
	Report
}

// Match is one tool that was found.
type Match struct {
	*definition
	Level catalog.Level `json:"-"`
	// Score is the decision model's probability, if the policy has such a model. Otherwise it can be compared only
	// with the other scores in the same reply.
	Score float64 `json:"score"`
}

// Discover finds the tools that match a query. Its errors are *call.Error.
func (s *Selector) Discover(ctx context.Context, request DiscoverRequest) (Discovery, error) {
	if err := request.Transport.check(len(request.Discovered)); err != nil {
		return Discovery{}, err
	}
	if request.Transport == Deferred {
		return s.discoverDeferred(ctx, request)
	}
	q, err := request.search()
	if err != nil {
		return Discovery{}, err
	}
	hits, report, err := s.rank(ctx, q)
	if err != nil {
		return Discovery{}, err
	}
	found := Discovery{Names: s.namesOf(hits), Matches: []Match{}, Report: report}
	if len(hits) > 0 {
		err = s.describe(&found, hits)
	} else {
		found.Notice = s.whyNothingMatches(q)
	}
	return found, err
}

func (s *Selector) whyNothingMatches(q search) string {
	switch {
	case q.group == "":
		return noMatch
	case len(s.members(q.group)) == 0:
		return s.suggestGroups()
	}
	return noneInGroup
}

// describe gives each hit the largest definition that still fits. The notice names the hits that get none, and
// outlines the best hit if it is one of them.
func (s *Selector) describe(found *Discovery, hits []hit) error {
	tokens, bytes, nameTokens := s.view.Manifest.ResultTokens()-frameTokens-noticeTokens, maxDiscovery-frameBytes, 0
	for _, h := range hits {
		bytes -= 2*len(s.tools[h.tool].Name) + matchBytes
		nameTokens += s.tools[h.tool].nameTokens
	}
	var undescribed []*tool
	var outline string
	for place, h := range hits {
		t := &s.tools[h.tool]
		room := tokens
		if place > 0 { // Only the best match may take the room that is reserved for the other names.
			room -= nameTokens - t.nameTokens
		}
		d, err := t.largestDefinition(room-1, bytes)
		if err != nil {
			return err
		}
		if d == nil && place == 0 {
			var cost int
			if outline, cost = t.outline("The best match", tokens); outline != "" {
				tokens, bytes, nameTokens = tokens-cost, bytes-maxOutline, nameTokens-t.nameTokens
				continue
			}
		}
		if d == nil {
			undescribed = append(undescribed, t)
			continue
		}
		found.Matches = append(found.Matches, Match{definition: d, Level: cmp.Or(d.ShortenedTo, catalog.Full), Score: h.rounded()})
		tokens, bytes, nameTokens = tokens-d.tokens-1, bytes-d.bytes, nameTokens-t.nameTokens
	}
	found.Notice = strings.TrimSpace(outline + nameOnly(undescribed, tokens))
	return nil
}

// largestDefinition returns nil if even a stub is too large.
func (t *tool) largestDefinition(tokens, bytes int) (*definition, error) {
	for level := range levels {
		if d, err := t.definition(level); err != nil || d.tokens <= tokens && d.bytes <= bytes {
			return d, err
		}
	}
	return nil, nil
}

func nameOnly(tools []*tool, tokens int) string {
	if len(tools) == 0 {
		return ""
	}
	notice := noRoom
	for _, t := range tools {
		if tokens -= t.nameTokens; tokens < 0 {
			return notice + " ..."
		}
		notice += " " + t.Name
	}
	return notice
}

// suggestGroups is the notice for a group that does not exist.
func (s *Selector) suggestGroups() string {
	groups := slices.SortedFunc(maps.Keys(s.groups), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(s.groups[b]), len(s.groups[a])), cmp.Compare(a, b))
	})
	for count := min(len(groups), groupsNamed); count > 0; count-- {
		notice := noSuchGroup + ", or use one such as: " + strings.Join(groups[:count], ", ")
		if frameTokens+call.EstimateTokens(Discovery{Notice: notice}.Text()) <= s.view.Manifest.ResultTokens() {
			return notice
		}
	}
	return noSuchGroup + "."
}

// Text is the discovery as a model reads it. It is JSON, within the model's result budget.
func (d Discovery) Text() string {
	definitions := make([]*definition, len(d.Matches))
	for i, match := range d.Matches {
		definitions[i] = match.definition
	}
	return string(encode(struct {
		Matches  []*definition `json:"matches"`
		Notice   string        `json:"notice,omitempty"`
		Degraded bool          `json:"degraded,omitempty"`
	}{definitions, d.Notice, d.Degraded}))
}

// AppendJSON appends the discovery as the HTTP API returns it.
func (d Discovery) AppendJSON(dst []byte) []byte { return append(dst, encode(d)...) }
