// Package provider knows the models, and the wire formats in which their
// providers take tools.
package provider

// Format is the shape in which a provider takes tool definitions.
type Format string

// The supported formats.
const (
	OpenAI          Format = "openai"
	OpenAIResponses Format = "openai-responses"
	Anthropic       Format = "anthropic"
	Gemini          Format = "gemini"
	Bedrock         Format = "bedrock"
	Ollama          Format = "ollama"
	MCP             Format = "mcp"
)

// Formats lists every format.
func Formats() []Format {
	return []Format{OpenAI, OpenAIResponses, Anthropic, Gemini, Bedrock, Ollama, MCP}
}
