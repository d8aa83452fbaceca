package catalog

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"
)

// Definition is a tool as its author wrote it, with every default applied.
// Its JSON is stored in revisions and hashed, so a new field must be omitted
// when unset.
//
// A built-in's own description and schema are not filled in here, so that
// improving them changes no digest.
type Definition struct {
	Tool
	Arguments ArgumentRules `json:"arguments"`
	// Run is nil for a tool that the agent implements itself.
	Run *Run `json:"run,omitempty"`
}

// ArgumentRules say how a call's arguments are completed and checked.
type ArgumentRules struct {
	// Lenient answers an unknown argument with a note, instead of refusing the call.
	Lenient bool `json:"lenient,omitempty"`
	// Fixed values are added to every call and hidden from the model.
	Fixed map[string]json.RawMessage `json:"fixed,omitempty"`
}

// Run says where and how a tool runs. Exactly one of Command, Script, Builtin,
// MCPTool and HTTP is set. A zero limit means the runner's own.
type Run struct {
	Runner  string       `json:"runner"`
	Command []string     `json:"command,omitempty"`
	Script  string       `json:"script,omitempty"`
	Builtin Builtin      `json:"builtin,omitempty"`
	MCPTool string       `json:"mcpTool,omitempty"`
	HTTP    *HTTPRequest `json:"http,omitempty"`
	// Stdin is a template like an element of Command.
	Stdin string `json:"stdin,omitempty"`
	// SuccessExitCodes is empty when only 0 counts as success.
	SuccessExitCodes []int         `json:"successExitCodes,omitempty"`
	Timeout          time.Duration `json:"timeout,omitempty"`
	KillAfterOutput  int64         `json:"killAfterOutput,omitempty"`
	KeepOutput       int64         `json:"keepOutput,omitempty"`
	Cache            Cache         `json:"cache,omitzero"`
	// JQ is a filter for each successful result.
	JQ string `json:"jq,omitempty"`
}

// Builtin names a tool that the runner implements itself.
type Builtin string

// The built-in tools.
const (
	Shell  Builtin = "Shell"
	Start  Builtin = "Start"
	Job    Builtin = "Job"
	Read   Builtin = "Read"
	Write  Builtin = "Write"
	Edit   Builtin = "Edit"
	List   Builtin = "List"
	Search Builtin = "Search"
)

// Cache opts a read-only tool, or some of a shell's commands, into result caching.
type Cache struct {
	TTL      time.Duration  `json:"ttl,omitempty"`
	Prefixes []CachedPrefix `json:"prefixes,omitempty"`
}

// CachedPrefix caches the simple shell commands that start with its words.
type CachedPrefix struct {
	Prefix string        `json:"prefix"`
	TTL    time.Duration `json:"ttl"`
}

// Encode returns the definition's canonical bytes and their digest, which is
// the key of every cache that holds something derived from a tool.
func (d Definition) Encode() (data []byte, digest string, err error) {
	data, err = json.Marshal(d)
	if err != nil {
		return nil, "", fmt.Errorf("encode tool %q: %w", d.Name, err)
	}
	return data, Digest(data), nil
}

// Digest names data by its SHA-256.
func Digest(data []byte) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(data))
}
