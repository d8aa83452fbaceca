package v1alpha1

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Tool registers one tool for LLM agents: what the model reads of it, and how
// it runs. Whoever can write a Tool can run commands on its namespace's runners.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=toolcrib
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Full",type=integer,JSONPath=`.status.tokens.full`,description="Tokens at Full"
// +kubebuilder:printcolumn:name="Compact",type=integer,JSONPath=`.status.tokens.compact`,description="Tokens at Compact"
// +kubebuilder:printcolumn:name="Stub",type=integer,JSONPath=`.status.tokens.stub`,description="Tokens as a Stub"
// +kubebuilder:printcolumn:name="Priority",type=string,JSONPath=`.spec.priority`
// +kubebuilder:printcolumn:name="Runner",type=string,JSONPath=`.spec.run.runner`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="has(self.spec.name) || self.metadata.name.matches('^[A-Za-z_][A-Za-z0-9_-]{0,63}$')",message="metadata.name is not a name that providers accept: set spec.name to at most 64 letters, digits, _ or -, starting with a letter or _"
type Tool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec is the one source of the tool's metadata.
	Spec ToolSpec `json:"spec"`

	// status says whether the tool is usable, and what it costs.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status ToolStatus `json:"status,omitzero"`
}

// ToolName returns what the model, tiers and folds call the tool.
func (t *Tool) ToolName() string { return cmp.Or(string(t.Spec.Name), t.Name) }

// ToolSpec defines a tool.
//
// +kubebuilder:validation:XValidation:rule="has(self.description) || (has(self.run) && has(self.run.builtin))",message="set description: only a builtin tool has one of its own"
// +kubebuilder:validation:XValidation:rule="!(has(self.inputSchema) && has(self.inputSchemaJSON))",message="set inputSchema or inputSchemaJSON, not both"
// +kubebuilder:validation:XValidation:rule="!(has(self.outputSchema) && has(self.outputSchemaJSON))",message="set outputSchema or outputSchemaJSON, not both"
// +kubebuilder:validation:XValidation:rule="!has(self.run) || !has(self.run.builtin) || !(has(self.inputSchema) || has(self.inputSchemaJSON))",message="remove the input schema: a builtin tool has its own"
type ToolSpec struct {
	// name is what the model, tiers and folds call the tool. It defaults to
	// metadata.name. Of two Tools with one name in a policy, the older keeps it.
	// +optional
	Name ToolName `json:"name,omitempty"`

	// title is a name for people, shown by MCP clients.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Title string `json:"title,omitempty"`

	// description tells the model what the tool does. Only a builtin tool may leave it out.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	Description string `json:"description,omitempty"`

	// summary is the description at the Compact and Stub levels. Without it,
	// the description is cut at a sentence or a word.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Summary string `json:"summary,omitempty"`

	// inputSchema is the JSON Schema of the arguments, an object. Kubernetes sorts its keys, and can drop its nulls and round
	// integers past 2^53: use inputSchemaJSON to keep them.
	// With neither, the tool takes no arguments.
	// +optional
	InputSchema *runtime.RawExtension `json:"inputSchema,omitempty"`

	// inputSchemaJSON is inputSchema as JSON text, which keeps key order and nulls.
	// +optional
	// +kubebuilder:validation:MaxLength=262144
	InputSchemaJSON string `json:"inputSchemaJSON,omitempty"`

	// outputSchema is the JSON Schema of the tool's structured result, shown to MCP clients.
	// +optional
	OutputSchema *runtime.RawExtension `json:"outputSchema,omitempty"`

	// outputSchemaJSON is outputSchema as JSON text, which keeps key order and nulls.
	// +optional
	// +kubebuilder:validation:MaxLength=262144
	OutputSchemaJSON string `json:"outputSchemaJSON,omitempty"`

	// group names a family of tools. Discovery can be limited to a group, and a
	// tight budget hides a group's tools of one priority together.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Group string `json:"group,omitempty"`

	// priority decides the tool's level in the default tiers, and which tools
	// are shortened or hidden first when a budget is tight.
	// +optional
	// +kubebuilder:validation:Enum=Critical;High;Medium;Low
	// +kubebuilder:default=Medium
	Priority string `json:"priority,omitempty"`

	// readOnly states that the tool changes nothing. It is the source of MCP's
	// readOnlyHint, admits the tool to read-only policies, allows caching, and
	// keeps its command from writing to the workspace. The Read, List and Search
	// builtins are always read-only, and so is a GET or HEAD without sideEffects.
	// +optional
	ReadOnly bool `json:"readOnly,omitempty"`

	// annotations are MCP's other hints.
	// +optional
	Annotations *ToolAnnotations `json:"annotations,omitempty"`

	// keywords help discovery find the tool. The model never sees them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=128
	Keywords []string `json:"keywords,omitempty"`

	// examples are queries for which discovery should find the tool. The model never sees them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=512
	Examples []string `json:"examples,omitempty"`

	// foldInto keeps the tool out of every view, in favour of another. It stays callable.
	// +optional
	FoldInto *Fold `json:"foldInto,omitempty"`

	// arguments says how a call's arguments are completed and checked.
	// +optional
	Arguments *Arguments `json:"arguments,omitempty"`

	// run says where and how the tool runs, with exactly one of command, script,
	// builtin, mcp and http. Without it, the agent implements the tool itself.
	// +optional
	Run *Run `json:"run,omitempty"`
}

