package compile

import (
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// listing returns discover_tools with these names in its description.
func (b *viewBuilder) listing(names []string) (gatewayTool, error) {
	return renderGatewayTool(b.target.layout(), catalog.WithListed(b.gateway[0].tool, names))
}

// listingFrame is the room for the words around the names.
func (b *viewBuilder) listingFrame() (tier.Size, error) {
	empty, err := b.listing(nil)
	plain := b.gateway[0].size
	return tier.Size{Tokens: empty.size.Tokens - plain.Tokens, Bytes: empty.size.Bytes - plain.Bytes}, err
}

// fit returns the tools' levels, and discover_tools as the view shows it. Fitting has only an estimate for each name,
// so the whole description is then counted. If it costs more than the estimate, that much more room is set aside.
func (b *viewBuilder) fit() (tier.Result, gatewayTool, error) {
	for {
		fitted := tier.Fit(b.problem)
		var names []string
		estimate := b.gateway[0].size.Tokens
		for i, p := range fitted.Placements {
			if tool := &b.problem.Tools[i]; p.Level == catalog.Listed {
				names, estimate = append(names, tool.Name), estimate+tool.NameTokens
			}
		}
		if len(names) == 0 {
			return fitted, b.gateway[0], nil
		}
		discover, err := b.listing(names)
		frame := &b.problem.Gateway.Listing
		if err != nil || discover.size.Tokens <= estimate+frame.Tokens {
			return fitted, discover, err
		}
		frame.Tokens = discover.size.Tokens - estimate
	}
}
