// Package provider knows the models, and the wire formats in which their
// providers take tools.
package provider

import (
	"encoding/json"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// Format is the shape in which a provider takes tool definitions.
type Format string

// The supported formats.
const (
	OpenAI          Format = "openai"
	OpenAIResponses Format = "openai-responses"
	Azure           Format = "azure"
	Anthropic       Format = "anthropic"
	Gemini          Format = "gemini"
	Bedrock         Format = "bedrock"
	Ollama          Format = "ollama"
	MCP             Format = "mcp"
)

// Formats lists every format.
func Formats() []Format {
	return []Format{OpenAI, OpenAIResponses, Azure, Anthropic, Gemini, Bedrock, Ollama, MCP}
}

// MaxTools is the most tools that one request may carry, or 0 for no known limit.
func (f Format) MaxTools() int {
	switch f {
	case OpenAI, OpenAIResponses, Azure:
		// Responses states no limit, but fails with a server error not far above Chat's.
		return 128
	case Gemini:
		return 512
	default:
		return 0
	}
}

// Join returns the provider's "tools" array, from the JSON of rendered tools.
func (f Format) Join(tools []json.RawMessage) []byte {
	open, end := "[", "]"
	if f == Gemini && len(tools) > 0 {
		open, end = `[{"functionDeclarations":[`, "]}]"
	}
	joined := []byte(open)
	for i, tool := range tools {
		if i > 0 {
			joined = append(joined, ',')
		}
		joined = append(joined, tool...)
	}
	return append(joined, end...)
}

// ToolChoice returns the value of OpenAI's "tool_choice" or Gemini's
// "toolConfig" that lets the model answer, or call only the named tools. It is
// nil where the provider has no such thing.
func (f Format) ToolChoice(names []string) json.RawMessage {
	switch {
	case f != OpenAI && f != Azure && f != OpenAIResponses && f != Gemini:
		return nil
	case f == Gemini && len(names) == 0:
		return json.RawMessage(`{"functionCallingConfig":{"mode":"NONE"}}`)
	case len(names) == 0:
		return json.RawMessage(`"none"`)
	case f == Gemini:
		// ANY would force a call in every turn, so the model could never answer.
		return listNames(`{"functionCallingConfig":{"mode":"VALIDATED","allowedFunctionNames":[`, "", names, "", "]}}")
	case f == OpenAI, f == Azure:
		return listNames(`{"type":"allowed_tools","allowed_tools":{"mode":"auto","tools":[`, `{"type":"function","function":{"name":`, names, "}}", "]}}")
	default:
		return listNames(`{"type":"allowed_tools","mode":"auto","tools":[`, `{"type":"function","name":`, names, "}", "]}")
	}
}

func listNames(open, before string, names []string, after, end string) []byte {
	list := []byte(open)
	for i, name := range names {
		if i > 0 {
			list = append(list, ',')
		}
		list = append(schema.NewString(name).Append(append(list, before...)), after...)
	}
	return append(list, end...)
}
