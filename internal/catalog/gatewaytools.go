package catalog

import (
	"encoding/json"
	"strings"
)

// The tools that the gateway answers itself.
const (
	DiscoverTools    = "discover_tools"
	CallTool         = "call_tool"
	CallReadOnlyTool = "call_read_only_tool"
	ReadResult       = "read_result"
)

// IsGatewayTool reports whether name belongs to one of the gateway's own tools.
func IsGatewayTool(name string) bool { return IsReservedName(name) || name == ReadResult }

// IsReservedName reports whether no Tool may take the name. Stored revisions may have
// a Tool named read_result, so that is allowed, and it replaces the gateway's.
func IsReservedName(name string) bool {
	return name == DiscoverTools || name == CallTool || name == CallReadOnlyTool
}

const (
	discoverSchema = `{"type":"object","properties":{"query":{"type":"string"},"group":{"type":"string"}},"required":["query"]}`
	readSchema     = `{"type":"object","properties":{"id":{"type":"string"},"offset":{"type":"integer"},"pattern":{"type":"string"},"jq":{"type":"string"}},"required":["id"]}`
	callSchema     = `{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object"}}}`
)

// GatewayTools returns discover_tools, whose description names the groups, then
// call_tool, call_read_only_tool and read_result. Their text is terse because even the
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
		ReadResultTool(),
	}
}

// ReadResultTool returns read_result. The note in a result that was cut explains its parameters.
func ReadResultTool() Tool {
	return Tool{Name: ReadResult, Description: "Read more of a result that was cut.", InputSchema: json.RawMessage(readSchema), Priority: Critical, ReadOnly: true}
}

// NameSeparator comes between the names of Listed tools.
const NameSeparator = ", "

// WithListed returns discover_tools with the names of the Listed tools. They come last, so that a client which
// shortens long descriptions loses only names.
func WithListed(discover Tool, names []string) Tool {
	discover.Description += "\nThese tools exist. Search for one by name to get it: " + strings.Join(names, NameSeparator)
	return discover
}
