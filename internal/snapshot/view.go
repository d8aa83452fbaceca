// Package snapshot is the format of the files mounted in agent and runner
// pods: it writes, splits, verifies and watches them.
//
// Gateways and runners outlive the operator that made their pods, so a field
// may be added but never changed or removed within a FormatVersion.
package snapshot

import (
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// FormatVersion is the version of every file that this package writes.
const FormatVersion = 1

// The files of a view.
const (
	ToolsFile    = "tools.json"
	ManifestFile = "manifest.json"
	PlanFile     = "plan.json.zst"
)

// View is a policy's tools as one model gets them.
type View struct {
	Manifest Manifest
	// Tools is the array to send as the provider's "tools".
	Tools []byte
	Plan  Plan
}

// Manifest describes a view, and names by digest every file that belongs to it.
type Manifest struct {
	FormatVersion int             `json:"formatVersion"`
	Policy        string          `json:"policy"`
	Revision      int64           `json:"revision"`
	Digest        string          `json:"digest"`
	Model         string          `json:"model"`
	ContextWindow int             `json:"contextWindow"`
	Tier          string          `json:"tier"`
	Format        provider.Format `json:"format"`
	Budget        int             `json:"budget"`
	Tokens        int             `json:"tokens"`
	// Hidden counts the Listed tools too.
	Hidden int              `json:"hidden"`
	Listed int              `json:"listed"`
	Tools  []AdvertisedTool `json:"tools"`
	// Instructions are what the tools' MCP servers want the model to know. Tokens includes InstructionTokens.
	Instructions      string `json:"instructions,omitempty"`
	InstructionTokens int    `json:"instructionTokens,omitempty"`
	// Parts maps each file's name to the digest of its bytes.
	Parts map[string]string `json:"parts"`
}

// ResultTokens is the most that one tool's result may cost: an eighth of the window.
func (m *Manifest) ResultTokens() int { return max(m.ContextWindow/8, 1) }

// AdvertisedTool is one element of tools.json, in the same order.
type AdvertisedTool struct {
	Name   string        `json:"name"`
	Level  catalog.Level `json:"level"`
	Tokens int           `json:"tokens"`
	// Renamed maps each parameter name that the format had to change to the original.
	Renamed map[string]string `json:"renamed,omitempty"`
}

// Plan is everything that was worked out for a view, so that a gateway can
// choose other tools within the same budget without counting a token.
type Plan struct {
	// Overhead is the provider's fixed cost for a request that has any tool, and that of the manifest's instructions.
	Overhead int `json:"overhead"`
	// MaxTools is the lower of the provider's and the policy's limits; 0 is none.
	MaxTools int `json:"maxTools,omitempty"`
	// Tools has one placement for each entry of the catalogue, in its order.
	Tools []Placement `json:"tools"`
	// GatewayTools always holds discover_tools, call_tool and its read-only
	// twin, whether or not this view advertises them. read_result follows, if a runner runs any tool.
	GatewayTools []GatewayTool `json:"gatewayTools"`
	// Listing is discover_tools with the names of the Listed tools, if there are any. The one in GatewayTools has
	// none, since a selection spends its budget on definitions instead.
	Listing *GatewayTool `json:"listing,omitempty"`
}

// ShownGatewayTools returns the gateway's tools as tools.json and MCP give them.
func (p *Plan) ShownGatewayTools() []GatewayTool {
	if p.Listing == nil {
		return p.GatewayTools
	}
	return append([]GatewayTool{*p.Listing}, p.GatewayTools[1:]...)
}

// Placement is where a tool ended up in a view, and why.
type Placement struct {
	Name   string        `json:"name"`
	Level  catalog.Level `json:"level"`
	Reason string        `json:"reason"`
	Tokens tier.Cost     `json:"tokens"`
	// Pinned tools are Critical or in the tier's full list; every selection starts with them.
	Pinned bool `json:"pinned,omitempty"`
	// Unsupported tools cannot be expressed in the view's format; Reason says why.
	Unsupported bool `json:"unsupported,omitempty"`
}

// GatewayTool is a tool that the gateway answers itself.
type GatewayTool struct {
	Tool   catalog.Tool `json:"tool"`
	Tokens int          `json:"tokens"`
	// ListedOverMCP is set when the budget has room for it in an MCP tool list.
	// The manifest says whether it is also in tools.json.
	ListedOverMCP bool `json:"listedOverMCP,omitempty"`
}
