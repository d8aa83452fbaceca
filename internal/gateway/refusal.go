package gateway

import (
	"slices"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

// withDefinition adds a tool's definition to a refusal of its arguments, if the model may know only its name.
// The next turn can then succeed with no search.
func (c *pendingCall) withDefinition(refusal fitted) fitted {
	i, known := c.find(c.Name)
	// A selection has shown the model each tool that it makes active.
	if !known || c.Plan.Tools[i].Level.Advertised() || c.Active != nil && c.via == "" || c.transfer != nil {
		return refusal
	}
	if c.via == catalog.CallReadOnlyTool && !c.Catalogue.Tools[i].ReadOnly {
		return refusal // The arguments were not at fault.
	}
	room := c.Manifest.ResultTokens() - call.EstimateTokens(call.TextOf(refusal.Content)+"\n")
	if definition := c.selector.Define(c.Name, room); definition != "" {
		refusal.Content = append(slices.Clip(refusal.Content), call.TextBlock(definition))
	}
	return refusal
}