// ToolAnnotations are hints for MCP clients. One that is left out takes MCP's default.
type ToolAnnotations struct {
	// destructiveHint says that the tool may delete or overwrite.
	// +optional
	DestructiveHint *bool `json:"destructiveHint,omitempty"`

	// idempotentHint says that repeating a call changes nothing more.
	// +optional
	IdempotentHint *bool `json:"idempotentHint,omitempty"`

	// openWorldHint says that the tool reaches systems outside its own.
	// +optional
	OpenWorldHint *bool `json:"openWorldHint,omitempty"`
}

// Fold hides a tool behind another.
type Fold struct {
	// tool is the one to use instead. If the policy has no such tool, the fold
	// is reported and ignored.
	Tool ToolName `json:"tool"`

	// hint is added to that tool's description.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Hint string `json:"hint,omitempty"`
}

// Arguments are the rules for a call's arguments.
type Arguments struct {
	// validation says what becomes of an argument that the schema does not name:
	// Strict refuses the call, and Lenient drops the argument with a note, or passes
	// it on to an MCP server. It
	// defaults to Lenient for a read-only tool, and to Strict otherwise.
	// +optional
	// +kubebuilder:validation:Enum=Strict;Lenient
	Validation string `json:"validation,omitempty"`

	// fixed maps parameters to values that every call gets. The model neither
	// sees these parameters nor can set them.
	// +optional
	Fixed *runtime.RawExtension `json:"fixed,omitempty"`
}

// ToolList is a list of Tools.
// +kubebuilder:object:root=true
type ToolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Tool `json:"items"`
}

// ToolStatus is what the operator found.
type ToolStatus struct {
	CommonStatus `json:",inline"`

	// tokens is the tool's cost at each level, for an unknown model. `toolcrib
	// explain` gives the cost for a particular one.
	// +optional
	Tokens *LevelTokens `json:"tokens,omitempty"`
}

// LevelTokens is a tool's cost at each level.
type LevelTokens struct {
	// full is the cost of the definition as written.
	Full int32 `json:"full"`
	// compact is the cost with shortened prose.
	Compact int32 `json:"compact"`
	// stub is the cost with one sentence and no parameter prose.
	Stub int32 `json:"stub"`
}

