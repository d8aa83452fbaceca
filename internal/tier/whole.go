package tier

import (
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

// fitOrShowWhole is fit, unless levels follow priorities and shortening gains nothing. A few small tools can cost
// less at Full than their stubs do with the tools for discovery.
func (f *fitter) fitOrShowWhole(room Size) Result {
	shortened := f.fit(room)
	// Every tool costs a token at least, so a large catalogue need not be fitted twice.
	if f.Tier.Others != ByPriority || len(f.Tools) > room.Tokens {
		return shortened
	}
	request := f.Request
	request.Tier.Others = catalog.Full
	whole := newFitter(request).fit(room)
	if slices.ContainsFunc(whole.Placements, func(p Placement) bool { return p.Demoted }) ||
		f.tokens(whole) > f.tokens(shortened) && !shortened.demotesTo(catalog.Listed, catalog.Hidden) {
		return shortened
	}
	for i, rule := range f.rules {
		p := &whole.Placements[i]
		if p.Reason = rule.reason; p.Level != rule.level {
			p.Reason += "; raised to Full, since all the tools fit and shortening them would gain nothing"
		}
	}
	return whole
}

// tokens is the cost of a result's advertised tools, and of those for discovery.
func (f *fitter) tokens(r Result) (sum int) {
	for i, p := range r.Placements {
		sum += f.Tools[i].Tokens.At(p.Level)
	}
	if r.Discovery {
		sum += f.Gateway.Discovery.Tokens
	}
	if r.ReadOnlyCall {
		sum += f.Gateway.ReadOnlyCall.Tokens
	}
	return sum
}
