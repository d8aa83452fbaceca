package selector

import (
	"encoding/json"
	"slices"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/provider"
)

// withdrawn describes a tool that a conversation has loaded, and that a later revision lacks.
const withdrawn = "This tool is no longer available. Search for another."

// deferredTools is what the deferred transport sends in every turn of a revision.
type deferredTools struct {
	// The core tools are in the prompt from the start, in the same order as their JSON.
	core     toolSet
	coreJSON []json.RawMessage
	// level has the level at which each tool of the catalogue is loaded, or noTool if it cannot be.
	level []int
	// declared has the JSON of each tool that can be loaded, if the format declares them.
	declared []json.RawMessage
	omitted  []string
}

func (d *deferredTools) isCore(tool int) bool {
	return slices.ContainsFunc(d.core.tools, func(p toolLevel) bool { return p.tool == tool })
}

func (s *Selector) fitDeferred() (*deferredTools, error) {
	format := s.view.Manifest.Format
	if !format.CanDefer() {
		return nil, call.Errorf(call.BadRequest, "transport deferred needs the format %s or %s, and this view's is %s", provider.Anthropic, provider.OpenAIResponses, format)
	}
	d := &deferredTools{core: s.core, level: slices.Repeat([]int{noTool}, len(s.catalogue)), declared: make([]json.RawMessage, len(s.catalogue))}
	if err := s.renderCore(d); err != nil {
		return nil, err
	}
	for _, i := range s.shown {
		// A loaded definition stays in the conversation as a result does, so it gets a result's room.
		d.level[i] = slices.IndexFunc(levels[:], func(level catalog.Level) bool { return s.tools[i].tokens.At(level) <= s.view.Manifest.ResultTokens() })
		if d.level[i] == noTool && !d.isCore(i) {
			d.omitted = append(d.omitted, s.tools[i].Name)
		} else if d.level[i] != noTool && format.DeclaresDeferred() {
			rendered, err := s.tools[i].render(format, d.level[i])
			if err != nil {
				return nil, err
			}
			d.declared[i] = provider.Deferred(rendered)
		}
	}
	return d, nil
}

// renderCore makes discover_tools the provider's search, with the names of the Listed tools if they fit.
func (s *Selector) renderCore(d *deferredTools) error {
	format, discover := s.view.Manifest.Format, s.byName[catalog.DiscoverTools]
	if !d.isCore(discover) {
		return call.Errorf(call.OverBudget, "the budget of %d tokens has no room for %s", s.view.Manifest.Budget, catalog.DiscoverTools)
	}
	search := *s.tools[discover].Tool
	if listing := s.view.Plan.Listing; listing != nil {
		if names := listing.Tokens - s.tools[discover].tokens.Full; names <= s.remaining(&d.core) {
			search, d.core.tokens = listing.Tool, d.core.tokens+names
		}
	}
	rendered, err := format.Render(search, catalog.Full)
	if err != nil {
		return call.Errorf(call.Internal, "%v", err)
	}
	for _, p := range d.core.tools {
		data := format.SearchTool(rendered)
		if p.tool != discover {
			if data, err = s.tools[p.tool].render(format, p.level); err != nil {
				return err
			}
		}
		d.coreJSON = append(d.coreJSON, data)
	}
	return nil
}

// selectDeferred returns the same tools for every turn of a revision. Only the names grow with what was loaded.
func (s *Selector) selectDeferred(request SelectRequest) (Selection, error) {
	d, err := s.deferred()
	if err != nil {
		return Selection{}, err
	}
	format := s.view.Manifest.Format
	selection := Selection{Tokens: s.total(&d.core), Budget: s.view.Manifest.Budget, Revision: s.view.Manifest.Revision, Omitted: d.omitted}
	var tools []json.RawMessage
	inPrompt := map[string]bool{}
	for i, p := range d.core.tools {
		name := s.tools[p.tool].Name
		// A tool that the conversation refers to stays deferred, even if a revision has since made it a core tool.
		if format.DeclaresDeferred() && p.tool < len(d.declared) && d.declared[p.tool] != nil && slices.Contains(request.Discovered, name) {
			selection.Tokens -= s.cost(p)
			continue
		}
		tools, selection.Names, inPrompt[name] = append(tools, d.coreJSON[i]), append(selection.Names, name), true
	}
	loaded := slices.Compact(slices.Sorted(slices.Values(slices.Concat(request.Active, request.Discovered))))
	loaded = slices.DeleteFunc(loaded, func(name string) bool { return inPrompt[name] || catalog.IsReservedName(name) })
	selection.Names = append(selection.Names, loaded...)
	if format.DeclaresDeferred() {
		declared := s.declare(d, inPrompt, loaded)
		if len(declared) > provider.MaxDeferredTools {
			return Selection{}, call.Errorf(call.OverBudget, "transport deferred would declare %d tools, and the provider takes %d: use transport subset", len(declared), provider.MaxDeferredTools)
		}
		tools = append(tools, declared...)
	}
	selection.Tools = format.Join(tools)
	return selection, nil
}

// declare returns the deferred tools of a request. The provider refuses a conversation that refers to a tool which
// is not declared, so one that was loaded and has since gone gets a definition that says so.
func (s *Selector) declare(d *deferredTools, inPrompt map[string]bool, loaded []string) (declared []json.RawMessage) {
	for i, data := range d.declared {
		if data != nil && !inPrompt[s.tools[i].Name] {
			declared = append(declared, data)
		}
	}
	for _, name := range loaded {
		if i, known := s.byName[name]; known && i < len(d.declared) && d.declared[i] != nil {
			continue
		}
		// Nothing can refer to a name that the format refuses.
		if gone, err := s.view.Manifest.Format.Render(catalog.Tool{Name: name, Description: withdrawn}, catalog.Full); err == nil {
			declared = append(declared, provider.Deferred(gone.JSON))
		}
	}
	return declared
}