// Run says how a tool runs.
//
// +kubebuilder:validation:XValidation:rule="(has(self.command) ? 1 : 0) + (has(self.script) ? 1 : 0) + (has(self.builtin) ? 1 : 0) + (has(self.mcp) ? 1 : 0) + (has(self.http) ? 1 : 0) == 1",message="set exactly one of command, script, builtin, mcp and http"
// +kubebuilder:validation:XValidation:rule="!has(self.stdin) || has(self.command) || has(self.script)",message="stdin needs a command or a script"
// +kubebuilder:validation:XValidation:rule="!has(self.cache) || !has(self.cache.prefixes) || (has(self.builtin) && self.builtin == 'Shell')",message="cache.prefixes is for the Shell builtin: use cache.ttl"
type Run struct {
	// runner names the ToolRunner, in this namespace, that runs the tool.
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Runner string `json:"runner"`

	// command is run with no shell. $(args.NAME) stands for an argument, and $$(
	// for a literal "$(". A value is always exactly one argument and never an
	// option, an array is spread, and an element whose argument is absent is
	// dropped. The first element is literal.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=16384
	// +kubebuilder:validation:XValidation:rule="size(self) == 0 || !self[0].contains('$(args.')",message="the first element of command is literal: name the program there"
	Command []string `json:"command,omitempty"`

	// script is run by sh. Each argument arrives as $ARG_<NAME>, in upper case.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	Script string `json:"script,omitempty"`

	// builtin is a tool that the runner implements itself, with its own description and schema.
	// +optional
	// +kubebuilder:validation:Enum=Shell;Start;Job;Read;Write;Edit;List;Search
	Builtin string `json:"builtin,omitempty"`

	// mcp passes the call to the runner's MCP server.
	// +optional
	MCP *MCPTool `json:"mcp,omitempty"`

	// http sends a request to the runner's REST API.
	// +optional
	HTTP *HTTPRequest `json:"http,omitempty"`

	// stdin is the standard input, with $(args.NAME) as in command. Without it,
	// the standard input is empty.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	Stdin string `json:"stdin,omitempty"`

	// successExitCodes are the exit codes that count as success. It defaults to [0].
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:Minimum=0
	// +kubebuilder:validation:items:Maximum=255
	SuccessExitCodes []int32 `json:"successExitCodes,omitempty"`

	// jq is a filter that trims each successful result of a command, a script, or
	// an mcp or http tool. The model gets only its output.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	JQ string `json:"jq,omitempty"`

	// The runner's limits are both the defaults and the ceilings of these.
	CallLimits `json:",inline"`

	// cache reuses successful results until something else runs in the workspace.
	// +optional
	Cache *Cache `json:"cache,omitempty"`
}

// MCPTool is a tool of a runner's MCP server.
type MCPTool struct {
	// tool is the server's own name for it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Tool string `json:"tool"`
}

// CallLimits bound one call. A runner's limits are both the defaults and the ceilings of its tools'.
type CallLimits struct {
	// timeout ends the call and every process that it started. A runner's default is 60s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) > duration('0s')",message="write a positive duration with a unit, such as 30s or 10m"
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// killAfterOutput ends a command that has printed this many bytes. A runner's default is 16Mi.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int || !self.endsWith('m')",message="a small m means thousandths of a byte: write Mi, as in 16Mi"
	KillAfterOutput *resource.Quantity `json:"killAfterOutput,omitempty"`

	// keepOutput is how many bytes of the output's head and tail are kept. A runner's default is 64Ki.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int || !self.endsWith('m')",message="a small m means thousandths of a byte: write Mi, as in 16Mi"
	KeepOutput *resource.Quantity `json:"keepOutput,omitempty"`
}

// Cache opts a tool into result caching.
//
// +kubebuilder:validation:XValidation:rule="has(self.ttl) != has(self.prefixes)",message="set ttl for a read-only tool, or prefixes for a shell"
type Cache struct {
	// ttl is how long a result is reused. The tool must be read-only.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) > duration('0s')",message="write a positive duration with a unit, such as 30s or 10m"
	TTL *metav1.Duration `json:"ttl,omitempty"`

	// prefixes list the commands of a Shell tool that only read, and can be cached.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	Prefixes []CachedPrefix `json:"prefixes,omitempty"`
}

// CachedPrefix caches some of a shell's commands.
type CachedPrefix struct {
	// prefix is the first whole words of one simple command, such as "git log".
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Prefix string `json:"prefix"`

	// ttl is how long a result is reused.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) > duration('0s')",message="write a positive duration with a unit, such as 30s or 10m"
	TTL metav1.Duration `json:"ttl"`
}
