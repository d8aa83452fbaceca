package gateway

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
)

func refusing(context.Context, *call.Invocation, call.Events) (call.Result, error) {
	return explained(call.InvalidArguments, "text must be a string"), nil
}

var listing = []v1alpha1.Tier{{Name: "only", Full: []v1alpha1.ToolName{"echo"}, Others: "Listed"}}

func TestARefusalDefinesAToolThatTheModelKnowsOnlyByName(t *testing.T) {
	f := startEmpty(t, refusing)
	f.load(revision{tiers: listing})
	const definition = `{"name":"unzip","description":"Unpack an archive.","inputSchema":{"type":"object","properties":{"text":{"type":"string"}}}}`
	for body, defined := range map[string]bool{
		`{"name": "unzip", "arguments": {"text": []}}`:                                     true,
		`{"name": "unzip", "arguments": "not JSON"}`:                                       true,
		`{"name": "call_tool", "arguments": {"name": "unzip", "arguments": {"text": []}}}`: true,
		`{"name": "unzip", "arguments": {"text": []}, "active": ["unzip"]}`:                false,
		`{"name": "echo", "arguments": {"text": []}}`:                                      false,
	} {
		reply := f.reply(body)
		if reply.Status != call.InvalidArguments || strings.Contains(reply.Text, "inputSchema") != defined || defined && !strings.HasSuffix(reply.Text, definition) {
			t.Errorf("%s: got %+v", body, reply)
		}
	}
	listed := f.post("/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`).body
	if !strings.Contains(string(listed), "ask_user, peek, stray, unzip, weather") {
		t.Errorf("MCP lists %s", listed)
	}
}

func TestARefusalWithADefinitionStillFits(t *testing.T) {
	parameters := make([]string, 200)
	for i := range parameters {
		parameters[i] = fmt.Sprintf(`"option_%d": {"type": "string", "description": "What the option means."}`, i)
	}
	wide := tool("wide", "Take many options.", func(s *v1alpha1.ToolSpec) {
		s.InputSchemaJSON = `{"type": "object", "properties": {` + strings.Join(parameters, ",") + `}}`
	})
	f := startEmpty(t, refusing)
	for _, window := range []int{2048, 8192, 20_000, 64_000} {
		f.load(revision{tiers: listing, window: window, tools: toolset(wide)})
		if text := f.reply(`{"name": "wide"}`).Text; !strings.Contains(text, "option_1") || call.EstimateTokens(text) > window/8 {
			t.Errorf("window %d: %d tokens: %s", window, call.EstimateTokens(text), text)
		}
	}
}
