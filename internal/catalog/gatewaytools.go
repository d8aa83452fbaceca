package catalog

import (
	"encoding/json"
	"strings"
)

// The tools that the gateway answers itself. No Tool may take these names.
const (
	DiscoverTools    = "discover_tools"
	CallTool         = "call_tool"
	CallReadOnlyTool = "call_read_only_tool"
)

// IsGatewayTool reports whether name belongs to one of the gateway's own tools.
func IsGatewayTool(name string) bool {
	return name == DiscoverTools || name == CallTool || name == CallReadOnlyTool
}

const (
	discoverSchema = `{"type":"object","properties":{"query":{"type":"string"},"group":{"type":"string"}},"required":["query"]}`
	callSchema     = `{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object"}}}`
)

// GatewayTools returns discover_tools, whose description names the groups, then
// call_tool and call_read_only_tool. Their text is terse because even the
// smallest models get it on every turn.
func GatewayTools(groups []string) []Tool {
	discover := "Search for more tools."
	if len(groups) > 0 {
		discover += " Groups: " + strings.Join(groups, ", ")
	}
	return []Tool{
		{Name: DiscoverTools, Description: discover, InputSchema: json.RawMessage(discoverSchema), Priority: Critical, ReadOnly: true},
		{Name: CallTool, Description: "Run a discovered tool.", InputSchema: json.RawMessage(callSchema), Priority: Critical},
		{Name: CallReadOnlyTool, Description: "Run a discovered read-only tool.", InputSchema: json.RawMessage(callSchema), Priority: Critical, ReadOnly: true},
	}
}
