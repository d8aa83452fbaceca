package compile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/provider/tokens"
	"github.com/toolcrib/toolcrib/internal/tier"
)

const (
	// pairTokens is what discover_tools and call_tool together stay under.
	pairTokens = 200
	// namedGroups is the most groups that discover_tools names.
	namedGroups = 8
)

// gatewayTool is one of the gateway's own tools, in a view's layout.
type gatewayTool struct {
	tool     catalog.Tool
	rendered provider.Rendered
	size     tier.Size
}

// gatewayTools are discover_tools, call_tool, call_read_only_tool and read_result.
type gatewayTools [4]gatewayTool

func (g *gatewayTools) room() *tier.Gateway {
	return &tier.Gateway{Discovery: g[0].size.Plus(g[1].size), ReadOnlyCall: g[2].size}
}

// groupsBySize returns the largest groups, the largest first.
func groupsBySize(tools []*preparedTool) []string {
	sizes := map[string]int{}
	for _, tool := range tools {
		if tool.entry.Group != "" {
			sizes[tool.entry.Group]++
		}
	}
	groups := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int {
		return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b))
	})
	return groups[:min(len(groups), namedGroups)]
}

// fitGatewayTools names each of groups that keeps the pair under pairTokens.
func fitGatewayTools(l layout, groups []string) (gatewayTools, error) {
	best, err := renderGatewayTools(l, nil)
	var named []string
	for _, group := range groups {
		// The names are sorted, so the text does not change when one group outgrows another.
		more := sortedSet(append(named, group))
		if g, err := renderGatewayTools(l, more); err == nil && g.room().Discovery.Tokens < pairTokens {
			best, named = g, more
		}
	}
	return best, err
}

func renderGatewayTools(l layout, groups []string) (g gatewayTools, err error) {
	for i, tool := range catalog.GatewayTools(groups) {
		if g[i], err = renderGatewayTool(l, tool); err != nil {
			return g, err
		}
	}
	return g, nil
}

func renderGatewayTool(l layout, tool catalog.Tool) (gatewayTool, error) {
	rendered, err := l.format.Render(tool, catalog.Full)
	if err != nil {
		return gatewayTool{}, err
	}
	return gatewayTool{tool, rendered, tier.Size{Tokens: tokens.Count(l.family, rendered), Tools: 1, Bytes: viewBytes(tool.Name, rendered)}}, nil
}

// keepsResults reports whether read_result is of any use: a runner runs one of the tools, and none has its name.
func keepsResults(tools []*preparedTool) bool {
	return slices.ContainsFunc(tools, func(t *preparedTool) bool { return t.entry.Runner != "" }) &&
		!slices.ContainsFunc(tools, func(t *preparedTool) bool { return t.entry.Name == catalog.ReadResult })
}
