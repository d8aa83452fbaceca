// Package catalog defines a tool: what a model sees of it, how it runs, and
// the rules for its arguments.
package catalog

import "encoding/json"

// Tool is what an agent may know of a tool. It never holds a command line or
// a fixed argument's value.
type Tool struct {
	Name        string `json:"name"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	Summary     string `json:"summary,omitempty"`
	// InputSchema is compact JSON. Its key order is kept, because models follow it.
	InputSchema  json.RawMessage `json:"inputSchema,omitempty"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	Annotations  Annotations     `json:"annotations,omitzero"`
	Group        string          `json:"group,omitempty"`
	Priority     Priority        `json:"priority"`
	ReadOnly     bool            `json:"readOnly,omitempty"`
	Keywords     []string        `json:"keywords,omitempty"`
	Examples     []string        `json:"examples,omitempty"`
	FoldInto     Fold            `json:"foldInto,omitzero"`
}

// Annotations are MCP's hints, except readOnlyHint, which comes from Tool.ReadOnly.
type Annotations struct {
	DestructiveHint *bool `json:"destructiveHint,omitempty"`
	IdempotentHint  *bool `json:"idempotentHint,omitempty"`
	OpenWorldHint   *bool `json:"openWorldHint,omitempty"`
}

// Fold hides a tool behind another one, whose description gains the hint.
type Fold struct {
	Tool string `json:"tool"`
	Hint string `json:"hint,omitempty"`
}

// Priority decides which tools are shortened or hidden first when a budget is tight.
type Priority string

// The priorities, from the highest to the lowest.
const (
	Critical Priority = "Critical"
	High     Priority = "High"
	Medium   Priority = "Medium"
	Low      Priority = "Low"
)

// Priorities lists the priorities, from the highest to the lowest.
func Priorities() []Priority { return []Priority{Critical, High, Medium, Low} }

// Level is how much of a tool a model is shown. It never limits what may be called.
type Level string

// The levels. Only Full, Compact and Stub are advertised. A Listed tool is named in discover_tools' description.
const (
	Full    Level = "Full"
	Compact Level = "Compact"
	Stub    Level = "Stub"
	Listed  Level = "Listed"
	Hidden  Level = "Hidden"
	Folded  Level = "Folded"
)

// Advertised reports whether a tool at this level is in the model's tool list.
func (l Level) Advertised() bool {
	return l == Full || l == Compact || l == Stub
}

// NeedsDiscovery reports whether a model has to search for the definition of a tool at this level.
func (l Level) NeedsDiscovery() bool { return l == Listed || l == Hidden }
