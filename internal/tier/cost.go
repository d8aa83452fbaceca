// Package tier chooses a model's tier by its context window, and fits the
// tier's tools to a budget. It works on costs that were counted beforehand.
package tier

import "github.com/toolcrib/toolcrib/internal/catalog"

// Cost is what one tool adds to a request at each level.
type Cost struct {
	Full    int `json:"full"`
	Compact int `json:"compact"`
	Stub    int `json:"stub"`
}

// At returns the cost at a level; a tool that is not advertised has no definition to pay for.
func (c Cost) At(level catalog.Level) int {
	switch level {
	case catalog.Full:
		return c.Full
	case catalog.Compact:
		return c.Compact
	case catalog.Stub:
		return c.Stub
	default:
		return 0
	}
}
