package provider

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// MaxDeferredTools is the most that Anthropic lets one request declare.
const MaxDeferredTools = 10_000

// CanDefer reports whether the provider can load a tool's definition in the middle of a conversation.
func (f Format) CanDefer() bool { return f == Anthropic || f == OpenAIResponses }

// DeclaresDeferred reports whether each request must declare every tool that the conversation has loaded or may
// load. Otherwise a search's result holds the definitions.
func (f Format) DeclaresDeferred() bool { return f == Anthropic }

// Deferred returns a rendered tool that stays out of the prompt until a search loads it.
func Deferred(rendered json.RawMessage) json.RawMessage {
	return slices.Concat(bytes.TrimSuffix(rendered, []byte("}")), []byte(`,"defer_loading":true}`))
}

// SearchTool returns the tool with which a model asks for deferred ones, in a format that can defer.
func (f Format) SearchTool(search Rendered) json.RawMessage {
	if f == Anthropic {
		return search.JSON
	}
	return fmt.Appendf(nil, `{"type":"tool_search","execution":"client","description":%s,"parameters":%s}`, quote(search.Tool.Description), search.Tool.InputSchema)
}

// SearchResult answers a call of SearchTool, so that the provider loads the named tools, whose rendered definitions
// are in the same order. Only Anthropic has a place for the notice, and only if no tool is loaded.
func (f Format) SearchResult(callID string, names []string, rendered []json.RawMessage, notice string) json.RawMessage {
	if f != Anthropic {
		deferred := make([]json.RawMessage, len(rendered))
		for i, tool := range rendered {
			deferred[i] = Deferred(tool)
		}
		return fmt.Appendf(nil, `{"type":"tool_search_output","execution":"client","call_id":%s,"status":"completed","tools":%s}`, quote(callID), f.Join(deferred))
	}
	content := quote(notice)
	if len(names) > 0 {
		content = listNames("[", `{"type":"tool_reference","tool_name":`, names, "}", "]")
	}
	return fmt.Appendf(nil, `{"type":"tool_result","tool_use_id":%s,"content":%s}`, quote(callID), content)
}

func quote(text string) []byte { return schema.NewString(text).Marshal() }
