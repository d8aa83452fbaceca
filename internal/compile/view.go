package compile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/provider/tokens"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// View is a policy's tools as one request gets them.
type View struct {
	Name    string
	Request ViewRequest
	snapshot.View
	// Files are what the view's ConfigMap holds.
	Files  snapshot.Files
	Status v1alpha1.ViewStatus
	// CriticalDemoted names the Critical tools that a limit took below their tier's level.
	CriticalDemoted []string
}

// viewInput is what the views of one policy share.
type viewInput struct {
	Input
	tools    []*preparedTool
	groups   []string
	settings snapshot.Settings
	// parts maps the catalogue's files to their digests.
	parts map[string]string
}

// viewBuilder makes one view.
type viewBuilder struct {
	*viewInput
	request  ViewRequest
	target   Target
	measures []*measure
	gateway  gatewayTools
	problem  tier.Request

	instructions instructions
}

// These bytes are reserved for a view's plan and the head of its manifest, before their size is known.
const (
	viewHeadBytes    = 8 << 10
	planBytesPerTool = 24
)

func (in *viewInput) build(request ViewRequest) (View, []Notice, error) {
	if err := request.Check("the model", "the context window", "the format"); err != nil {
		return View{}, nil, err
	}
	target, warnings := Resolve(in.Policy, request)
	b := &viewBuilder{viewInput: in, request: request, target: target}
	if err := b.measure(); err != nil {
		return View{}, nil, err
	}
	b.reserveInstructions()
	for {
		fitted, discover, err := b.fit()
		if err != nil {
			return View{}, nil, err
		}
		view, err := b.assemble(fitted, discover)
		if err != nil {
			return View{}, nil, err
		}
		excess := -snapshot.MaxFileBytes
		for _, data := range view.Files {
			excess += len(data)
		}
		switch {
		case excess <= 0:
			b.summarize(&view, fitted)
			return view, b.notices(fitted, view.CriticalDemoted, warnings), nil
		case b.problem.Limits.Bytes == 0:
			return View{}, nil, fmt.Errorf("the plan and settings for %d tools are %w", len(in.tools), snapshot.ErrTooLarge)
		}
		b.problem.Limits.Bytes = max(0, b.problem.Limits.Bytes-max(2*excess, snapshot.MaxFileBytes/32))
	}
}

func (t Target) layout() layout { return layout{format: t.Format, family: t.Model.Family} }

// measure counts the tools, and states the problem that tier.Fit solves.
func (b *viewBuilder) measure() (err error) {
	l := b.target.layout()
	if b.gateway, err = fitGatewayTools(l, b.groups); err != nil {
		return err
	}
	rules := b.Revision.Rules
	b.measures = make([]*measure, len(b.tools))
	b.problem = tier.Request{
		Tier:     tier.Choose(rules.Tiers, b.target.ContextWindow),
		Tools:    make([]tier.Tool, len(b.tools)),
		Overhead: tokens.Overhead(b.target.Model, l.format),
		Limits: tier.Size{
			Tokens: tier.Budget(b.target.ContextWindow, rules.BudgetPercent, rules.ReservedTokens),
			Tools:  min(cmp.Or(rules.MaxTools, noToolLimit), cmp.Or(l.format.MaxTools(), noToolLimit)),
			Bytes:  max(0, snapshot.MaxFileBytes-viewHeadBytes-planBytesPerTool*len(b.tools)),
		},
	}
	if GatewayEnabled(b.Policy) {
		b.problem.Gateway = b.gateway.room()
		if b.problem.Gateway.Listing, err = b.listingFrame(); err != nil {
			return err
		}
		if keepsResults(b.tools) {
			b.problem.Gateway.ReadResult = b.gateway[3].size
		}
	}
	forEach(len(b.tools), func(i int) {
		entry, m := &b.tools[i].entry, b.tools[i].measure(l)[0]
		tool := tier.Tool{
			Name: entry.Name, Group: entry.Group, Priority: entry.Priority, ReadOnly: entry.ReadOnly,
			Tokens: m.tokens, Bytes: m.bytes, NameTokens: m.nameTokens,
		}
		if entry.FoldInto.Tool != "" {
			tool.Excluded = catalog.Folded
		} else if m.err != nil {
			tool.Excluded = catalog.Hidden
		}
		b.measures[i], b.problem.Tools[i] = m, tool
	})
	return nil
}

