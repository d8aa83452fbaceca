package selector

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

// maxCallID is far above the length of any provider's IDs.
const maxCallID = 256

// discoverDeferred answers the provider's own search. The provider refuses a conversation in which a search has no
// answer, so a query that is not valid gets one too.
func (s *Selector) discoverDeferred(ctx context.Context, request DiscoverRequest) (Discovery, error) {
	d, err := s.deferred()
	if err != nil {
		return Discovery{}, err
	}
	if request.CallID == "" || len(request.CallID) > maxCallID {
		return Discovery{}, call.Errorf(call.BadRequest, "transport deferred needs callId, the ID of the model's call")
	}
	found := Discovery{Names: []string{}, Matches: []Match{}}
	var rendered []json.RawMessage
	if q, mistake := request.search(); mistake != nil {
		found.Notice = call.AsError(mistake).Message
	} else if rendered, err = s.load(ctx, d, q, request.Discovered, &found); err != nil {
		return Discovery{}, err
	}
	found.ProviderResult = s.view.Manifest.Format.SearchResult(request.CallID, found.Names, rendered, found.Notice)
	return found, nil
}

// load adds to found the matches that the model does not have yet, while they fit a result. It returns them in the
// view's format.
func (s *Selector) load(ctx context.Context, d *deferredTools, q search, discovered []string, found *Discovery) (rendered []json.RawMessage, err error) {
	hits, report, err := s.rank(ctx, q)
	if err != nil {
		return nil, err
	}
	has := func(tool int) bool { return d.isCore(tool) || slices.Contains(discovered, s.tools[tool].Name) }
	// The search's description tells the model to ask for a tool by its name, and all that is loaded stays in the conversation.
	if len(hits) > 0 && s.tools[hits[0].tool].Name == q.query && !has(hits[0].tool) && d.level[hits[0].tool] != noTool {
		hits = hits[:1]
	}
	room := s.view.Manifest.ResultTokens()
	var present, tooLarge []string
	for _, h := range hits {
		t, level := &s.tools[h.tool], d.level[h.tool]
		switch {
		case has(h.tool):
			present = append(present, t.Name)
		case level == noTool || t.tokens.At(levels[level]) > room:
			tooLarge = append(tooLarge, t.Name)
		default:
			shown, err := t.definition(level)
			data, failure := t.render(s.view.Manifest.Format, level)
			if err := cmp.Or(err, failure); err != nil {
				return nil, err
			}
			room -= t.tokens.At(levels[level])
			found.Names, rendered = append(found.Names, t.Name), append(rendered, data)
			found.Matches = append(found.Matches, Match{definition: shown, Level: cmp.Or(shown.ShortenedTo, catalog.Full), Score: h.rounded()})
		}
	}
	found.Report, found.Notice = report, strings.TrimSpace(sentence("You already have: ", present)+sentence("Too large to load: ", tooLarge))
	if len(hits) == 0 {
		found.Notice = s.whyNothingMatches(q)
	}
	return rendered, nil
}

// sentence names the first few tools, or is empty if there are none.
func sentence(lead string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return lead + strings.Join(names[:min(len(names), DefaultLimit)], ", ") + ". "
}