const noToolLimit = math.MaxInt32

func (b *viewBuilder) assemble(fitted tier.Result, discover gatewayTool) (View, error) {
	view := View{Name: b.request.Name(), Request: b.request}
	view.Plan = b.plan(fitted)
	view.Manifest = snapshot.Manifest{
		Policy: b.Policy.Name, Revision: b.Number, Digest: b.Revision.Digest,
		Model: b.request.Model, ContextWindow: b.target.ContextWindow, Format: b.target.Format,
		Tier: b.problem.Tier.Name, Budget: b.problem.Limits.Tokens,
		Instructions: b.instructions.text, InstructionTokens: b.instructions.tokens,
	}
	var definitions []json.RawMessage
	advertise := func(definition json.RawMessage, tool snapshot.AdvertisedTool) {
		definitions, view.Manifest.Tools = append(definitions, definition), append(view.Manifest.Tools, tool)
		view.Manifest.Tokens += tool.Tokens
	}
	for i, p := range view.Plan.Tools {
		if p.Level.NeedsDiscovery() {
			view.Manifest.Hidden++
		}
		if p.Level == catalog.Listed {
			view.Manifest.Listed++
		}
		if !p.Level.Advertised() {
			continue
		}
		rendered, err := b.tools[i].render(b.measures[i], p.Level)
		if err != nil {
			return View{}, err
		}
		advertise(rendered.JSON, snapshot.AdvertisedTool{Name: p.Name, Level: p.Level, Tokens: p.Tokens.At(p.Level), Renamed: rendered.Renamed})
	}
	if view.Manifest.Listed > 0 {
		view.Plan.Listing = &snapshot.GatewayTool{Tool: discover.tool, Tokens: discover.size.Tokens, ListedOverMCP: true}
	}
	shown := b.gateway
	shown[0] = discover
	for i, g := range view.Plan.ShownGatewayTools() {
		// Only MCP clients ask for approval by a tool's hints.
		if g.ListedOverMCP && (g.Tool.Name != catalog.CallReadOnlyTool || b.target.Format == provider.MCP) {
			advertise(shown[i].rendered.JSON, snapshot.AdvertisedTool{Name: g.Tool.Name, Level: catalog.Full, Tokens: g.Tokens})
		}
	}
	if len(definitions) > 0 {
		view.Manifest.Tokens += view.Plan.Overhead
	}
	view.Tools = b.target.Format.Join(definitions)
	var err error
	view.Files, err = snapshot.EncodeView(view.View, b.settings, b.parts)
	return view, err
}

func (b *viewBuilder) plan(fitted tier.Result) snapshot.Plan {
	plan := snapshot.Plan{Overhead: b.problem.Overhead, Tools: make([]snapshot.Placement, len(b.tools))}
	if b.problem.Limits.Tools != noToolLimit {
		plan.MaxTools = b.problem.Limits.Tools
	}
	for i, p := range fitted.Placements {
		entry, m := &b.tools[i].entry, b.measures[i]
		plan.Tools[i] = snapshot.Placement{Name: entry.Name, Level: p.Level, Reason: p.Reason, Tokens: m.tokens, Pinned: p.Pinned, Unsupported: m.err != nil}
		if p.Level == catalog.Folded {
			plan.Tools[i].Reason = "folded into " + entry.FoldInto.Tool
		} else if m.err != nil {
			plan.Tools[i].Reason = m.err.Error()
		}
	}
	own := []bool{fitted.Discovery, fitted.Discovery, fitted.ReadOnlyCall}
	if keepsResults(b.tools) {
		own = append(own, fitted.ReadResult)
	}
	for i, listed := range own {
		plan.GatewayTools = append(plan.GatewayTools, snapshot.GatewayTool{Tool: b.gateway[i].tool, Tokens: b.gateway[i].size.Tokens, ListedOverMCP: listed})
	}
	return plan
}
